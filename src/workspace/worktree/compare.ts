// Finds what a worktree has changed since its base, and which of those changes exist nowhere else.

import type { Skipped, Worktree } from "../../thread/folder-events.ts";
import { isSameEntry } from "../git/objects.ts";
import { type RawPath, textOf } from "../git/paths.ts";
import type { GitJob, StoreContext } from "../store/store.ts";
import { hasChanges } from "./merge-file.ts";
import { isReachable, type Location, otherBranches, partHolding, partsOf, type WorktreePart } from "./parts.ts";
import type { Comparison } from "./port.ts";
import { SpanWriter } from "./span-writer.ts";
import { fileEntry, readTree } from "./user-git.ts";
import { hasFile, notInCheckout, splitCopyable, Versions } from "./versions.ts";

/** At most this many committed versions of a file are read, to find one that includes the worktree's changes. */
export const MAX_VERSIONS = 20;

export async function compareWorktree(job: GitJob, worktree: Location): Promise<Comparison> {
  const parts = await partsOf(job, worktree);
  const writer = new SpanWriter(job);
  const skipped: Skipped[] = [];
  for (const part of parts) {
    const found = await splitCopyable([part.work], await changedPaths(parts, part), job.signal);
    skipped.push(...namedIn(part, found.skipped));
    if (found.paths.length === 0) continue;
    await using versions = await Versions.open(job, part);
    const work = await versions.inWorktree(found.paths);
    const changes = found.paths
      .map((path) => ({ path, before: fileEntry(part.baseFiles.get(path)), after: work.get(path) }))
      .filter(({ before, after }) => !isSameEntry(before, after));
    await versions.preload(changes.flatMap(({ before, after }) => [before, after]));
    for (const { path, before, after } of changes) {
      await writer.add(part.prefix + path, await versions.read(before), await versions.read(after));
    }
  }
  return { span: await writer.finish(), skipped };
}

/** Returns the paths that may differ from `files`, which are the files of a commit. */
export async function changedPaths(parts: WorktreePart[], part: WorktreePart, files = part.baseFiles) {
  const differing = new Set(part.dirty);
  for (const path of [...files.keys(), ...part.index.keys()]) {
    if (!isSameEntry(fileEntry(files.get(path)), fileEntry(part.index.get(path)))) differing.add(path);
  }
  const paths: RawPath[] = [];
  for (const path of [...differing].sort()) {
    // If a nested repository has replaced a tracked folder, the files in it belong to the nested repository's part.
    if (partHolding(parts, part.prefix + path) === part || !(await hasFile(part.work, path))) paths.push(path);
  }
  return paths;
}

export function namedIn({ prefix }: WorktreePart, reasons: Iterable<[RawPath, string]>): Skipped[] {
  return [...reasons].map(([path, why]) => ({ path: textOf(prefix + path), why }));
}

/** Lists changes found only in the worktree. Common cases write nothing, so a thread can be removed on a full disk. */
export async function unappliedFiles(context: StoreContext, worktree: Worktree): Promise<string[]> {
  const parts = await partsOf(context, worktree);
  const unapplied: RawPath[] = [];
  for (const part of parts) {
    const branches = await otherBranches(part, worktree.branch);
    const isHeadKept = part.head !== part.base && part.head && (await isReachable(part.git, part.head, branches));
    const kept = isHeadKept ? { ...part, base: part.head, baseFiles: await readTree(part.git, part.head) } : part;
    const doubtful: RawPath[] = [];
    for (const path of await notInCheckout(part, await changedPaths(parts, part, kept.baseFiles), context.signal)) {
      if (!(await isDeletedInBoth(part, path))) doubtful.push(path);
    }
    if (doubtful.length === 0) continue;
    const paths = await context.store.work(context, (job) => foundNowhereElse(job, kept, doubtful, branches));
    unapplied.push(...paths.map((path) => part.prefix + path));
  }
  return unapplied.sort().map(textOf);
}

async function isDeletedInBoth({ work, checkout, index }: WorktreePart, path: RawPath): Promise<boolean> {
  return !index.get(path)?.isSparse && !(await hasFile(work, path)) && !(await hasFile(checkout, path));
}

async function foundNowhereElse(job: GitJob, part: WorktreePart, doubtful: RawPath[], branches: string[]) {
  const { paths, skipped } = await splitCopyable([part.work, part.checkout], doubtful, job.signal);
  await using versions = await Versions.open(job, part);
  const [work, checkout] = [await versions.inWorktree(paths), await versions.inCheckout(paths)];
  const history = await versions.history(paths, branches);
  const missing = [...skipped.keys()];
  const read = versions.read.bind(versions);
  for (const path of paths) {
    const [base, own] = [fileEntry(part.baseFiles.get(path)), work.get(path)];
    const committed = history.get(path) ?? [];
    if ([base, checkout.get(path), ...committed].some((entry) => isSameEntry(entry, own))) continue;
    const candidates = [checkout.get(path), ...committed.slice(-MAX_VERSIONS)];
    const holders = candidates.filter((entry) => !isSameEntry(entry, base));
    if (holders.length > 0) await versions.preload([base, own, ...holders]);
    let isHeld = false;
    for (const holder of holders)
      isHeld ||= await hasChanges(job, await read(holder), await read(base), await read(own));
    if (!isHeld) missing.push(path);
  }
  return missing;
}
