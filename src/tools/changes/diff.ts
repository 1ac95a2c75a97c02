import { isAbsolute } from "node:path";
import { formatPatch, OMIT_HEADERS, structuredPatch } from "diff";
import { type Offload, runHere } from "../../system/processes/offload.ts";
import { countBreaks, lineBreakOf, withLf } from "../files/lines.ts";
import { MAX_DIFF_BYTES } from "../limits.ts";
import { excerpt } from "../output/excerpt.ts";
import { overlap } from "./overlap.ts";

const CONTEXT_LINES = 3;
// These limits are counts, not times, because an approval includes its diff, which must be the same after a restart.
const MAX_COMPARED_LINES = 200_000;
/** Past these limits, a change is shown as one block that replaces another. */
const EFFORTS = {
  full: { changedLines: 2000, comparisons: 50_000_000 },
  quick: { changedLines: 800, comparisons: 5_000_000 },
};
const MAX_CHARACTERS_IN_HOST = 1_000_000;
/** `joinDiffs` gives each file at least this many bytes, which is enough for its header and a few lines. */
const MIN_SHARE_BYTES = 1000;

type Effort = typeof EFFORTS.full;

/**
 * `before` is undefined for a new file, and `after` is undefined for a deleted one. `to` is a moved file's new name.
 */
export type Comparison = [name: string, before: string | undefined, after: string | undefined, to?: string];

export function unifiedDiff(...comparison: Comparison): string {
  return diffWith(EFFORTS.full, comparison);
}

/** Returns a diff that takes little enough time for the host's main thread, whatever has changed. */
export function quickDiff(...comparison: Comparison): string {
  return diffWith(EFFORTS.quick, comparison);
}

function diffWith(effort: Effort, [name, before, after, to = name]: Comparison): string {
  const label = (prefix: string, path: string, text?: string) =>
    text === undefined ? "/dev/null" : isAbsolute(path) ? path : prefix + path;
  const header = `--- ${label("a/", name, before)}\n+++ ${label("b/", to, after)}\n`;
  return excerpt(header + hunks(comparable(before ?? ""), comparable(after ?? ""), effort), MAX_DIFF_BYTES);
}

export const DIFF_FILES = {
  name: "diff files",
  run: (comparisons: Comparison[]) => joinDiffs(comparisons.map((comparison) => unifiedDiff(...comparison))),
};

/**
 * Returns the joined diffs of some files. The work grows with the square of the changed lines, so much is offloaded.
 */
export function diffFiles(comparisons: Comparison[], offload: Offload, signal?: AbortSignal): Promise<string> {
  const characters = comparisons.reduce((sum, [, before = "", after = ""]) => sum + before.length + after.length, 0);
  const isLight =
    characters <= MAX_CHARACTERS_IN_HOST &&
    comparisons.reduce((sum, [, before, after]) => sum + comparedLines(before, after) ** 2, 0) <=
      EFFORTS.quick.changedLines ** 2;
  return (isLight ? runHere : offload)(DIFF_FILES, comparisons, signal);
}

/** Counts the lines that have to be compared. A file that is new, or deleted, needs no comparison. */
function comparedLines(before: string | undefined, after: string | undefined): number {
  if (!before || !after) return 0;
  const { start, kept } = unchangedEnds(before, after);
  return countBreaks(before, start, before.length - kept) + countBreaks(after, start, after.length - kept);
}

/** Joins the diffs of several files. Long ones are shortened, never dropped, so that the person sees every file. */
function joinDiffs(diffs: string[]): string {
  let bytesLeft = MAX_DIFF_BYTES;
  let share = bytesLeft;
  const sizes = diffs.map((diff) => Buffer.byteLength(diff)).sort((a, b) => a - b);
  for (const [index, size] of sizes.entries()) {
    share = Math.floor(bytesLeft / (diffs.length - index));
    if (size > share) break;
    bytesLeft -= size;
  }
  return diffs.map((diff) => excerpt(diff, Math.max(share, MIN_SHARE_BYTES))).join("");
}

function comparable(text: string): string {
  return lineBreakOf(text) === "\r" ? withLf(text) : text;
}

function hunks(before: string, after: string, effort: Effort): string {
  if (before === after) return "";
  const { start, kept } = unchangedEnds(before, after);
  const removed = before.slice(start, before.length - kept);
  const added = after.slice(start, after.length - kept);
  const skipped = countBreaks(before, 0, start);
  const lines = countLines(removed) + countLines(added);
  const options = { context: CONTEXT_LINES, maxEditLength: Math.min(effort.changedLines, effort.comparisons / lines) };
  const patch = lines <= MAX_COMPARED_LINES && structuredPatch("", "", removed, added, "", "", options);
  if (!patch) {
    const range = (text: string) => `${text === "" ? skipped : skipped + 1},${countLines(text)}`;
    return `@@ -${range(removed)} +${range(added)} @@\n${prefixLines("-", removed)}${prefixLines("+", added)}`;
  }
  for (const hunk of patch.hunks) {
    hunk.oldStart += skipped;
    hunk.newStart += skipped;
  }
  return formatPatch(patch, OMIT_HEADERS);
}

/** Measures the equal lines at both ends. The diff skips them, so a small edit of a large file costs little. */
function unchangedEnds(before: string, after: string): { start: number; kept: number } {
  const { prefix, suffix } = overlap(before, after);
  let start = prefix;
  let end = before.length - suffix;
  for (let line = 0; line <= CONTEXT_LINES; line++) {
    start = start > 0 ? before.lastIndexOf("\n", start - 1) : -1;
    end = before.indexOf("\n", end) + 1 || before.length;
  }
  return { start: start + 1, kept: before.length - end };
}

function countLines(text: string): number {
  return countBreaks(text) + (text === "" || text.endsWith("\n") ? 0 : 1);
}

function prefixLines(sign: string, text: string): string {
  if (text === "") return "";
  const lines = excerpt(text, MAX_DIFF_BYTES * 0.45).replace(/\n$/, "");
  const ending = text.endsWith("\n") ? "\n" : "\n\\ No newline at end of file\n";
  return sign + lines.replaceAll("\n", `\n${sign}`) + ending;
}
