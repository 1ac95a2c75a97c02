// Computes the net change of several spans, as a list of files or as a patch.
import type { ChangedFile, Span } from "../../thread/folder-events.ts";
import { clashesIn, type RawPath, textOf } from "../git/paths.ts";
import { readManifests } from "../snapshot/manifest.ts";
import type { GitJob } from "../store/store.ts";
import type { Hides } from "../workspace.ts";
import { type Edit, editsByPath, isSame, lostPaths, readEdits, type TreePair, writeSideTree } from "./edits.ts";
import { replayEdit } from "./three-way.ts";

/** Git looks for renames among at most 1,000 deleted and added files. Beyond that, it finds only exact renames. */
const FIND_RENAMES = ["--find-renames", "-l1000"];

export async function changedFiles(job: GitJob, spans: Span[]): Promise<ChangedFile[]> {
  const { edits, whole } = await netChange(job, spans);
  const found = await statsOf(job, whole ?? (await pairsOf(job, edits)));
  const sources = new Set(found.values().map(({ from }) => from));
  return edits
    .filter(({ path }) => !sources.has(path))
    .map(({ path, before, after }) => {
      const { from, lines = { added: 0, removed: 0 } } = found.get(path) ?? {};
      if (from !== undefined) return { path: textOf(path), change: "changed", from: textOf(from), ...lines };
      return { path: textOf(path), change: before && after ? "changed" : after ? "added" : "deleted", ...lines };
    });
}

export async function lostFiles(job: GitJob, { from, to }: Span): Promise<string[]> {
  const manifestOf = await readManifests(job, [from, to]);
  return lostPaths(manifestOf(from), manifestOf(to)).map(textOf);
}

/** Writes the patch to one or more files, and returns their paths in order. */
export async function writePatch(
  job: GitJob,
  spans: Span[],
  nameOf: (part: number) => string,
  paths: string[] = [],
  hides?: Hides,
): Promise<string[]> {
  const { edits, whole } = await netChange(job, spans);
  // Hidden files are removed before renames are detected, or a visible file's patch could show a hidden file's lines.
  const visible = edits.filter(({ path }) => !hides?.(textOf(path)));
  const wanted = paths.length > 0 ? await editsAt(job, visible, paths) : visible;
  const files: string[] = [];
  for (const pair of whole && wanted.length === edits.length ? whole : await pairsOf(job, wanted)) {
    const outputFile = nameOf(files.length);
    const args = ["diff-tree", "-r", "--patch", "--binary", ...FIND_RENAMES, ...pair];
    await job.git(args, { outputFile, settings: ["core.quotePath=false"] });
    files.push(outputFile);
  }
  return files;
}

/** Returns the net edits. `whole` is set if two existing trees differ by exactly those edits. */
async function netChange(job: GitJob, spans: Span[]): Promise<{ edits: Edit[]; whole?: TreePair[] }> {
  const allEdits = await readEdits(job, spans);
  const edits: Edit[] = [];
  for (const [path, history] of editsByPath(allEdits)) {
    const edit = await netEdit(job, path, history);
    if (!isSame(edit.before, edit.after)) edits.push(edit);
  }
  edits.sort((a, b) => (a.path < b.path ? -1 : 1));
  const [only, ...others] = allEdits.filter((spanEdits) => spanEdits.edits.length > 0);
  return only?.isWhole && others.length === 0 ? { edits, whole: [[only.from.files, only.to.files]] } : { edits };
}

/** Writes pairs of trees that differ by exactly these edits. */
async function pairsOf(job: GitJob, edits: Edit[]): Promise<TreePair[]> {
  const pairs: TreePair[] = [];
  for (const group of edits.length > 0 ? withoutClashes(edits) : [])
    pairs.push(await Promise.all([writeSideTree(job, group, "before"), writeSideTree(job, group, "after")]));
  return pairs;
}

/** Returns each path's counts of added and removed lines, and its old path if it was renamed. */
async function statsOf(job: GitJob, pairs: TreePair[]) {
  const found = new Map<RawPath, { from: RawPath | undefined; lines: Pick<ChangedFile, "added" | "removed"> }>();
  for (const pair of pairs) {
    const { stdout } = await job.git(["diff-tree", "-r", "-z", "--numstat", ...FIND_RENAMES, ...pair]);
    const records = stdout.toString("latin1").matchAll(/(\S+)\t(\S+)\t(?:\0([^\0]+)\0)?([^\0]+)\0/gy);
    for (const [, added, removed, from, path = ""] of records) {
      found.set(path, { from, lines: added === "-" ? {} : { added: Number(added), removed: Number(removed) } });
    }
  }
  return found;
}

/** Selects the edits at or below the paths. If an edit is half of a rename, the other half is included. */
async function editsAt(job: GitJob, edits: Edit[], paths: string[]): Promise<Edit[]> {
  const named = new Set(paths.flatMap((path) => pathsAt(edits, path)));
  const ends = edits.filter(({ before, after }) => !before || !after);
  const mayBeRenamed =
    ends.some(({ path }) => named.has(path)) && ends.some(({ before }) => before) && ends.some(({ after }) => after);
  for (const [path, { from }] of mayBeRenamed ? await statsOf(job, await pairsOf(job, ends)) : []) {
    if (from !== undefined && (named.has(path) || named.has(from))) named.add(path).add(from);
  }
  return edits.filter(({ path }) => named.has(path));
}

/**
 * Joins a file's edits into one, leaving out what others changed between them. If an edit conflicts without those
 * changes, its whole result is used, so they are included.
 */
async function netEdit(job: GitJob, path: RawPath, history: Edit[]): Promise<Edit> {
  const before = history[0]?.before;
  let after = before;
  for (const edit of history) {
    const next = await replayEdit(job, edit, after);
    after = next === "conflict" ? edit.after : next;
  }
  return { path, before, after };
}

/** Splits edits into groups that each fit in one tree. A path may have been a file in one span and a folder later. */
function withoutClashes(edits: Edit[]): Edit[][] {
  const on = (side: "before" | "after") => clashesIn(edits.filter((edit) => edit[side]).map(({ path }) => path));
  const clashes = on("before").union(on("after"));
  if (clashes.size === 0) return [edits];
  return [
    ...withoutClashes(edits.filter(({ path }) => clashes.has(path))),
    edits.filter(({ path }) => !clashes.has(path)),
  ];
}

/** Returns the edited paths that `given` names. If it was both a file and a folder, a final slash picks the folder. */
function pathsAt(edits: Edit[], given: string): RawPath[] {
  const name = given.replace(/^(\.\/)+|\/+$/g, "");
  const paths = edits.map(({ path }) => path);
  const files = paths.filter((path) => textOf(path) === name);
  const inside = paths.filter((path) => ["", "."].includes(name) || textOf(path).startsWith(`${name}/`));
  return files.length > 0 && !(given.endsWith("/") && inside.length > 0) ? files : inside;
}
