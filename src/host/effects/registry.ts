import { addWorktree } from "./add-worktree.ts";
import type { HomeEffectKind, ThreadEffectKind } from "./kind.ts";
import { writeFiles } from "./write-files.ts";

export const THREAD_EFFECTS: ThreadEffectKind[] = [writeFiles];

export const HOME_EFFECTS: HomeEffectKind[] = [addWorktree];
