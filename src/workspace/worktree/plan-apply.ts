// Plans how to bring a worktree's changes into the checkout. It writes nothing to the checkout.

import { constants } from "node:fs";
import { Failure } from "../../base/failure.ts";
import type { Skipped, Span, Worktree } from "../../thread/folder-events.ts";
import { FolderView, stampOf } from "../disk.ts";
import { isRebasing } from "../git/ignore-rules.ts";
import { EXECUTABLE_MODE, GITLINK_MODE, isSameEntry, LINK_MODE, readAll, type TreeEntry } from "../git/objects.ts";
import { parentsOf, prefixIn, type RawPath, textOf } from "../git/paths.ts";
import { type Edit, editsByPath, readEdits } from "../merge/edits.ts";
import { fileAt } from "../merge/file-on-disk.ts";
import { withCrlf, withLf } from "../merge/three-way.ts";
import type { GitJob } from "../store/store.ts";
import { changedPaths, MAX_VERSIONS, namedIn } from "./compare.ts";
import { type FileContent, isSameVersion, type OptionalContent } from "./merge-file.ts";
import { checkoutGit, looseGitFolder, partHolding, partsOf, type WorktreePart } from "./parts.ts";
import type { ApplyPlan, Conflict } from "./port.ts";
import { reconcile, type VersionChange } from "./reconcile.ts";
import { SpanWriter } from "./span-writer.ts";
import { currentBranch, fileEntry, readTree } from "./user-git.ts";
import { notInCheckout, splitCopyable, Versions } from "./versions.ts";

interface Planning {
  job: GitJob;
  parts: WorktreePart[];
  /** The edits that earlier applies made to each path, newest first. */
  applied: Map<RawPath, Edit[]>;
  /** For a fork, the first edit that its source thread made to each path after the fork point. */
  sequels: Map<RawPath, Edit[]>;
  writes: SpanWriter;
  record: SpanWriter;
  skipped: Skipped[];
}

const OVERRIDDEN = "the checkout has reworked some of its lines, and keeps its own version of those";

export async function planApply(job: GitJob, worktree: Worktree, earlier: Span[]): Promise<ApplyPlan> {
  const parts = await partsOf(job, worktree);
  const [top] = parts;
  // A record that was garbage-collected or damaged is skipped, which only loses one possible merge base.
  const steps = await Promise.all(earlier.map((span) => readEdits(job, [span]).catch(() => [])));
  const edits = steps.flat().flatMap((step) => step.edits);
  const applied = Map.groupBy(edits, ({ path }) => path);
  const sequels = await sequelsOf(job, worktree, top);
  const [writes, record] = [new SpanWriter(job), new SpanWriter(job)];
  const skipped: Skipped[] = [];
  const planning: Planning = { job, parts, applied, sequels, writes, record, skipped };
  const branchOf = async ({ counterpart }: WorktreePart) => counterpart && currentBranch(checkoutGit(job, counterpart));
  const isLoose = top.trustedFolder === looseGitFolder(worktree.root);
  const target = { folder: top.checkout.folder, branch: isLoose ? undefined : await branchOf(top) };

  const conflicts: Conflict[] = [];
  for (const part of parts) {
    await requireSettled(part);
    skipped.push(...namedIn(part, await leftBehind(job, part)));
    const found = await planPart(planning, part);
    if (found.files.length === 0) continue;
    const revision = isLoose && part === top ? undefined : ((await branchOf(part)) ?? part.checkoutHead);
    conflicts.push({ repository: textOf(part.prefix), revision, ...found });
  }
  if (conflicts.length > 0) return { ...target, conflicts };
  const spans = { span: await writes.finish(), record: await record.finish() };
  return { ...target, ...spans, skipped, inherited: await inheritedCommits(top, worktree) };
}

/** Computes `Planning.sequels`. Paths get a prefix, as the source thread's folder may lie below the checkout's top. */
async function sequelsOf(job: GitJob, { origin, sequel = [] }: Worktree, top: WorktreePart) {
  const prefix = prefixIn(top.checkout.folder, origin) ?? "";
  const histories = editsByPath(await readEdits(job, sequel).catch(() => []));
  return new Map(histories.entries().map(([path, edits]) => [prefix + path, edits.slice(0, 1)]));
}

