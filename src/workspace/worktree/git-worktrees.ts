// Worktrees, made with the person's own git. The base and what is unapplied are worked out afresh at each call.
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { checkedName, type Store } from "../store/store.ts";
import type { Errand } from "../workspace.ts";
import { addWorktree } from "./add.ts";
import { compareWorktree, unappliedFiles } from "./compare.ts";
import { pendingFile, pendingThreads, readPending } from "./pending.ts";
import { planApply } from "./plan-apply.ts";
import type { Worktrees } from "./port.ts";
import { removeWorktree, worktreesOf } from "./remove.ts";

/** `explained` turns whatever a task throws into a `Failure`. */
export function gitWorktrees(
  store: Store,
  explained: <T>(errand: Errand, task: () => Promise<T>) => Promise<T>,
): Worktrees {
  /** The threads that this host has made a worktree for, whose marks are therefore not left from a crash. */
  const begun = new Set<string>();
  const rootOf = async (thread: string) => join(await worktreesOf(store), checkedName(thread));
  const unmark = async (thread: string) => rm(pendingFile(await rootOf(thread)), { force: true });

  return {
    addWorktree(errand, origin, options) {
      begun.add(errand.thread);
      return explained(errand, () => addWorktree({ store, errand }, origin, options));
    },
    keepWorktree: (errand) => explained(errand, () => unmark(errand.thread)),
    async removeAbandonedWorktrees(env, isStored) {
      const removed: string[] = [];
      for (const thread of await pendingThreads(store.home)) {
        if (begun.has(thread)) continue;
        const place = isStored(thread) ? undefined : await readPending(await rootOf(thread));
        if (place) {
          // No agent has worked there, so it holds only copies of the files in the checkout.
          await removeWorktree({ store, errand: { thread, env } }, place, { force: true });
          removed.push(thread);
        } else await unmark(thread);
      }
      return removed;
    },
    compareWorktree: (errand, worktree) =>
      explained(errand, () => store.work(errand, (job) => compareWorktree(job, worktree))),
    planApply: (errand, worktree, earlier) =>
      explained(errand, () => store.work(errand, (job) => planApply(job, worktree, earlier))),
    unappliedFiles: (errand, worktree) => explained(errand, () => unappliedFiles({ store, errand }, worktree)),
    removeWorktree: (errand, worktree, options) =>
      explained(errand, () => removeWorktree({ store, errand }, worktree, options)),
  };
}
