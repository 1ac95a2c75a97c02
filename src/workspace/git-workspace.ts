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
import { collectorOf } from "./store/collector.ts";
import { release } from "./store/gc.ts";
import { redact } from "./store/redact.ts";
import { checkedName, type GitJob, SnapshotStore } from "./store/store.ts";
import { unpack, writePack } from "./store/transfer.ts";
import type { GitContext, Snapshot, Workspace } from "./workspace.ts";
import { gitWorktrees } from "./worktree/git-worktrees.ts";
import { repairWorktree } from "./worktree/repair.ts";

/** Nothing is written until the first use. Several processes may use one home at once. */
export function gitWorkspace(homeFolder: string, processes: Processes): Workspace {
  const store = new SnapshotStore(homeFolder, new Git(processes));
  const flights = new SingleFlight();
  const work = <T>(gitContext: GitContext, task: (job: GitJob) => Promise<T>) =>
    withFailures(gitContext, () => store.work(gitContext, task));

  async function snapshot(gitContext: GitContext, path: string): Promise<Snapshot> {
    checkedName(gitContext.thread);
    const folder = await realFolder(path);
    const { PATH, HOME, XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL } = gitContext.env;
    const key = JSON.stringify([folder, PATH, HOME, XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL]);
    return flights.join(key, gitContext, async (shared, threads) => {
      const { tree, skipped } = await store.work(shared, (job) => capture(job, folder, threads));
      return { tree, skipped };
    });
  }

  /** The output goes through temporary files, so that a slow reader holds no lock. */
  async function* spooled(
    gitContext: GitContext,
    write: (job: GitJob, nameOf: (part: number) => string) => Promise<string[]>,
  ) {
    try {
      await using scratch = store.scratch();
      const files = await store.work(gitContext, (job) => write(job, (part) => join(scratch.path, `part-${part}`)));
      for (const file of files) yield* createReadStream(file, { signal: gitContext.signal });
    } catch (error) {
      throw failureOf(gitContext, error);
    }
  }

  return {
    snapshot: (gitContext, folder) => withFailures(gitContext, () => snapshot(gitContext, folder)),
    changes: async (gitContext, spans) =>
      spans.every(({ from, to }) => from === to) ? [] : work(gitContext, (job) => changedFiles(job, spans)),
    lost: (gitContext, span) => work(gitContext, (job) => lostFiles(job, span)),
    patch: (gitContext, spans, paths, hides) =>
      spooled(gitContext, (job, nameOf) => writePatch(job, spans, nameOf, paths, hides)),
    merge: (gitContext, folder, spans) =>
      work(gitContext, async (job) => planMerge(job, await realFolder(folder), spans)),
    apply: (gitContext, folder, span) =>
      work(gitContext, async (job) => applySpan(job, await realFolder(folder), span)),
    authorship: gitAuthorship(store, work),

    ...collectorOf(store),
    share: (gitContext, from) => work(gitContext, async () => store.keep(gitContext.thread, await store.kept(from))),
    redact: (gitContext, hides) => work(gitContext, (job) => redact(job, hides)),
    pack: (gitContext, trees) => spooled(gitContext, (job, nameOf) => writePack(job, trees, nameOf)),
    unpack: (gitContext, bytes) => withFailures(gitContext, () => unpack(store, gitContext, bytes)),
    release: (gitContext) =>
      withFailures(gitContext, async () => {
        if (existsSync(store.listOf(gitContext.thread))) await store.work(gitContext, release, "exclusive");
      }),

    ...gitWorktrees(store, withFailures),
    repairWorktree: (gitContext, root, origin) =>
      withFailures(gitContext, () => repairWorktree(store.git, gitContext, root, origin)),
  };
}

async function withFailures<T>(gitContext: GitContext, task: () => Promise<T>): Promise<T> {
  try {
    return await task();
  } catch (error) {
    throw failureOf(gitContext, error);
  }
}

function failureOf({ signal }: GitContext, error: unknown): Failure {
  if (signal?.aborted)
    return signal.reason instanceof Failure ? signal.reason : new Failure("stopped", "It was stopped.");
  const { code, message } = reasonOf(error);
  return error instanceof Failure ? error : new Failure(code, message);
}