async function planPart(planning: Planning, part: WorktreePart): Promise<Pick<Conflict, "files" | "uncommitted">> {
  const { job, parts, applied, record } = planning;
  const { prefix, baseFiles } = part;
  const { signal } = job;
  // Include files from earlier applies. One may be back at its base now, while the checkout still has the old change.
  const recorded = [...applied.keys()].filter((path) => partHolding(parts, path) === part);
  const wanted = new Set([...(await changedPaths(parts, part)), ...recorded.map((path) => path.slice(prefix.length))]);
  const { paths, skipped } = await splitCopyable([part.work, part.checkout], [...wanted].sort(), signal);
  const unequal = new Set(await notInCheckout(part, [...wanted], signal));
  const skip = (path: RawPath, why: string) => planning.skipped.push(...namedIn(part, [[path, why]]));
  for (const [path, why] of skipped) if (unequal.has(path)) skip(path, why);
  if (part.isUnfilledInCheckout) for (const path of paths) skip(path, "the checkout has not filled its submodule");
  if (paths.length === 0 || part.isUnfilledInCheckout) return { files: [], uncommitted: [] };

  await using versions = await Versions.open(job, part);
  const inWork = await versions.inWorktree(paths);
  const inCheckout = await versions.inCheckout([...unequal].filter((path) => !skipped.has(path)));
  const entriesAt = (path: RawPath) => [fileEntry(baseFiles.get(path)), inWork.get(path), inCheckout.get(path)];
  await versions.preload(paths.flatMap(entriesAt));
  const historyOf = (head: string | undefined, start: number, end?: number) => {
    let history: ReturnType<Versions["history"]> | undefined;
    return async (path: RawPath) => {
      history ??= versions.history(paths, head ? [head] : []);
      const entries = (await history).get(path)?.slice(start, end) ?? [];
      await versions.preload(entries);
      return Promise.all(entries.map((entry) => versions.read(entry)));
    };
  };
  const workHistory = historyOf(part.head, 0, MAX_VERSIONS);
  const checkoutHistory = historyOf(part.checkoutHead, -MAX_VERSIONS);

  const conflicts: RawPath[] = [];
  for (const path of paths) {
    signal?.throwIfAborted();
    const [base, work, checkout] = await Promise.all(entriesAt(path).map((entry) => versions.read(entry)));
    if (!isSameVersion(base, work)) await record.add(prefix + path, base, work);
    if (!unequal.has(path)) continue;
    const outcome = await reconcile(job, {
      ...{ base, work, checkout, applied: await contentsOf(job, applied.get(prefix + path) ?? []) },
      sequel: (await contentsOf(job, planning.sequels.get(prefix + path) ?? []))[0],
      workHistory: () => workHistory(path),
      checkoutHistory: () => checkoutHistory(path),
    });
    if (outcome === "conflict") conflicts.push(path);
    else if (outcome.isOverridden) skip(path, OVERRIDDEN);
    if (outcome === "conflict" || isSameVersion(outcome.version, checkout)) continue;
    if (!outcome.version && (await part.checkout.at(path)) === "absent") {
      skip(path, "it is deleted, but lies outside the checkout's sparse set");
    } else await planWrite(planning, part, versions, path, { work, checkout, merged: outcome.version });
  }
  const committed = await readTree(part.git, conflicts.length > 0 ? part.checkoutHead : undefined);
  const uncommitted = conflicts.filter((path) => !isSameEntry(committed.get(path), inCheckout.get(path)));
  const named = (path: RawPath) => textOf(prefix + path);
  return { files: conflicts.map(named), uncommitted: uncommitted.map(named) };
}

async function contentsOf(job: GitJob, edits: Edit[]): Promise<VersionChange[]> {
  const ids = edits.flatMap(({ before, after }) => [before, after]).flatMap((entry) => (entry ? [entry.id] : []));
  const bytesOf = await readAll(job, ids);
  const contentOf = (entry: TreeEntry | undefined) => entry && { mode: entry.mode, bytes: bytesOf(entry.id) };
  return edits.map(({ before, after }) => ({ before: contentOf(before), after: contentOf(after) }));
}

