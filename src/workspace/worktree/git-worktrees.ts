// Worktrees, made with the person's own git. The base and what is unapplied are worked out afresh at each call.
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { checkedName, type SnapshotStore } from "../store/store.ts";
import type { GitContext } from "../workspace.ts";
import { addWorktree } from "./add.ts";
import { compareWorktree, unappliedFiles } from "./compare.ts";
import { pendingFile, pendingThreads, readPending } from "./pending.ts";
import { planApply } from "./plan-apply.ts";
import type { Worktrees } from "./port.ts";
import { removeWorktree, worktreesOf } from "./remove.ts";

/** `explained` turns whatever a task throws into a `Failure`. */
export function gitWorktrees(
  store: SnapshotStore,
  explained: <T>(gitContext: GitContext, task: () => Promise<T>) => Promise<T>,
): Worktrees {
  /** The threads that this host has made a worktree for, whose marks are therefore not left from a crash. */
  const begun = new Set<string>();
  const rootOf = async (thread: string) => join(await worktreesOf(store), checkedName(thread));
  const unmark = async (thread: string) => rm(pendingFile(await rootOf(thread)), { force: true });

  return {
    addWorktree(gitContext, origin, options) {
      begun.add(gitContext.thread);
      return explained(gitContext, () => addWorktree({ store, gitContext }, origin, options));
    },
    keepWorktree: (gitContext) => explained(gitContext, () => unmark(gitContext.thread)),
    async removeAbandonedWorktrees(env, isStored) {
      const removed: string[] = [];
      for (const thread of await pendingThreads(store.home)) {
        if (begun.has(thread)) continue;
        const place = isStored(thread) ? undefined : await readPending(await rootOf(thread));
        if (place) {
          // No agent has worked there, so it holds only copies of the files in the checkout.
          await removeWorktree({ store, gitContext: { thread, env } }, place, { force: true });
          removed.push(thread);
        } else await unmark(thread);
      }
      return removed;
    },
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
