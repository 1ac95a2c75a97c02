// Reads the index of the user's repository, and checks whether each file still matches its entry.
import { constants, lstatSync, type Stats } from "node:fs";
import { stat } from "node:fs/promises";
import { join } from "node:path";
import { inSlices, readGuarded, stampOf } from "../disk.ts";
import { MAX_INDEX_BYTES } from "../limits.ts";
import { type GitFolders, readSmall } from "./ignore-rules.ts";
import { FIELD, type IndexEntry, IndexFile } from "./index-file.ts";
import { onDisk, type RawPath } from "./paths.ts";

/** Paths are relative to `top`. */
export interface UserIndex {
  top: string;
  file: IndexFile;
  writtenMs: number;
}

export interface IndexInspection {
  /** Holds each entry's `st_mode`, or 0 if its file differs from what git recorded. */
  modes: Uint16Array;
  /** Holds the `st_mode` of each folder above the entries, or 0 if it is no longer a folder. */
  folders: Map<RawPath, number>;
  /** Holds the stamps of the files that changed at or after `freshSince`. */
  fresh: [RawPath, string][];
}

const { S_IFMT, S_IFDIR, S_IFLNK, S_IFREG, S_IXUSR } = constants;
const SAMPLES = 16;

export const isAscii = (path: RawPath) => !/[\x80-\xff]/.test(path);
export const folderOf = (path: RawPath) => path.slice(0, path.lastIndexOf("/") + 1);

export async function readUserIndex(
  { top, gitFolder, commonFolder }: GitFolders,
  minEntries: number,
): Promise<UserIndex | undefined> {
  const path = join(gitFolder, "index");
  // The time is read first, so that an index that is replaced meanwhile can only seem older than it is.
  const stats = await stat(path).catch(() => undefined);
  if (!stats?.isFile() || stats.size > MAX_INDEX_BYTES || stats.size < minEntries * FIELD.path) return undefined;
  const [settings, bytes] = await Promise.all([
    readSmall(join(commonFolder, "config")),
    readGuarded(path).catch(() => Buffer.of()),
  ]);
  const file = /objectformat\s*=\s*"?sha256/i.test(settings) ? undefined : IndexFile.parse(bytes);
  return file && { top, file, writtenMs: stats.mtimeMs };
}

/**
 * Tells whether any sampled entry matches its file. A copied or downloaded index matches none, and then the
 * repository's objects must not be trusted.
 */
export function wasMadeHere(index: UserIndex, entries: IndexEntry[]): boolean {
  const samples = Array.from({ length: SAMPLES }, (_, at) => entries[Math.floor((at * entries.length) / SAMPLES)]);
  return samples.some(
    (entry) => entry && isAsRecorded(index, entry, lstatQuietly(index.top, index.file.pathOf(entry))),
  );
}

/** Calls lstat once for each entry's file. */
export async function inspect(
  index: UserIndex,
  entries: IndexEntry[],
  freshSince: number,
  signal: AbortSignal | undefined,
): Promise<IndexInspection> {
  const { top, file } = index;
  const found: IndexInspection = { modes: new Uint16Array(entries.length), folders: new Map(), fresh: [] };
  // A link to a folder does not count as a folder, since a snapshot holds nothing below a link.
  const isFolder = (path: RawPath): boolean => {
    if (path === "") return true;
    let mode = found.folders.get(path);
    if (mode === undefined) {
      const name = path.slice(0, -1);
      const seen = (isFolder(folderOf(name)) && lstatQuietly(top, name)?.mode) || 0;
      mode = (seen & S_IFMT) === S_IFDIR ? seen : 0;
      found.folders.set(path, mode);
    }
    return mode !== 0;
  };
  let [position, folder, isReachable] = [0, "", true];
  await inSlices(entries, signal, (entry) => {
    const path = file.pathOf(entry);
    if (!path.startsWith(folder) || path.includes("/", folder.length)) {
      folder = folderOf(path);
      isReachable = isFolder(folder);
    }
    const stats = isReachable ? lstatQuietly(top, path) : undefined;
    if (stats && isAsRecorded(index, entry, stats)) {
      found.modes[position] = stats.mode;
      if (stats.ctimeMs >= freshSince) found.fresh.push([path, stampOf(stats)]);
    }
    position++;
  });
  return found;
}

const QUIETLY = { throwIfNoEntry: false };

/** Returns undefined on any error. It is synchronous, since a promise for each file would be several times slower. */
function lstatQuietly(top: string, path: RawPath): Stats | undefined {
  try {
    return lstatSync(isAscii(path) ? `${top}/${path}` : onDisk(top, path), QUIETLY);
  } catch {
    return undefined;
  }
}

/** Tells whether a file's metadata matches its index entry. It is stricter than git, whatever the user's settings. */
function isAsRecorded({ file, writtenMs }: UserIndex, entry: IndexEntry, stats: Stats | undefined): boolean {
  return (
    stats !== undefined &&
    // A file with the same time as the index may have changed again within that tick of the clock.
    stats.ctimeMs < writtenMs &&
    isTime(file, entry, FIELD.ctime, stats.ctimeMs) &&
    isTime(file, entry, FIELD.mtime, stats.mtimeMs) &&
    file.number(entry, FIELD.inode) === stats.ino % 2 ** 32 &&
    file.number(entry, FIELD.size) === stats.size &&
    file.number(entry, FIELD.mode) === gitModeOf(stats.mode)
  );
}

function isTime(file: IndexFile, entry: IndexEntry, field: number, ms: number): boolean {
  return Math.abs(file.number(entry, field) * 1e3 + file.number(entry, field + 4) / 1e6 - ms) < 1e-3;
}

function gitModeOf(mode: number): number | undefined {
  if ((mode & S_IFMT) === S_IFLNK) return S_IFLNK;
  return (mode & S_IFMT) === S_IFREG ? S_IFREG | (mode & S_IXUSR ? 0o755 : 0o644) : undefined;
}
