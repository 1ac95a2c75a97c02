// Starts a folder's first snapshot from the index of the user's repository, so that unchanged files are not read.
//
// To adopt an entry is to reuse its blob id. That needs all of the following. Any other file is read and hashed.
// - Its file has the inode, size, type and times that git recorded, and is older than the index.
// - The store has its blob, of the file's size.
// - No filter or encoding applies to it.
import { constants } from "node:fs";
import { join } from "node:path";
import { syncFolder } from "../disk.ts";
import { convertedFiles, isAttributesFile } from "../git/conversions.ts";
import { FIELD, type IndexEntry, type IndexFile } from "../git/index-file.ts";
import { FOLDER_MODE } from "../git/objects.ts";
import { bytesOf, covers, isSafe, parentsOf, type RawPath } from "../git/paths.ts";
import { folderOf, type IndexInspection, inspect, isAscii, readUserIndex, wasMadeHere } from "../git/user-index.ts";
import { MAX_FILE_BYTES, MAX_FILES } from "../limits.ts";
import type { SnapshotAttempt } from "./attempt.ts";
import { borrowObjects, sizesOf, toLines } from "./borrow.ts";
import type { Status } from "./folder-index.ts";
import type { IndexCache } from "./index-cache.ts";
import { emptyNotes, type Notes, notePermissions } from "./manifest.ts";

/** Paths are relative to the folder. */
export interface Adoption {
  /** `changed` lists the candidates that were not adopted. */
  status: Status;
  /** These index entries could never be adopted, so their files count as new. */
  passedOver: RawPath[];
  notes: Notes;
  fresh: IndexCache["fresh"];
  /** The id of the adopted entries' tree, if the user's index had it cached. */
  tree: string | undefined;
}

/** A smaller folder is not adopted. Hashing it is quick, and avoids keeping links to the repository's packs. */
const MIN_FILES = 200;
/** Only a path that matches this needs the slower checks of its name. */
const UNUSUAL = /[\x80-\xff]|git|\.\//i;

/** The folders whose tree ids in the user's index cannot be reused, because an entry in them is not adopted. */
class StaleTrees extends Set<RawPath> {
  above(path: RawPath): void {
    if (!this.has(folderOf(path))) for (const folder of ["", ...parentsOf(path)]) this.add(folder);
  }
}

/** Fills the attempt's empty index. Returns undefined, and leaves it empty, if the user's index is of no use. */
export async function adopt(attempt: SnapshotAttempt, freshSince: number): Promise<Adoption | undefined> {
  const { job, index, rules, repository } = attempt;
  const { prefix, top } = rules;
  const source = repository?.top === top ? await readUserIndex(repository, MIN_FILES) : undefined;
  if (repository === undefined || source === undefined) return undefined;
  const { file } = source;
  const { candidates, passedOver, attributeFiles, stale } = select(attempt, file);
  if (candidates.length < MIN_FILES || candidates.length > MAX_FILES || !wasMadeHere(source, candidates))
    return undefined;

  const trees = file.trees.flatMap(({ path, id }) =>
    id && path.startsWith(prefix) ? { path, id: bytesOf(id).toString("hex") } : [],
  );
  const ids = Buffer.concat([file.idLines(candidates), toLines(trees.map(({ id }) => id))]);
  await borrowObjects(job, join(repository.commonFolder, "objects"), ids);
  const root = trees.find(({ path }) => path === "")?.id;
  const [status, sizes, seen] = await Promise.all([
    index.untracked(file.write(candidates, stale, { assumeUnchanged: true }), root),
    sizesOf(job, ids),
    inspect(source, candidates, freshSince, job.signal),
    syncFolder(join(job.objects, "pack")),
  ]);

  const converted = await convertedFiles(job, repository, rules, [
    ...["", ...parentsOf(prefix)].map((folder) => `${folder}.gitattributes`),
    ...attributeFiles.map((entry) => file.pathOf(entry)),
    ...[...status.added, ...status.ignored].filter(isAttributesFile).map((path) => prefix + path),
  ]);
  // If a .gitattributes has changed, we cannot know which rules applied when git read the files below it.
  for (const entry of attributeFiles) {
    if (seen.modes[candidates.indexOf(entry)] === 0) converted.add(folderOf(file.pathOf(entry)));
  }
  const changed: RawPath[] = [];
  const adopted = candidates.filter((entry, at) => {
    const isSame = seen.modes[at] !== 0 && sizes[at] === file.number(entry, FIELD.size);
    if (isSame && (converted.size === 0 || !(converted.has("") || covers(converted, file.pathOf(entry))))) return true;
    seen.modes[at] = 0;
    changed.push(file.pathOf(entry).slice(prefix.length));
    stale.above(file.pathOf(entry));
    return false;
  });
  for (const [at, { path }] of trees.entries()) if (Number.isNaN(sizes[candidates.length + at])) stale.above(path);
  index.fill(file.write(adopted, stale));
  const notes = notesOf(file, candidates, seen, prefix);
  const hashed = new Set(changed);
  const fresh = seen.fresh
    .map(([path, stamp]): [RawPath, string] => [path.slice(prefix.length), stamp])
    .filter(([path]) => !hashed.has(path));
  return { status: { ...status, changed }, passedOver, notes, fresh, tree: stale.has("") ? undefined : root };
}

/** Picks the entries that could be adopted, judging only by the index. */
function select({ rules: { prefix }, leftOut }: SnapshotAttempt, file: IndexFile) {
  const stale = new StaleTrees();
  const passedOver: RawPath[] = [];
  const attributeFiles: IndexEntry[] = [];
  const candidates = file.entries.filter((entry) => {
    const path = file.pathOf(entry);
    const isUnusual = UNUSUAL.test(path);
    if (isUnusual && isAttributesFile(path)) attributeFiles.push(entry);
    // Git on macOS may record a name in another Unicode form than the disk has.
    const isNameFit = !isUnusual || (isSafe(path) && (process.platform !== "darwin" || isAscii(path)));
    const isInside = path.startsWith(prefix) && !covers(leftOut, path.slice(prefix.length));
    if (isInside && isNameFit && file.isOrdinary(entry) && file.number(entry, FIELD.size) <= MAX_FILE_BYTES)
      return true;
    if (isInside) passedOver.push(path.slice(prefix.length));
    stale.above(path);
    return false;
  });
  return { candidates, passedOver, attributeFiles, stale };
}

/** Records the permissions of the adopted files. They come from the disk, since git stores only the executable bit. */
function notesOf(file: IndexFile, entries: IndexEntry[], { modes, folders }: IndexInspection, prefix: RawPath): Notes {
  const { S_IFMT, S_IFREG, S_IXUSR } = constants;
  const counts = new Uint32Array(0o1000);
  for (const mode of modes) {
    if ((mode & (S_IFMT | S_IXUSR)) === S_IFREG) counts[mode & 0o777] = (counts[mode & 0o777] ?? 0) + 1;
  }
  const notes = emptyNotes();
  const most = Math.max(...counts);
  if (most > 0) notes.usual = counts.indexOf(most);
  entries.forEach((entry, at) => {
    const mode = modes[at] ?? 0;
    if (mode === 0 || mode === (S_IFREG | notes.usual)) return;
    const gitMode = file.number(entry, FIELD.mode).toString(8);
    notePermissions(notes, file.pathOf(entry).slice(prefix.length), gitMode, mode & 0o777);
  });
  for (const [path, mode] of folders) {
    if (mode !== 0 && path.length > prefix.length)
      notePermissions(notes, path.slice(prefix.length), FOLDER_MODE, mode & 0o777);
  }
  return notes;
}
