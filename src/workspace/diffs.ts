// The net change of several spans, as a list of files or as a patch.
import type { ChangedFile, Span } from "../thread/folder-events.ts";
import { clashesIn, type Edit, historiesOf, isSame, stepsOf } from "./edits.ts";
import { EMPTY_TREE, editTree } from "./objects.ts";
import { covers, parentsOf, type RawPath, splitRecords, textOf } from "./paths.ts";
import { readPictures } from "./picture.ts";
import type { Job } from "./store.ts";
import { redo } from "./three-way.ts";

export async function changedFiles(job: Job, spans: Span[]): Promise<ChangedFile[]> {
  const { edits, pairs } = await netChange(job, spans);
  const lines = new Map<RawPath, Pick<ChangedFile, "added" | "removed">>();
  for (const pair of pairs) {
    const { stdout } = await job.git(["diff-tree", "-r", "-z", "--no-renames", "--numstat", ...pair]);
    for (const record of splitRecords(stdout)) {
      const [, added, removed, path = ""] = /^(\S+)\t(\S+)\t(.*)$/s.exec(record) ?? [];
      lines.set(path, added === "-" ? {} : { added: Number(added), removed: Number(removed) });
    }
  }
  return edits.map(({ path, before, after }) => ({
    path: textOf(path),
    change: before && after ? "changed" : after ? "added" : "deleted",
    ...(lines.get(path) ?? { added: 0, removed: 0 }),
  }));
}

export async function lostFiles(job: Job, { from, to }: Span): Promise<string[]> {
  const pictureOf = await readPictures(job, [from, to]);
  const { unseen } = pictureOf(to);
  const parents = new Set([...unseen].flatMap(parentsOf));
  return [...pictureOf(from).unseen].filter((path) => !covers(unseen, path) && !parents.has(path)).map(textOf);
}

/** Writes the patch in parts, and returns their files. */
export async function writePatch(job: Job, spans: Span[], nameOf: (part: number) => string, paths?: string[]) {
  const { pairs } = await netChange(job, spans, paths);
  const files: string[] = [];
  for (const pair of pairs) {
    const outputFile = nameOf(files.length);
    const args = ["diff-tree", "-r", "--patch", "--binary", "--no-renames", ...pair];
    await job.git(args, { outputFile, settings: ["core.quotePath=false"] });
    files.push(outputFile);
  }
  return files;
}

/** The edits, and pairs of trees that differ by just those. */
async function netChange(job: Job, spans: Span[], paths: string[] = []): Promise<{ edits: Edit[]; pairs: string[][] }> {
  const steps = await stepsOf(job, spans);
  const edits: Edit[] = [];
  for (const [path, history] of historiesOf(steps)) {
    const edit = isAmong(paths, textOf(path)) ? await netEdit(job, path, history) : undefined;
    if (edit && !isSame(edit.before, edit.after)) edits.push(edit);
  }
  edits.sort((a, b) => (a.path < b.path ? -1 : 1));
  if (edits.length === 0) return { edits, pairs: [] };
  const [only, ...others] = steps.filter((step) => step.edits.length > 0);
  if (only?.isWhole && others.length === 0 && paths.length === 0)
    return { edits, pairs: [[only.from.files, only.to.files]] };
  const treeOf = (group: Edit[], side: "before" | "after") =>
    editTree(
      job,
      EMPTY_TREE,
      group.filter((edit) => edit[side]).map((edit) => [edit.path, edit[side]]),
    );
  const pairs: string[][] = [];
  for (const group of withoutClashes(edits))
    pairs.push(await Promise.all([treeOf(group, "before"), treeOf(group, "after")]));
  return { edits, pairs };
}

/** Replays the edits on the first version. Where one builds on lines that the person wrote, it brings theirs along. */
async function netEdit(job: Job, path: RawPath, history: Edit[]): Promise<Edit> {
  const before = history[0]?.before;
  let after = before;
  for (const edit of history) {
    const next = await redo(job, edit, after);
    after = next === "conflict" ? edit.after : next;
  }
  return { path, before, after };
}

/** Between spans, the person may have put a folder in a file's place. One tree cannot hold both. */
function withoutClashes(edits: Edit[]): Edit[][] {
  const on = (side: "before" | "after") => clashesIn(edits.filter((edit) => edit[side]).map(({ path }) => path));
  const clashes = on("before").union(on("after"));
  if (clashes.size === 0) return [edits];
  return [
    ...withoutClashes(edits.filter(({ path }) => clashes.has(path))),
    edits.filter(({ path }) => !clashes.has(path)),
  ];
}

function isAmong(paths: string[], file: string): boolean {
  const names = paths.map((path) => path.replace(/^(\.\/)+|\/+$/g, ""));
  return names.length === 0 || names.some((name) => ["", ".", file].includes(name) || file.startsWith(`${name}/`));
}
