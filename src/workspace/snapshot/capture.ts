// Takes a snapshot of a folder.

import { constants, type Stats } from "node:fs";
import { realpath, utimes } from "node:fs/promises";
import { basename, join } from "node:path";
import { Failure } from "../../base/failure.ts";
import { unlessMissing } from "../../system/files/files.ts";
import { randomId } from "../../system/ids.ts";
import { FolderView, filterInBatches, inBatches, stampOf } from "../disk.ts";
import { GitFailure } from "../git/git.ts";
import { findRepository, rulesFor } from "../git/ignore-rules.ts";
import { FOLDER_MODE, modeOf } from "../git/objects.ts";
import { covers, parentsOf, prefixIn, type RawPath, textOf } from "../git/paths.ts";
import type { GitJob, StoreContext } from "../store/store.ts";
import { adopt } from "./adopt.ts";
import type { SnapshotAttempt } from "./attempt.ts";
import { FolderIndex } from "./folder-index.ts";
import { type IndexCache, readIndexCache, writeIndexCache } from "./index-cache.ts";
import { emptyNotes, type Notes, notePermissions, readManifest, writeManifest } from "./manifest.ts";
import { type FileSelection, selectFiles } from "./select-files.ts";
import { type FolderStatus, readStatus } from "./status.ts";

/** A snapshot is retried, as files can change while git reads them. The last tries skip a cache that may be damaged. */
const MAX_ATTEMPTS = 5;
const ATTEMPTS_WITH_INDEX = 3;
/** A file that changed this recently is `fresh`: some file systems store times in steps of two seconds. */
const FRESH_MS = 2000;

/** Takes a snapshot, which each of `threads` then keeps. `folder` must be a real path. */
export async function capture(job: GitJob, folder: string, threads: string[]) {
  const { store, signal } = job;
  await refuseWholeHomes(job, folder);
  using _turn = await store.lockFolder(folder, signal);
  const cacheFolder = store.cacheFolderOf(folder);
  // Record the cache under each thread first, so that deleting a thread also frees what a failed snapshot left.
  await inBatches(threads, undefined, (thread) => store.keep(thread, [basename(cacheFolder)], { flush: false }));
  const known = await readIndexCache(cacheFolder);
  const unstable: CaptureStart["unstable"] = { once: new Set(), twice: new Set() };
  for (let tries = 1; ; tries++) {
    try {
      const cache = tries <= ATTEMPTS_WITH_INDEX ? known : undefined;
      const result = await captureOnce(job, folder, { cache, mayAdopt: tries === 1, unstable });
      await inBatches(threads, undefined, (thread) => store.keep(thread, [result.tree]));
      return result;
    } catch (error) {
      if (!(error instanceof GitFailure) || tries === MAX_ATTEMPTS) throw error;
    }
  }
}

/** An attempt starts from our cached index of the folder, or else may start from the user's. */
interface CaptureStart {
  cache: IndexCache | undefined;
  mayAdopt: boolean;
  /** These files changed while the git commands of earlier attempts were reading them. */
  unstable: Record<"once" | "twice", Set<RawPath>>;
}

async function captureOnce(job: GitJob, folder: string, { cache, mayAdopt, unstable }: CaptureStart) {
  const freshSince = Date.now() - FRESH_MS;
  const { attempt, previous, stillHeavy } = await startAttempt(job, folder, cache);
  const { index, known, rules } = attempt;
  const adoption = mayAdopt && !known ? await adopt(attempt, freshSince) : undefined;
  const found = await readStatus(attempt, adoption);
  const chosen = await selectFiles(attempt, found, unstable.twice);
  const wasEmpty = (await index.count()) === 0;
  await index.edit({ remove: chosen.remove });
  await index.add([...chosen.taken.keys()]).catch(async (error: unknown) => {
    const view = new FolderView(folder);
    await inBatches(chosen.taken, job.signal, async ([path, stats]) => {
      if (stampOf(await view.at(path)) !== stampOf(stats))
        unstable[unstable.once.has(path) ? "twice" : "once"].add(path);
    });
    throw error;
  });
  // Git stops listing a file as ignored once it is in the index. List again, or the next snapshot would see a change.
  const ignored = new Set(found.ignored);
  if (chosen.taken.keys().some((path) => covers(ignored, path))) found.ignored = (await index.status()).ignored;
  const [oldFiles, oldHead] = known ? [previous?.files, known.head] : [adoption?.tree, adoption?.tree];
  const { files, head } =
    oldFiles && oldHead && !index.isEdited ? { files: oldFiles, head: oldHead } : await index.writeTrees();

  const earlier = wasEmpty ? undefined : (previous ?? adoption?.notes);
  const base = earlier ?? { ...emptyNotes(), ...usualAmong(chosen.taken) };
  const manifest = { ...(await notesAfter(attempt, base, found, chosen)), files };
  const tree = await writeManifest(job, manifest);

  const isReplaced = await index.isReplaced();
  // Backdate the index. Git then compares the content of all newer files, and so misses no change to a fresh one.
  if (isReplaced) await utimes(index.file, freshSince / 1000, freshSince / 1000);
  const heavy = [...stillHeavy, ...chosen.heavy];
  const next: IndexCache = {
    index: known && !isReplaced ? known.index : `index-${randomId()}`,
    head,
    tree,
    rules,
    review: found.review,
    trackedAnyway: found.trackedAnyway,
    repositories: found.repositories,
    fresh: [...(adoption?.fresh ?? []), ...(await freshAfter(attempt, found, chosen, freshSince))],
    heavy,
  };
  if (isReplaced || JSON.stringify(next) !== JSON.stringify(known)) {
    await writeIndexCache(job.store.cacheFolderOf(folder), next, isReplaced ? index.file : undefined);
  }
  const reasons = new Map([...chosen.skipped, ...heavy.map(({ path, why }) => [path, why] as const)]);
  const skipped = [...reasons].map(([path, why]) => ({ path: textOf(path), why }));
  return { tree, manifest, skipped: skipped.sort((a, b) => (a.path < b.path ? -1 : 1)) };
}

