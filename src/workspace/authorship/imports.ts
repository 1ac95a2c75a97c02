// What a pull, merge, rebase, checkout or clone did to the files that changed in a span.
import { join } from "node:path";
import { EMPTY_TREE, readAll, writeObject } from "../git/objects.ts";
import { type RawPath, splitRecords, textOf } from "../git/paths.ts";
import type { Edit, SnapshotFile } from "../merge/edits.ts";
import { endingLike } from "../merge/three-way.ts";
import { EXECUTABLE_MODE, PLAIN_MODE } from "../snapshot/manifest.ts";
import type { GitJob } from "../store/store.ts";
import { isUnborn, type ReflogEntry, type RepositoryLog } from "./reflog.ts";

/** One change by git, with both versions as they were in the folder. */
export interface Import extends Edit {
  entry: ReflogEntry;
}

/** A reset is left out, since it brings in nothing and may leave the files as they are. */
const IMPORT = /^(pull|merge|rebase|checkout|clone|commit \(merge\))/;
const DIFFERENCE = /:(\d+) (\d+) (\w+) (\w+) \w\0([^\0]*)\0/g;
/** Past this many files that both git and somebody else changed, the rest count as git's alone. */
const MAX_MIXED_FILES = 100;

/** Each file's imports, in order. */
export async function importsOf(job: GitJob, folder: string, logs: RepositoryLog[], edits: Edit[]) {
  const imports = new Map<RawPath, Import[]>();
  let mixed = 0;
  for (const { place, entries } of logs) {
    const cwd = join(folder, textOf(place));
    const found = Map.groupBy(await differencesIn(job, cwd, place, entries), ({ path }) => path);
    for (const edit of edits) {
      const steps = found.get(edit.path) ?? [];
      const [first, last] = [steps[0], steps.at(-1)];
      if (first === undefined || last === undefined) continue;
      const isPlain = steps.length === 1 && first.before?.id === edit.before?.id && last.after?.id === edit.after?.id;
      const canSplit =
        !isPlain && ++mixed <= MAX_MIXED_FILES && !(await isFiltered(job, cwd, edit.path.slice(place.length)));
      const split = canSplit ? await asCheckedOut(job, cwd, edit, steps) : undefined;
      imports.set(edit.path, split ?? [{ ...edit, entry: last.entry }]);
    }
  }
  return imports;
}

/** The versions are the repository's blobs, whose permissions are not known yet. */
async function differencesIn(job: GitJob, cwd: string, place: RawPath, entries: ReflogEntry[]): Promise<Import[]> {
  const moves: ReflogEntry[] = [];
  for (const entry of entries.filter(({ message }) => IMPORT.test(message))) {
    // A rebase leaves many entries, of which only the two ends matter.
    const from = moves.at(-1)?.to === entry.from ? moves.pop()?.from : undefined;
    moves.push({ ...entry, from: from ?? entry.from });
  }
  const version = (mode = "0", id = "") => (Number(mode) === 0 ? undefined : { mode, id, permissions: 0 });
  const found: Import[][] = [];
  for (const entry of moves.filter(({ from, to }) => from !== to)) {
    const from = isUnborn(entry.from) ? EMPTY_TREE : entry.from;
    const args = ["diff-tree", "-r", "-z", "--no-renames", "--relative", from, entry.to];
    const { stdout } = await job.store.git.asUser(job.gitContext, cwd, args, true);
    found.push(
      [...stdout.toString("latin1").matchAll(DIFFERENCE)].map(([, oldMode, newMode, oldId, newId, path]) => ({
        path: place + path,
        before: version(oldMode, oldId),
        after: version(newMode, newId),
        entry,
      })),
    );
  }
  return found.flat();
}

/** What such a file looked like when it was checked out cannot be known without running the person's filters. */
async function isFiltered(job: GitJob, cwd: string, path: RawPath): Promise<boolean> {
  const args = ["check-attr", "-z", "filter", "ident", "working-tree-encoding", "--", textOf(path)];
  const fields = splitRecords((await job.store.git.asUser(job.gitContext, cwd, args, true)).stdout);
  return fields.some((field, index) => index % 3 === 2 && field !== "unspecified" && field !== "unset");
}

/** Copies git's versions into the store, with the line ends and permissions that the file has in the folder. */
async function asCheckedOut(job: GitJob, cwd: string, edit: Edit, steps: Import[]): Promise<Import[] | undefined> {
  const model = edit.after ?? edit.before;
  const all = [edit, ...steps].flatMap(({ before, after }) => [before, after]).filter((each) => each !== undefined);
  if (model === undefined || all.some(({ mode }) => mode !== PLAIN_MODE && mode !== EXECUTABLE_MODE)) return undefined;
  const sample = (await readAll(job, [model.id]))(model.id);
  const copies = new Map<SnapshotFile | undefined, SnapshotFile>();
  for (const blob of steps.flatMap(({ before, after }) => [before, after])) {
    if (blob === undefined) continue;
    const { code, stdout } = await job.store.git.asUser(job.gitContext, cwd, ["cat-file", "blob", blob.id], true);
    if (code !== 0) return undefined;
    const id = await writeObject(job, "blob", endingLike(sample, stdout)(stdout));
    const twin = [edit.before, edit.after].find((known) => known?.id === id && known.mode === blob.mode);
    const plain = model.permissions & ~0o111;
    const permissions = blob.mode === PLAIN_MODE ? plain : plain | ((plain & 0o444) >> 2);
    copies.set(blob, twin ?? { id, mode: blob.mode, permissions });
  }
  return steps.map((step) => ({ ...step, before: copies.get(step.before), after: copies.get(step.after) }));
}
