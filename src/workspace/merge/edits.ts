// Works out how spans changed each file.
import { Failure } from "../../base/failure.ts";
import type { Span } from "../../thread/folder-events.ts";
import { EMPTY_TREE, EXECUTABLE_MODE, editTree, LINK_MODE, PLAIN_MODE, type TreeEntry } from "../git/objects.ts";
import { covers, isSafe, parentsOf, type RawPath, splitRecords, textOf } from "../git/paths.ts";
import { isUnseen, permissionsOf, readManifests, type SnapshotManifest } from "../snapshot/manifest.ts";
import type { GitJob } from "../store/store.ts";

export interface SnapshotFile extends TreeEntry {
  permissions: number;
}

/** A change to one file. `before` or `after` is undefined if no file existed at the path. */
export interface Edit {
  path: RawPath;
  before: SnapshotFile | undefined;
  after: SnapshotFile | undefined;
}

export interface SpanEdits {
  from: SnapshotManifest;
  to: SnapshotManifest;
  edits: Edit[];
  /** True if the two trees differ only by `edits`. */
  isWhole: boolean;
}

export type TreePair = [from: string, to: string];
type Difference = [RawPath, TreeEntry | undefined, TreeEntry | undefined];

export function isSame(a: SnapshotFile | undefined, b: SnapshotFile | undefined): boolean {
  return a?.id === b?.id && a?.mode === b?.mode && a?.permissions === b?.permissions;
}

function versionIn(manifest: SnapshotManifest, path: RawPath, entry: TreeEntry | undefined): SnapshotFile | undefined {
  return entry && { ...entry, permissions: permissionsOf(manifest, path, entry.mode) };
}

/**
 * Returns each span's edits. A file that one snapshot ignored or skipped may still have been on disk, so it does not
 * count as added or deleted.
 */
export async function readEdits(job: GitJob, spans: Span[]): Promise<SpanEdits[]> {
  const real = spans.filter(({ from, to }) => from !== to);
  const trees = real.flatMap(({ from, to }) => [from, to]);
  const manifestOf = await readManifests(job, trees);
  const pairs = real.map(({ from, to }) => ({ from: manifestOf(from), to: manifestOf(to) }));
  const fileTrees = pairs.map(({ from, to }): TreePair => [from.files, to.files]);
  const differences = await compareTrees(job, fileTrees);
  const allEdits: SpanEdits[] = [];
  for (const [position, { from, to }] of pairs.entries()) {
    const inTrees = differences[position] ?? [];
    const seen = inTrees.filter(
      ([path, before, after]) => (before || !isUnseen(from, path)) && (after || !isUnseen(to, path)),
    );
    const edits = seen
      .map(([path, old, now]): Edit => ({ path, before: versionIn(from, path, old), after: versionIn(to, path, now) }))
      .concat(await chmodded(job, from, to, inTrees))
      .filter(({ before, after }) => !isSame(before, after));
    allEdits.push({ from, to, edits, isWhole: seen.length === inTrees.length });
  }
  return allEdits;
}

/** Returns each file's edits in order, joined by `joinEdits`. A file with no net change is left out. */
export function editsByPath(allEdits: SpanEdits[]): Map<RawPath, Edit[]> {
  const histories = new Map<RawPath, Edit[]>();
  const all = allEdits.flatMap(({ edits }) => edits);
  for (const [path, edits] of Map.groupBy(all, ({ path }) => path)) {
    const history = joinEdits(edits);
    if (history.length > 0) histories.set(path, history);
  }
  return histories;
}

/** Joins consecutive edits of a file where one starts from the other's result. Edits that cancel out are dropped. */
export function joinEdits(edits: Edit[]): Edit[] {
  const history: Edit[] = [];
  for (const edit of edits) {
    const last = history.at(-1);
    const joined = last && isSame(last.after, edit.before) ? { ...edit, before: history.pop()?.before } : edit;
    if (!isSame(joined.before, joined.after)) history.push(joined);
  }
  return history;
}