async function startAttempt(job: GitJob, folder: string, cache: IndexCache | undefined) {
  const view = new FolderView(folder);
  const repository = await findRepository(folder);
  const rules = await rulesFor(job, folder, repository, cache?.rules);
  const cacheFolder = new FolderView(job.store.cacheFolderOf(folder));
  const fits = cache?.rules.prefix === rules.prefix && (await cacheFolder.at(cache.index)) !== "absent";
  const previous = fits ? await readManifest(job, cache.tree).catch(() => undefined) : undefined;
  const known = previous && cache;
  const stillHeavy = await filterInBatches(known?.heavy ?? [], job.signal, async ({ path, stamp }) => {
    return stamp === stampOf(await view.at(path));
  });
  const leftOut = new Set([...(await homeIn(job, folder)), ...stillHeavy.map(({ path }) => path)]);
  const index = new FolderIndex(job, rules);
  await index.open([...leftOut], known && { file: join(cacheFolder.folder, known.index), head: known.head });
  const attempt: SnapshotAttempt = { job, view, index, rules, repository, known, leftOut };
  return { attempt, previous, stillHeavy };
}

/** Returns the path of Tiller's home if it lies inside the folder, since it must stay out of snapshots. */
export async function homeIn({ store }: StoreContext, folder: string): Promise<Set<RawPath>> {
  const prefix = prefixIn(folder, await realpath(store.home));
  return new Set(prefix === undefined ? [] : [prefix]);
}

async function refuseWholeHomes({ store, env }: GitJob, folder: string): Promise<void> {
  const real = (path: string | undefined) => path && unlessMissing(realpath(path));
  const [user, tiller] = await Promise.all([real(env.HOME), real(store.home)]);
  const refuse = (what: string) =>
    new Failure("usage", `${folder} is ${what}. Start the thread in a project's folder.`);
  if (folder === "/") throw refuse("the whole file system");
  if (folder === user) throw refuse("your whole home folder");
  if (folder === tiller || `${folder}/`.startsWith(`${tiller}/snapshots/`)) throw refuse("Tiller's own");
}

async function notesAfter(attempt: SnapshotAttempt, before: Notes, found: FolderStatus, chosen: FileSelection) {
  const { job, view, leftOut } = attempt;
  const { signal } = job;
  const heavy = chosen.heavy.map(({ path }) => path);
  const unseen = new Set([...found.ignored, ...leftOut, ...chosen.skipped.keys(), ...heavy]);
  const gone = [...found.removed, ...chosen.remove];
  const doubtful = [...before.absent, ...gone].filter((path) => covers(unseen, path));
  const absent = new Set(await filterInBatches(doubtful, signal, async (path) => (await view.at(path)) === "absent"));
  const notes = { usual: before.usual, permissions: new Map(before.permissions), unseen, absent };

  for (const path of gone) notes.permissions.delete(path);
  const folders = new Set(gone.flatMap(parentsOf));
  await inBatches(chosen.taken, signal, async ([path, stats]) => {
    notePermissions(notes, path, modeOf(stats), stats.mode & 0o777);
    for (const parent of parentsOf(path)) folders.add(parent);
  });
  await inBatches(folders, signal, async (folder) => {
    const stats = await view.at(folder);
    if (typeof stats === "object" && stats.isDirectory())
      notePermissions(notes, folder, FOLDER_MODE, stats.mode & 0o777);
    else notes.permissions.delete(folder);
  });
  return notes;
}

function usualAmong(files: Map<RawPath, Stats>): Partial<Notes> {
  const plain = files.values().filter((stats) => stats.isFile() && !(stats.mode & constants.S_IXUSR));
  const [commonest] = [...Map.groupBy(plain, ({ mode }) => mode & 0o777)].sort((a, b) => b[1].length - a[1].length);
  return commonest ? { usual: commonest[0] } : {};
}

async function freshAfter(attempt: SnapshotAttempt, found: FolderStatus, chosen: FileSelection, since: number) {
  const { job, view, known } = attempt;
  const gone = new Set([...found.removed, ...chosen.remove]);
  const stayed = (known?.fresh ?? []).map(([path]) => path).filter((path) => !gone.has(path));
  const fresh: IndexCache["fresh"] = [];
  await inBatches(new Set([...stayed, ...chosen.taken.keys()]), job.signal, async (path) => {
    const stats = await view.at(path);
    if (typeof stats === "object" && stats.ctimeMs >= since) fresh.push([path, stampOf(stats)]);
  });
  return fresh;
}
