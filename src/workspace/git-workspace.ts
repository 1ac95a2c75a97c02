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
import { Rounds } from "./snapshot/single-flight.ts";
import { collectorOf } from "./store/collector.ts";
import { release } from "./store/gc.ts";
import { redact } from "./store/redact.ts";
import { checkedName, type Job, Store } from "./store/store.ts";
import { unpack, writePack } from "./store/transfer.ts";
import type { Errand, Snapshot, Workspace } from "./workspace.ts";
import { gitWorktrees } from "./worktree/git-worktrees.ts";
import { repairWorktree } from "./worktree/repair.ts";

/** Touches nothing until it is first used. Several processes may use one home at once. */
export function gitWorkspace(homeFolder: string, processes: Processes): Workspace {
  const store = new Store(homeFolder, new Git(processes));
  const rounds = new Rounds();
  const work = <T>(errand: Errand, task: (job: Job) => Promise<T>) => explained(errand, () => store.work(errand, task));

  async function snapshot(errand: Errand, path: string): Promise<Snapshot> {
    checkedName(errand.thread);
    const folder = await realFolder(path);
    const { PATH, HOME, XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL } = errand.env;
    const key = JSON.stringify([folder, PATH, HOME, XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL]);
    return rounds.join(key, errand, async (shared, threads) => {
      const { tree, skipped } = await store.work(shared, (job) => capture(job, folder, threads));
      return { tree, skipped };
    });
  }

  /** By way of files, so that a slow reader holds no lock. */
  async function* spooled(errand: Errand, write: (job: Job, nameOf: (part: number) => string) => Promise<string[]>) {
    try {
      await using scratch = store.scratch();
      const files = await store.work(errand, (job) => write(job, (part) => join(scratch.path, `part-${part}`)));
      for (const file of files) yield* createReadStream(file, { signal: errand.signal });
    } catch (error) {
      throw failureOf(errand, error);
    }
  }

  return {
    snapshot: (errand, folder) => explained(errand, () => snapshot(errand, folder)),
    changes: async (errand, spans) =>
      spans.every(({ from, to }) => from === to) ? [] : work(errand, (job) => changedFiles(job, spans)),
    lost: (errand, span) => work(errand, (job) => lostFiles(job, span)),
    patch: (errand, spans, paths, hides) =>
      spooled(errand, (job, nameOf) => writePatch(job, spans, nameOf, paths, hides)),
    merge: (errand, folder, spans) => work(errand, async (job) => planMerge(job, await realFolder(folder), spans)),
    apply: (errand, folder, span) => work(errand, async (job) => applySpan(job, await realFolder(folder), span)),
    authorship: gitAuthorship(store, work),

    ...collectorOf(store),
    share: (errand, from) => work(errand, async () => store.keep(errand.thread, await store.kept(from))),
    redact: (errand, hides) => work(errand, (job) => redact(job, hides)),
    pack: (errand, trees) => spooled(errand, (job, nameOf) => writePack(job, trees, nameOf)),
    unpack: (errand, bytes) => explained(errand, () => unpack(store, errand, bytes)),
    release: (errand) =>
      explained(errand, async () => {
        if (existsSync(store.listOf(errand.thread))) await store.work(errand, release, "exclusive");
      }),

    ...gitWorktrees(store, explained),
    repairWorktree: (errand, root, origin) => explained(errand, () => repairWorktree(store.git, errand, root, origin)),
  };
}

async function explained<T>(errand: Errand, task: () => Promise<T>): Promise<T> {
  try {
    return await task();
  } catch (error) {
    throw failureOf(errand, error);
  }
}

function failureOf({ signal }: Errand, error: unknown): Failure {
  if (signal?.aborted)
    return signal.reason instanceof Failure ? signal.reason : new Failure("stopped", "It was stopped.");
  const { code, message } = reasonOf(error);
  return error instanceof Failure ? error : new Failure(code, message);
}
