import { createReadStream, existsSync } from "node:fs";
import { join } from "node:path";
import { Failure, reasonOf } from "../base/failure.ts";
import type { Processes } from "../system/processes/processes.ts";
import { gitAuthorship } from "./authorship/index.ts";
import { realFolder } from "./disk.ts";
import { Git } from "./git/git.ts";
import { applySpan } from "./merge/apply.ts";
import { changedFiles, lostFiles, writePatch } from "./merge/diffs.ts";
import { planMerge } from "./merge/merge.ts";
import { capture } from "./snapshot/capture.ts";
import { SingleFlight } from "./snapshot/single-flight.ts";
import { collectorOf, release } from "./store/gc.ts";
import { redact } from "./store/redact.ts";
import { checkedName, type GitJob, SnapshotStore, type StoreContext } from "./store/store.ts";
import { unpack, writePack } from "./store/transfer.ts";
import type { GitContext, Snapshot, Workspace } from "./workspace.ts";
import { addWorktree } from "./worktree/add.ts";
import { compareWorktree, unappliedFiles } from "./worktree/compare.ts";
import { planApply } from "./worktree/plan-apply.ts";
import { removeWorktree } from "./worktree/remove.ts";
import { repairWorktree } from "./worktree/repair.ts";

/** Creates a home's `Workspace`. It writes nothing until its first use, and several processes may share the home. */
export function gitWorkspace(homeFolder: string, processes: Processes): Workspace {
  const store = new SnapshotStore(homeFolder, new Git(processes));
  const flights = new SingleFlight();
  const work = <T>(context: GitContext, task: (job: GitJob) => Promise<T>) =>
    withFailures(context, () => store.work(context, task));
  /** Like `work`, but creates no `GitJob`, which needs a scratch folder. So the task can run on a full disk. */
  const withStore = <T>(context: GitContext, task: (context: StoreContext) => Promise<T>) =>
    withFailures(context, () => task({ ...context, store }));

  async function snapshot(context: GitContext, path: string): Promise<Snapshot> {
    checkedName(context.thread);
    const folder = await realFolder(path);
    const { PATH, HOME, XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL } = context.env;
    const key = JSON.stringify([folder, PATH, HOME, XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL]);
    return flights.join(key, context, async (shared, threads) => {
      const { tree, skipped } = await store.work(shared, (job) => capture(job, folder, threads));
      return { tree, skipped };
    });
  }

  /** Streams a job's output from temporary files, so that a slow reader does not hold the store's lock. */
  async function* spooled(
    context: GitContext,
    write: (job: GitJob, nameOf: (part: number) => string) => Promise<string[]>,
  ) {
    try {
      await using scratch = store.scratch();
      const files = await store.work(context, (job) => write(job, (part) => join(scratch.path, `part-${part}`)));
      for (const file of files) yield* createReadStream(file, { signal: context.signal });
    } catch (error) {
      throw failureOf(context, error);
    }
  }

  return {
    snapshot: (context, folder) => withFailures(context, () => snapshot(context, folder)),
    changes: async (context, spans) =>
      spans.every(({ from, to }) => from === to) ? [] : work(context, (job) => changedFiles(job, spans)),
    lost: (context, span) => work(context, (job) => lostFiles(job, span)),
    patch: (context, spans, paths, hides) =>
      spooled(context, (job, nameOf) => writePatch(job, spans, nameOf, paths, hides)),
    merge: (context, folder, spans) => work(context, async (job) => planMerge(job, await realFolder(folder), spans)),
    apply: (context, folder, span) => work(context, async (job) => applySpan(job, await realFolder(folder), span)),
    authorship: gitAuthorship(store, work),

    ...collectorOf(store),
    share: (context, from) => work(context, async () => store.keep(context.thread, await store.kept(from))),
    redact: (context, hides) => work(context, (job) => redact(job, hides)),
    pack: (context, trees) => spooled(context, (job, nameOf) => writePack(job, trees, nameOf)),
    unpack: (context, bytes) => withFailures(context, () => unpack(store, context, bytes)),
    release: (context) =>
      withFailures(context, async () => {
        if (existsSync(store.listOf(context.thread))) await store.work(context, release, "exclusive");
      }),

    addWorktree: (context, origin, options) => withStore(context, (inner) => addWorktree(inner, origin, options)),
    compareWorktree: (context, worktree) => work(context, (job) => compareWorktree(job, worktree)),
    planApply: (context, worktree, earlier) => work(context, (job) => planApply(job, worktree, earlier)),
    unappliedFiles: (context, worktree) => withStore(context, (inner) => unappliedFiles(inner, worktree)),
    removeWorktree: (context, plan, options) => withStore(context, (inner) => removeWorktree(inner, plan, options)),
    repairWorktree: (context, root, origin) => withStore(context, (inner) => repairWorktree(inner, root, origin)),
  };
}

async function withFailures<T>(context: GitContext, task: () => Promise<T>): Promise<T> {
  try {
    return await task();
  } catch (error) {
    throw failureOf(context, error);
  }
}

function failureOf({ signal }: GitContext, error: unknown): Failure {
  if (signal?.aborted)
    return signal.reason instanceof Failure ? signal.reason : new Failure("stopped", "It was stopped.");
  const { code, message } = reasonOf(error);
  return error instanceof Failure ? error : new Failure(code, message);
}
