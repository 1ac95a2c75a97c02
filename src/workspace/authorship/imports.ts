// Finds what a pull, merge, rebase, checkout or clone did to the files that changed in a span.
import { join } from "node:path";
import type { SpanMark } from "../../thread/folder-events.ts";
import { EMPTY_TREE, EXECUTABLE_MODE, PLAIN_MODE, readAll, writeObject } from "../git/objects.ts";
import { type RawPath, splitRecords, textOf } from "../git/paths.ts";
import type { Edit, SnapshotFile } from "../merge/edits.ts";
import { lineEndConverter } from "../merge/three-way.ts";
import type { GitJob } from "../store/store.ts";
import { periodAt } from "./periods.ts";
import { isUnborn, type ReflogEntry, type RepositoryLog } from "./reflog.ts";

/** One change that git made to a file. `before` and `after` are as they were on disk. */
export interface GitImport extends Edit {
  entry: Pick<ReflogEntry, "at">;
  /** The file has conflicts, so git's version of it exists only on disk. */
  isUnmerged?: boolean;
}

/** Reflog messages that bring in others' work. A reset is not one: it adds no work, and may change no file. */
const IMPORT = /^(pull|merge|rebase|checkout|clone|commit \(merge\))/;
const DIFFERENCE = /:(\d+) (\d+) (\w+) (\w+) (\w)\0([^\0]*)\0/g;
/** Limits how many files changed by both git and somebody else are split by author. The rest count as git's. */
const MAX_MIXED_FILES = 100;

/** Returns git's changes to each file, oldest first. */
export async function findGitImports(
  job: GitJob,
  folder: string,
  logs: RepositoryLog[],
  edits: Edit[],
  since: SpanMark,
) {
  const imports = new Map<RawPath, GitImport[]>();
  let mixed = 0;
  for (const log of logs) {
    const { prefix } = log;
    const cwd = join(folder, textOf(prefix));
    const found = Map.groupBy(await differencesIn(job, cwd, log, since), ({ path }) => path);
    for (const edit of edits) {
      const steps = (found.get(edit.path) ?? [])
        // Nested reflogs are read by whole seconds, so drop an early step whose result was there when the span began.
        .filter(({ entry, after }) => prefix === "" || entry.at > since.at || after?.id !== edit.before?.id)
        .map((step) => (step.isUnmerged ? { ...step, after: edit.after } : step));
      const [first, last] = [steps[0], steps.at(-1)];
      if (first === undefined || last === undefined) continue;
      const isPlain = steps.length === 1 && first.before?.id === edit.before?.id && last.after?.id === edit.after?.id;
      const canSplit =
        !isPlain && ++mixed <= MAX_MIXED_FILES && !(await isFiltered(job, cwd, edit.path.slice(prefix.length)));
      const split = canSplit ? await asCheckedOut(job, cwd, edit, steps) : undefined;
      imports.set(edit.path, split ?? [{ ...edit, entry: last.entry }]);
    }
  }
  return imports;
}

/** Lists git's changes in one repository. The ids name blobs in that repository, and `permissions` is always 0. */
async function differencesIn(job: GitJob, cwd: string, log: RepositoryLog, since: SpanMark): Promise<GitImport[]> {
  const { prefix, entries, openMerge } = log;
  const moves: ReflogEntry[] = [];
  for (const entry of entries.filter(({ message }) => IMPORT.test(message))) {
    // Join consecutive entries. A rebase leaves many, and only the first and last commits matter.
    const from = moves.at(-1)?.to === entry.from ? moves.pop()?.from : undefined;
    moves.push({ ...entry, from: from ?? entry.from });
  }
  const diffs = moves
    .filter(({ from, to }) => from !== to)
    .map(({ from, to, at }) => ({ at, args: ["diff-tree", "-r", isUnborn(from) ? EMPTY_TREE : from, to] }));
  // Git starts a merge only if nothing is staged, so what is staged now came from the unfinished merge.
  const isNewMerge = openMerge && openMerge.commit !== since.merging;
  if (isNewMerge && periodAt(openMerge.startedAt, { after: since.at, before: Infinity }))
    diffs.push({ at: openMerge.startedAt, args: ["diff-index", "--cached", "HEAD"] });
  const version = (mode = "0", id = "") => (Number(mode) === 0 ? undefined : { mode, id, permissions: 0 });
  const found: GitImport[] = [];
  for (const { at, args } of diffs) {
    const { stdout } = await job.store.git.asUser(job, cwd, [...args, "-z", "--no-renames", "--relative"], true);
    for (const [, oldMode, newMode, oldId, newId, status, path] of stdout.toString("latin1").matchAll(DIFFERENCE)) {
      const [before, after] = [version(oldMode, oldId), version(newMode, newId)];
      found.push({ path: prefix + path, before, after, entry: { at }, isUnmerged: status === "U" });
    }
  }
  return found;
}

/** Returns whether git filters the file on checkout, so that its content on disk cannot be known from its blob. */
async function isFiltered(job: GitJob, cwd: string, path: RawPath): Promise<boolean> {
  const args = ["check-attr", "-z", "filter", "ident", "working-tree-encoding", "--", textOf(path)];
  const fields = splitRecords((await job.store.git.asUser(job, cwd, args, true)).stdout);
  return fields.some((field, index) => index % 3 === 2 && field !== "unspecified" && field !== "unset");
}

/** Copies git's versions into the store, with the line endings and permissions that the file has on disk. */
async function asCheckedOut(job: GitJob, cwd: string, edit: Edit, steps: GitImport[]) {
  const template = edit.after ?? edit.before;
  const all = [edit, ...steps].flatMap(({ before, after }) => [before, after]).filter((each) => each !== undefined);
  if (template === undefined || all.some(({ mode }) => mode !== PLAIN_MODE && mode !== EXECUTABLE_MODE))
    return undefined;
  const sample = (await readAll(job, [template.id]))(template.id);
  const copies = new Map<SnapshotFile | undefined, SnapshotFile>();
  if (edit.after) copies.set(edit.after, edit.after);
  for (const blob of steps.flatMap(({ before, after }) => [before, after])) {
    if (blob === undefined || copies.has(blob)) continue;
    const { code, stdout } = await job.store.git.asUser(job, cwd, ["cat-file", "blob", blob.id], true);
    if (code !== 0) return undefined;
    const id = await writeObject(job, "blob", lineEndConverter(sample, stdout)(stdout));
    const identical = [edit.before, edit.after].find((known) => known?.id === id && known.mode === blob.mode);
    const plain = template.permissions & ~0o111;
    const permissions = blob.mode === PLAIN_MODE ? plain : plain | ((plain & 0o444) >> 2);
    copies.set(blob, identical ?? { id, mode: blob.mode, permissions });
  }
  return steps.map((step) => ({ ...step, before: copies.get(step.before), after: copies.get(step.after) }));
}