/** Writes a tree that holds only one side of these edits, and returns its id. */
export function writeSideTree(job: GitJob, edits: Edit[], side: "before" | "after"): Promise<string> {
  const entries = edits.filter((edit) => edit[side]).map((edit) => [edit.path, edit[side]] as const);
  return editTree(job, EMPTY_TREE, entries);
}

/** Returns the paths that were `unseen` in `from` but are not in the later snapshot. No snapshot has their content. */
export function lostPaths(from: SnapshotManifest, { unseen }: SnapshotManifest): RawPath[] {
  const parents = new Set([...unseen].flatMap(parentsOf));
  return [...from.unseen].filter((path) => !covers(unseen, path) && !parents.has(path));
}

/** Returns a snapshot's files at these paths. */
export async function filesAt(job: GitJob, manifest: SnapshotManifest, paths: ReadonlySet<RawPath>) {
  const files = new Map<RawPath, SnapshotFile>();
  if (paths.size === 0) return files;
  for (const line of splitRecords((await job.git(["ls-tree", "-r", "-z", manifest.files])).stdout)) {
    const path = line.slice(line.indexOf("\t") + 1);
    if (!paths.has(path)) continue;
    const [mode = "", , id = ""] = line.split(/[ \t]/, 3);
    const file = versionIn(manifest, path, checkedEntry(path, mode, id));
    if (file) files.set(path, file);
  }
  return files;
}

/** Returns, for each pair of trees, the paths at which they differ. */
export async function compareTrees(job: GitJob, pairs: TreePair[]): Promise<Difference[][]> {
  const lines = [...new Set(pairs.filter(([from, to]) => from !== to).map((pair) => `${pair.join(" ")}\n`))];
  if (lines.length === 0) return pairs.map(() => []);
  const input = lines.join("");
  const { stdout, stderr } = await job.git(["diff-tree", "--stdin", "-r", "-z", "--no-renames"], { input });
  const found = new Map<string, Difference[]>();
  let current: Difference[] = [];
  const records = /(\w{40} \w{40}\n)|:(\d+) (\d+) (\w+) (\w+) \w\0([^\0]*)\0/gy;
  for (const match of stdout.toString("latin1").matchAll(records)) {
    const [, line, oldMode = "", newMode = "", oldId = "", newId = "", path = ""] = match;
    if (line === undefined)
      current.push([path, checkedEntry(path, oldMode, oldId), checkedEntry(path, newMode, newId)]);
    else {
      current = [];
      found.set(line, current);
    }
  }
  // Git skips a pair that it cannot read, and still exits with 0.
  if (found.size < lines.length) throw new Failure("conflict", `A snapshot is missing or damaged. ${stderr}`.trim());
  return pairs.map((pair) => found.get(`${pair.join(" ")}\n`) ?? []);
}

/** Returns the files whose tree entries are equal, but whose recorded permissions differ. */
async function chmodded(job: GitJob, from: SnapshotManifest, to: SnapshotManifest, inTrees: Difference[]) {
  const paths = new Set([...from.permissions.keys(), ...to.permissions.keys()]);
  for (const path of paths) {
    if (path.endsWith("/") || from.permissions.get(path) === to.permissions.get(path)) paths.delete(path);
  }
  for (const [path] of inTrees) paths.delete(path);
  const files = await filesAt(job, to, paths);
  return [...files].map(([path, after]) => ({ path, before: versionIn(from, path, after), after }));
}

// A snapshot may have been imported from anywhere, so every path that Tiller writes from one is checked here.
function checkedEntry(path: RawPath, mode: string, id: string): TreeEntry | undefined {
  if (Number(mode) === 0) return undefined;
  if (isSafe(path) && [PLAIN_MODE, EXECUTABLE_MODE, LINK_MODE].includes(mode)) return { mode, id };
  throw new Failure("usage", `A snapshot holds ${JSON.stringify(textOf(path))}, which Tiller would never write.`);
}
