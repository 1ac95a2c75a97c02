// Implements worktrees with the person's own git. The base and what is unapplied are worked out afresh at each call.
import type { SnapshotStore } from "../store/store.ts";
import type { GitContext } from "../workspace.ts";
import { addWorktree } from "./add.ts";
import { compareWorktree, unappliedFiles } from "./compare.ts";
import { planApply } from "./plan-apply.ts";
import type { Worktrees } from "./port.ts";
import { removeWorktree } from "./remove.ts";

/** `explained` turns whatever a task throws into a `Failure`. */
export function gitWorktrees(
  store: SnapshotStore,
  explained: <T>(gitContext: GitContext, task: () => Promise<T>) => Promise<T>,
): Worktrees {
  return {
    addWorktree: (gitContext, origin, options) =>
      explained(gitContext, () => addWorktree({ store, gitContext }, origin, options)),
    compareWorktree: (gitContext, worktree) =>
      explained(gitContext, () => store.work(gitContext, (job) => compareWorktree(job, worktree))),
    planApply: (gitContext, worktree, earlier) =>
      explained(gitContext, () => store.work(gitContext, (job) => planApply(job, worktree, earlier))),
    unappliedFiles: (gitContext, worktree) =>
      explained(gitContext, () => unappliedFiles({ store, gitContext }, worktree)),
    removeWorktree: (gitContext, worktree, options) =>
      explained(gitContext, () => removeWorktree({ store, gitContext }, worktree, options)),
  };
}
