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
import { FOLDER_MODE } from "../git/objects.ts";
import { covers, parentsOf, placeIn, type RawPath, textOf } from "../git/paths.ts";
import type { GitJob } from "../store/store.ts";
import type { Snapshot } from "../workspace.ts";
import { adopt } from "./adopt.ts";
import type { SnapshotAttempt } from "./attempt.ts";
import { FolderIndex } from "./folder-index.ts";
import { type IndexCache, readIndexCache, writeIndexCache } from "./index-cache.ts";
import {
  emptyNotes,
  modeOf,
  type Notes,
  notePermissions,
  readManifests,
  type SnapshotManifest,
  writeManifest,
} from "./manifest.ts";
import { type FileSelection, selectFiles } from "./select-files.ts";
import { type FolderStatus, readStatus } from "./status.ts";

export interface CapturedSnapshot extends Snapshot {
  manifest: SnapshotManifest;
}

/** Files can change while git reads them, and an index can be damaged, so the last attempts ignore the cache. */
const MAX_ATTEMPTS = 5;
const ATTEMPTS_WITH_INDEX = 3;
/** The coarsest file system stores times in steps of two seconds. */
const FRESH_MS = 2000;

/** `folder` must be a real path. Each of `threads` retains the snapshot. */
export async function capture(job: GitJob, folder: string, threads: string[]): Promise<CapturedSnapshot> {
  const { store, gitContext } = job;
  await refuseWholeHomes(job, folder);
  using _turn = await store.lockFolder(folder, gitContext.signal);
  const cacheFolder = store.cacheFolderOf(folder);
  // This comes first, so that deleting a thread also frees what its failed snapshot left.
  await inBatches(threads, undefined, (thread) => store.keep(thread, [basename(cacheFolder)], { flush: false }));
  const known = await readIndexCache(cacheFolder);
  const unstable = new UnstableFiles();
  for (let tries = 1; ; tries++) {
    try {
      const cache = tries <= ATTEMPTS_WITH_INDEX ? known : undefined;
      const result = await captureOnce(job, folder, { cache, mayAdopt: tries === 1 }, unstable);
      await inBatches(threads, undefined, (thread) => store.keep(thread, [result.tree]));
      return result;
    } catch (error) {
      if (!(error instanceof GitFailure) || tries === MAX_ATTEMPTS) throw error;
    }
  }
}

/** Tracks the files that changed while a failed git command was reading them. */
class UnstableFiles {
  readonly twice = new Set<RawPath>();
  readonly #once = new Set<RawPath>();

