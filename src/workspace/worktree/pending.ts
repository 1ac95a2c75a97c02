export type { WorktreePlan as PendingWorktree } from "./port.ts";

export const pendingFile = (root: string) => `${root}.pending`;
