// Merges three versions of one file, and tests whether a version already includes another's changes.

import { diffArrays } from "diff";
import { LINK_MODE } from "../git/objects.ts";
import { mergeText } from "../merge/three-way.ts";
import type { GitJob } from "../store/store.ts";

/** A file as git would commit it. `mode` is a git mode, such as "100644". */
export interface FileContent {
  mode: string;
  bytes: Buffer;
}

/** `undefined` means that there is no file. */
export type OptionalContent = FileContent | undefined;

/** The diff takes time quadratic in this limit, and blocks the host's event loop while it runs. */
const MAX_EDIT_DISTANCE = 1000;

export function isSameVersion(a: OptionalContent, b: OptionalContent): boolean {
  return a && b ? a.mode === b.mode && a.bytes.equals(b.bytes) : a === b;
}

/** Merges into `ours` the change from `base` to `theirs`. With `--ours`, our lines win wherever the two conflict. */
export async function mergeFile(
  job: GitJob,
  [base, ours, theirs]: [OptionalContent, OptionalContent, OptionalContent],
  ...flags: "--ours"[]
): Promise<OptionalContent | "conflict"> {
  if (isSameVersion(ours, base)) return theirs;
  if (isSameVersion(theirs, base) || isSameVersion(ours, theirs)) return ours;
  if (!base || !ours || !theirs || [base, ours, theirs].some(({ mode }) => mode === LINK_MODE)) return "conflict";
  const mode = ours.mode === base.mode ? theirs.mode : ours.mode;
  if (ours.bytes.equals(base.bytes)) return { mode, bytes: theirs.bytes };
  if (theirs.bytes.equals(base.bytes) || theirs.bytes.equals(ours.bytes)) return { mode, bytes: ours.bytes };
  const bytes = await mergeText(job, [ours.bytes, base.bytes, theirs.bytes], ...flags);
  return bytes ? { mode, bytes } : "conflict";
}

/** Returns whether `holder` includes every change from `base` to `changed`. It may have other changes too. */
export async function hasChanges(
  job: GitJob,
  holder: OptionalContent,
  base: OptionalContent,
  changed: OptionalContent,
): Promise<boolean> {
  if (isSameVersion(holder, changed) || isSameVersion(base, changed)) return true;
  if (isSameVersion(holder, base)) return false;
  const merged = await mergeFile(job, [base, holder, changed]);
  if (merged !== "conflict") return isSameVersion(merged, holder);
  if (!holder || !changed || (holder.mode !== changed.mode && base?.mode !== changed.mode)) return false;
  const isText = (file: OptionalContent) => !file || (file.mode !== LINK_MODE && !file.bytes.includes(0));
  return [base, changed, holder].every(isText) && liesBetween(linesOf(base), linesOf(changed), linesOf(holder));
}

/**
 * Returns whether a shortest edit from `first` to `last` passes through `middle`, so that `last` includes its changes.
 * Git cannot tell this: it reports a conflict wherever two changes touch, as when the person adds a line below the
 * agent's.
 */
function liesBetween(first: string[], middle: string[], last: string[]): boolean {
  const toMiddle = editDistance(first, middle);
  // Require added lines. A pure deletion lies on the way to any rewrite of those lines, yet conflicts with it.
  const addsLines = toMiddle > first.length - middle.length;
  return addsLines && toMiddle + editDistance(middle, last) === editDistance(first, last);
}

/** Returns how many lines must be added or removed. Past `MAX_EDIT_DISTANCE` it returns NaN, which equals nothing. */
function editDistance(from: string[], to: string[]): number {
  // A line that only one side has can match nothing, so leaving it out shortens the search and changes no result.
  const shared = new Set(from).intersection(new Set(to));
  const sharedIn = (lines: string[]) => lines.filter((line) => shared.has(line));
  const runs = diffArrays(sharedIn(from), sharedIn(to), { maxEditLength: MAX_EDIT_DISTANCE });
  const kept = runs?.reduce((sum, { added, removed, count }) => (added || removed ? sum : sum + count), 0);
  return from.length + to.length - 2 * (kept ?? Number.NaN);
}

function linesOf(file: OptionalContent): string[] {
  return file?.bytes.toString("latin1").match(/[^\n]*\n|[^\n]+/g) ?? [];
}
