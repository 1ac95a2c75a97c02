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
  picture: SnapshotManifest;
}

/** Files can change under git's hands, and an index can be damaged. The later attempts start without the index. */
const MAX_ATTEMPTS = 5;
const ATTEMPTS_WITH_INDEX = 3;
/** The coarsest clock of a file system. */
const FRESH_MS = 2000;

/** `folder` is a real path. Each of `threads` keeps the result. */
export async function capture(job: GitJob, folder: string, threads: string[]): Promise<CapturedSnapshot> {
  const { store, gitContext } = job;
  await refuseWholeHomes(job, folder);
  using _turn = await store.lockFolder(folder, gitContext.signal);
  const shelf = store.shelfOf(folder);
  // First, so that releasing a thread also frees what its failed snapshot left.
  await inBatches(threads, undefined, (thread) => store.keep(thread, [basename(shelf)], { flush: false }));
  const known = await readIndexCache(shelf);
  const unsteady = new Unsteady();
  for (let attempt = 1; ; attempt++) {
    try {
      const memory = attempt <= ATTEMPTS_WITH_INDEX ? known : undefined;
      const result = await captureOnce(job, folder, { memory, mayAdopt: attempt === 1 }, unsteady);
      await inBatches(threads, undefined, (thread) => store.keep(thread, [result.tree]));
      return result;
    } catch (error) {
      if (!(error instanceof GitFailure) || attempt === MAX_ATTEMPTS) throw error;
    }
  }
}

/** The files that changed while git was reading them and failing. */
class Unsteady {
  readonly twice = new Set<RawPath>();
  readonly #once = new Set<RawPath>();

  async note(view: FolderView, taken: FileSelection["taken"], signal: AbortSignal | undefined): Promise<void> {
    await inBatches(taken, signal, async ([path, stats]) => {
      if (stampOf(await view.at(path)) !== stampOf(stats)) (this.#once.has(path) ? this.twice : this.#once).add(path);
    });
  }
}

/** What an attempt may start from: our own index of the folder, or else the user's. */
interface CaptureStart {
  memory: IndexCache | undefined;
  mayAdopt: boolean;
}

async function captureOnce(
  job: GitJob,
  folder: string,
  { memory, mayAdopt }: CaptureStart,
  unsteady: Unsteady,
): Promise<CapturedSnapshot> {
  const { signal } = job.gitContext;
  const freshSince = Date.now() - FRESH_MS;
  const { scene, previous, stillHeavy } = await setScene(job, folder, memory);
  const { index, known, rules } = scene;
  const adoption = mayAdopt && !known ? await adopt(scene, freshSince) : undefined;
  const found = await readStatus(scene, adoption);
  const chosen = await selectFiles(scene, found, unsteady.twice);
  const wasEmpty = (await index.count()) === 0;
  await index.edit({ remove: chosen.remove });
  await index.add([...chosen.taken.keys()]).catch(async (error: unknown) => {
    await unsteady.note(new FolderView(folder), chosen.taken, signal);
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
  const picture = { ...(await notesAfter(scene, base, found, chosen)), files };
  const tree = await writeManifest(job, picture);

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
    fresh: [...(adoption?.fresh ?? []), ...(await freshAfter(scene, found, chosen, freshSince))],
    heavy,
  };
  if (isReplaced || JSON.stringify(next) !== JSON.stringify(known)) {
    await writeIndexCache(job.store.shelfOf(folder), next, isReplaced ? index.file : undefined);
  }
  const reasons = new Map([...chosen.skipped, ...heavy.map(({ path, why }) => [path, why] as const)]);
  const skipped = [...reasons].map(([path, why]) => ({ path: textOf(path), why }));
  return { tree, picture, skipped: skipped.sort((a, b) => (a.path < b.path ? -1 : 1)) };
}

async function setScene(job: GitJob, folder: string, memory: IndexCache | undefined) {
  const view = new FolderView(folder);
  const repository = await findRepository(folder);
  const rules = await rulesFor(job, folder, repository, memory?.rules);
  const shelf = new FolderView(job.store.shelfOf(folder));
  const fits = memory?.rules.prefix === rules.prefix && (await shelf.at(memory.index)) !== "absent";
  const previous = fits ? await pictureOf(job, memory) : undefined;
  const known = previous && memory;
  const stillHeavy = await filterInBatches(known?.heavy ?? [], job.gitContext.signal, async ({ path, stamp }) => {
    return stamp === stampOf(await view.at(path));
  });
  const leftOut = new Set([...(await homeIn(job, folder)), ...stillHeavy.map(({ path }) => path)]);
  const index = new FolderIndex(job, rules);
  await index.open([...leftOut], known && { file: join(shelf.folder, known.index), head: known.head });
  const scene: SnapshotAttempt = { job, view, index, rules, repository, known, leftOut };
  return { scene, previous, stillHeavy };
}

function pictureOf(job: GitJob, { tree }: IndexCache): Promise<SnapshotManifest | undefined> {
  return readManifests(job, [tree]).then(
    (read) => read(tree),
    () => undefined,
  );
}

/** Tiller's own home, if it is in the folder. */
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
    const sight = await view.at(folder);
    if (typeof sight === "object" && sight.isDirectory())
      notePermissions(notes, folder, FOLDER_MODE, sight.mode & 0o777);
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
    const sight = await view.at(path);
    if (typeof sight === "object" && sight.ctimeMs >= since) fresh.push([path, stampOf(sight)]);
  });
  return fresh;
}
