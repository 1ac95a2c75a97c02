// Decides which of the new and changed files go into the snapshot, and which are skipped.
import { constants, type Stats } from "node:fs";
import { Failure } from "../../base/failure.ts";
import { canAccess, filterInBatches, inBatches, stampOf } from "../disk.ts";
import { covers, isSafe, onDisk, type RawPath } from "../git/paths.ts";
import { MAX_FILE_BYTES, MAX_FILES, MAX_NEW_BYTES, MEGABYTE } from "../limits.ts";
import type { SnapshotAttempt } from "./attempt.ts";
import type { IndexCache } from "./index-cache.ts";
import { heaviest } from "./oversize.ts";
import type { FolderStatus } from "./status.ts";

export interface FileSelection {
  taken: Map<RawPath, Stats>;
  /** These paths must leave the index before `taken` is added. */
  remove: RawPath[];
  /** Maps each skipped path to the reason. */
  skipped: Map<RawPath, string>;
  heavy: IndexCache["heavy"];
}

const UNREADABLE = "it cannot be read";
const TOO_MANY = `a snapshot holds at most ${MAX_FILES / 1000},000 files`;
const TOO_MUCH = `a snapshot takes at most ${MAX_NEW_BYTES / MEGABYTE} MB of new files`;

/** `unstable` has the files that changed more than once while git was reading them. */
export async function selectFiles(
  attempt: SnapshotAttempt,
  found: FolderStatus,
  unstable: ReadonlySet<RawPath>,
): Promise<FileSelection> {
  const { job, view, index, known, leftOut } = attempt;
  const { signal } = job;
  const taken = new Map<RawPath, Stats>();
  const skipped = new Map<RawPath, string>();
  const heavy: IndexCache["heavy"] = [];
  for (const folder of found.closed) skipped.set(folder, UNREADABLE);
  for (const folder of found.nested) if (!covers(leftOut, folder)) skipped.set(folder, "git could not look into it");

  const ignored = new Set(found.ignored);
  let added = [...found.added, ...found.trackedAnyway.filter((path) => covers(ignored, path))];
  added = added.filter((path) => !covers(leftOut, path));
  const skipHeaviest = async (why: string, limit: number, weightOf: (path: RawPath) => number) => {
    const parts = await heaviest(added, weightOf, Math.max(0, limit));
    if (parts === undefined) throw new Failure("too_large", `${view.folder} is too large: ${why}.`);
    for (const path of parts) heavy.push({ path, why, stamp: stampOf(await view.at(path)) });
    const paths = new Set(parts);
    for (const path of added) if (covers(paths, path)) taken.delete(path);
    added = added.filter((path) => !covers(paths, path));
  };
  await skipHeaviest(TOO_MANY, MAX_FILES - (await index.count()), () => 1);

  const missed = await filterInBatches(known?.fresh ?? [], signal, async ([path, stamp]) => {
    return !found.removed.has(path) && stamp !== stampOf(await view.at(path));
  });
  const changed = new Set(found.changed);
  // Git believes that these are unchanged, so they must leave the index for git to read them again.
  const unnoticed = missed.map(([path]) => path).filter((path) => !changed.has(path));
  await inBatches([...changed, ...unnoticed, ...added], signal, async (path) => {
    const stats = await view.at(path);
    if (stats === "absent" || (stats !== "unreadable" && stats.isDirectory())) return;
    if (stats === "unreadable") return skipped.set(path, UNREADABLE);
    const why = unstable.has(path) ? "it kept changing" : await reasonToSkip(view.folder, path, stats);
    return why === undefined ? taken.set(path, stats) : skipped.set(path, why);
  });
  await skipHeaviest(TOO_MUCH, MAX_NEW_BYTES, (path) => taken.get(path)?.size ?? 0);
  return { taken, remove: [...unnoticed, ...found.changed.filter((path) => !taken.has(path))], skipped, heavy };
}

async function reasonToSkip(folder: string, path: RawPath, stats: Stats): Promise<string | undefined> {
  const isLink = stats.isSymbolicLink();
  if (!isSafe(path) || (isLink && /(^|\/)\.gitmodules(\/|$)/i.test(path))) return "git does not allow its name";
  if (isLink) return undefined;
  if (!stats.isFile()) return "it is not an ordinary file";
  if (stats.size > MAX_FILE_BYTES) return `it is over ${MAX_FILE_BYTES / MEGABYTE} MB`;
  if (stats.uid === process.getuid?.() && stats.mode & constants.S_IRUSR) return undefined;
  return (await canAccess(onDisk(folder, path), constants.R_OK)) ? undefined : UNREADABLE;
}