/** Turns a merged version back into bytes for the disk. */
async function planWrite(
  { writes }: Planning,
  part: WorktreePart,
  versions: Versions,
  path: RawPath,
  { work, checkout, merged }: Record<"work" | "checkout" | "merged", OptionalContent>,
): Promise<void> {
  const [source, current] = await Promise.all([fileAt(part.work, path), fileAt(part.checkout, path)]);
  // The merge used the file as the cached view first saw it, so the file must not have changed since.
  const isStale =
    stampOf(await part.checkout.at(path)) !== stampOf(await new FolderView(part.checkout.folder).at(path));
  if (source === "other" || current === "other" || isStale) {
    const name = textOf(part.prefix + path);
    throw new Failure("conflict", `Nothing was changed, since ${name} is being written. Try again.`);
  }
  const before = current && { ...current, bytes: current.content };
  if (merged === undefined) return writes.add(part.prefix + path, before, undefined);
  if (merged.mode === LINK_MODE) return writes.add(part.prefix + path, before, merged);

  const isWorkVersion = source && work?.bytes.equals(merged.bytes);
  const natural = isWorkVersion ? source.content : await versions.checkedOut(path, merged.bytes);
  const bytes = before && checkout ? withLineEndsOf(before.bytes, checkout, natural, merged) : natural;
  const template = [current, source].find((file) => file && file.mode !== LINK_MODE)?.permissions ?? 0o644;
  const isExecutable = merged.mode === EXECUTABLE_MODE;
  const flipped = isExecutable ? template | ((template & 0o444) >> 2) : template & ~0o111;
  const permissions = isExecutable === Boolean(template & constants.S_IXUSR) ? template : flipped;
  await writes.add(part.prefix + path, before, { mode: merged.mode, bytes, permissions });
  for (const parent of parentsOf(path)) {
    const stats = await part.work.at(parent);
    if (typeof stats === "object") writes.addFolder(part.prefix + parent, stats.mode & 0o777);
  }
}

/** Gives the merged file the line endings that the checkout's file has on disk, which git may have converted. */
function withLineEndsOf(onDisk: Buffer, checkout: FileContent, natural: Buffer, merged: FileContent): Buffer {
  if (merged.bytes.includes(0) || !withLf(natural).equals(merged.bytes)) return natural;
  if (onDisk.equals(checkout.bytes)) return merged.bytes;
  return withLf(onDisk).equals(checkout.bytes) ? withCrlf(merged.bytes) : natural;
}

/** Throws during a rebase, or if files have conflict markers, since the files are then not the agent's result. */
async function requireSettled(part: WorktreePart): Promise<void> {
  const refuse = (what: string) =>
    new Failure("conflict", `Nothing was changed, since ${what}. Ask the agent to finish that, and apply again.`);
  if (part.own && isRebasing(part.own)) throw refuse(`a rebase is under way in ${part.work.folder}`);
  for (const path of part.unmerged) {
    const file = await fileAt(part.work, path);
    if (typeof file === "object" && /^<{7} /m.test(file.content.toString("latin1"))) {
      throw refuse(`a merge has left conflict markers in the worktree's ${textOf(part.prefix + path)}`);
    }
  }
}

/** Lists what an apply never copies: ignored files, and changes to a nested repository itself. */
async function leftBehind(job: GitJob, part: WorktreePart): Promise<[RawPath, string][]> {
  const ignored = await notInCheckout(part, part.ignored, job.signal);
  const found = ignored.map((path): [RawPath, string] => [path, "git ignores it"]);
  if (part.prefix && part.head !== part.base) {
    found.push([".git", "it has new commits, whose changes arrive as uncommitted files"]);
  }
  for (const [path, { mode }] of part.baseFiles) {
    if (mode === GITLINK_MODE && !part.index.has(path)) found.push([path, "it is a submodule that has been removed"]);
  }
  return found;
}

async function inheritedCommits({ git, base, head }: WorktreePart, worktree: Worktree): Promise<number> {
  const start = base !== worktree.base && head && (await git.ask(["merge-base", head, worktree.base]));
  return start && base ? Number(await git.text(["rev-list", "--count", start, `^${base}`, "--"])) : 0;
}
