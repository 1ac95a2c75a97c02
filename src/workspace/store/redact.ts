// Copies snapshots without the files that may not be read. The originals stay, so a rewind still has those files.
import { inSlices } from "../disk.ts";
import { EMPTY_TREE, editTree, isId } from "../git/objects.ts";
import { type RawPath, textOf } from "../git/paths.ts";
import { compareTrees, type TreePair } from "../merge/edits.ts";
import { readManifests, writeManifest } from "../snapshot/manifest.ts";
import type { Hides } from "../workspace.ts";
import type { GitJob } from "./store.ts";

const TREES_AT_ONCE = 100;

/** Yields every path in these snapshots at least once. Throws for a path that is unsafe to write. */
export async function* pathsIn(job: GitJob, trees: string[]): AsyncIterable<RawPath[]> {
  let last = EMPTY_TREE;
  for (let start = 0; start < trees.length; start += TREES_AT_ONCE) {
    const some = trees.slice(start, start + TREES_AT_ONCE);
    const manifestOf = await readManifests(job, some);
    const files = some.map((tree) => manifestOf(tree).files);
    const pairs = files.map((tree, position): TreePair => [files[position - 1] ?? last, tree]);
    for (const found of await compareTrees(job, pairs)) yield found.map(([path]) => path);
    last = files.at(-1) ?? last;
  }
}

/** Maps each snapshot that the thread keeps to its copy, or to itself if nothing is hidden. The thread keeps both. */
export async function redact(job: GitJob, hides: Hides | undefined): Promise<Map<string, string>> {
  const { store, thread, signal } = job;
  const trees = [...new Set(await store.kept(thread))].filter(isId);
  const hidden = new Set<RawPath>();
  for await (const paths of hides ? pathsIn(job, trees) : []) {
    await inSlices(paths, signal, (path) => hides?.(textOf(path)) && hidden.add(path));
  }
  if (hidden.size === 0) return new Map(trees.map((tree) => [tree, tree]));

  const removals = [...hidden].map((path): [RawPath, undefined] => [path, undefined]);
  const copies = new Map<string, string>();
  const manifestOf = await readManifests(job, trees);
  for (const tree of trees) {
    const manifest = manifestOf(tree);
    const copy = {
      usual: manifest.usual,
      files: await editTree(job, manifest.files, removals),
      permissions: new Map([...manifest.permissions].filter(([path]) => !hidden.has(path))),
      // A hidden file is marked like an ignored one, so that its absence from the copy is not taken for a deletion.
      unseen: manifest.unseen.union(hidden),
      absent: manifest.absent.difference(hidden),
    };
    copies.set(tree, await writeManifest(job, copy));
  }
  await store.keep(thread, [...copies.values()]);
  return copies;
}