  async note(view: FolderView, taken: FileSelection["taken"], signal: AbortSignal | undefined): Promise<void> {
    await inBatches(taken, signal, async ([path, stats]) => {
      if (stampOf(await view.at(path)) !== stampOf(stats)) (this.#once.has(path) ? this.twice : this.#once).add(path);
    });
  }
}

/** An attempt starts from our cached index of the folder, or else may start from the user's. */
interface CaptureStart {
  cache: IndexCache | undefined;
  mayAdopt: boolean;
}

async function captureOnce(
  job: GitJob,
  folder: string,
  { cache, mayAdopt }: CaptureStart,
  unstable: UnstableFiles,
): Promise<CapturedSnapshot> {
  const { signal } = job.gitContext;
  const freshSince = Date.now() - FRESH_MS;
  const { attempt, previous, stillHeavy } = await startAttempt(job, folder, cache);
  const { index, known, rules } = attempt;
  const adoption = mayAdopt && !known ? await adopt(attempt, freshSince) : undefined;
  const found = await readStatus(attempt, adoption);
  const chosen = await selectFiles(attempt, found, unstable.twice);
  const wasEmpty = (await index.count()) === 0;
  await index.edit({ remove: chosen.remove });
  await index.add([...chosen.taken.keys()]).catch(async (error: unknown) => {
    await unstable.note(new FolderView(folder), chosen.taken, signal);
    throw error;
  });
  // Git calls a file ignored only until it is in the index, and the next snapshot must not take that for a change.
  const ignored = new Set(found.ignored);
  if (chosen.taken.keys().some((path) => covers(ignored, path))) found.ignored = (await index.status()).ignored;
  const [oldFiles, oldHead] = known ? [previous?.files, known.head] : [adoption?.tree, adoption?.tree];
  const { files, head } =
    oldFiles && oldHead && !index.isEdited ? { files: oldFiles, head: oldHead } : await index.writeTrees();

  const base = (wasEmpty ? undefined : (previous ?? adoption?.notes)) ?? {
    ...emptyNotes(),
    ...usualAmong(chosen.taken),
  };
  const manifest = { ...(await notesAfter(attempt, base, found, chosen)), files };
  const tree = await writeManifest(job, manifest);

  const isReplaced = await index.isReplaced();
  // Git compares the content of every file that is no older than the index.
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
  const previous = fits ? await readCachedManifest(job, cache) : undefined;
  const known = previous && cache;
  const stillHeavy = await filterInBatches(known?.heavy ?? [], job.gitContext.signal, async ({ path, stamp }) => {
    return stamp === stampOf(await view.at(path));
  });
  const leftOut = new Set([...(await homeIn(job, folder)), ...stillHeavy.map(({ path }) => path)]);
  const index = new FolderIndex(job, rules);
  await index.open([...leftOut], known && { file: join(cacheFolder.folder, known.index), head: known.head });
  const attempt: SnapshotAttempt = { job, view, index, rules, repository, known, leftOut };
  return { attempt, previous, stillHeavy };
}

function readCachedManifest(job: GitJob, { tree }: IndexCache): Promise<SnapshotManifest | undefined> {
  return readManifests(job, [tree]).then(
    (read) => read(tree),
    () => undefined,
  );
}

/** Returns the path of Tiller's home if it lies inside the folder, since it must stay out of snapshots. */
export async function homeIn(job: GitJob, folder: string): Promise<Set<RawPath>> {
  const place = placeIn(folder, await realpath(job.store.home));
  return new Set(place === undefined ? [] : [place]);
}

async function refuseWholeHomes({ store, gitContext }: GitJob, folder: string): Promise<void> {
  const real = (path: string | undefined) => path && unlessMissing(realpath(path));
  const [user, tiller] = await Promise.all([real(gitContext.env.HOME), real(store.home)]);
  const refuse = (what: string) =>
    new Failure("usage", `${folder} is ${what}. Start the thread in a project's folder.`);
  if (folder === "/") throw refuse("the whole file system");
  if (folder === user) throw refuse("your whole home folder");
  if (folder === tiller || `${folder}/`.startsWith(`${tiller}/snapshots/`)) throw refuse("Tiller's own");
}

async function notesAfter(
  { job, view, leftOut }: SnapshotAttempt,
  before: Notes,
  found: FolderStatus,
  chosen: FileSelection,
): Promise<Notes> {
  const { signal } = job.gitContext;
  const unseen = new Set([
    ...found.ignored,
    ...leftOut,
    ...chosen.skipped.keys(),
    ...chosen.heavy.map(({ path }) => path),
  ]);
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

async function freshAfter(
  { job, view, known }: SnapshotAttempt,
  found: FolderStatus,
  chosen: FileSelection,
  since: number,
) {
  const gone = new Set([...found.removed, ...chosen.remove]);
  const stayed = (known?.fresh ?? []).map(([path]) => path).filter((path) => !gone.has(path));
  const fresh: IndexCache["fresh"] = [];
  await inBatches(new Set([...stayed, ...chosen.taken.keys()]), job.gitContext.signal, async (path) => {
    const stats = await view.at(path);
    if (typeof stats === "object" && stats.ctimeMs >= since) fresh.push([path, stampOf(stats)]);
  });
  return fresh;
}
