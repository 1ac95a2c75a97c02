// Finds what the model probably meant when it quoted text that is not in the file, so that its next try can succeed.
import { abridge } from "../output/excerpt.ts";
import { numbered } from "./lines.ts";

const MAX_SEARCHED_CHARS = 4_000_000;
const MAX_SEARCHED_LINES = 200_000;
const MAX_SHOWN_LINES = 40;
const MAX_LINE_BYTES = 500;
/** A line is shown as a near match only if it has at least this fraction of the wanted line's trigrams. */
const MIN_SIMILARITY = 0.3;

export function describeNearest(text: string, wanted: string): string {
  if (/^\d+\t/.test(wanted) && text.includes(wanted.replace(/^\d+\t/gm, ""))) {
    return "Leave out the line numbers that read puts before each line.";
  }
  const lines = text.slice(0, MAX_SEARCHED_CHARS).split("\n", MAX_SEARCHED_LINES);
  const have = lines.map(withoutSpace);
  const want = wanted.replace(/\n$/, "").split("\n", MAX_SEARCHED_LINES).map(withoutSpace);
  const start = bySharedLines(have, want) ?? byLongestLine(have, want);
  if (start === undefined) return "Nothing like it was found either. Read the file to see what it holds now.";

  const differing = want.findIndex((line, index) => line !== have[start + index]);
  // A long quotation is shown from just before the first line that differs.
  const skipped = want.length > MAX_SHOWN_LINES ? Math.max(0, differing - 3) : 0;
  const first = Math.max(0, start + skipped);
  const shown = lines
    .slice(first, Math.min(start + want.length, first + MAX_SHOWN_LINES))
    .map((line, index) => numbered(first + index + 1, abridge(line, MAX_LINE_BYTES)));
  const hint = differing < 0 ? " differs only in whitespace" : " is";
  return `The nearest match${hint}:\n${shown.join("\n")}\nCopy the text exactly, without the line numbers.`;
}

function withoutSpace(line: string): string {
  return line.replace(/\s+/g, "");
}

/** Finds where `want` best fits in `have`. Each common line votes for a start, and longer lines get more votes. */
function bySharedLines(have: string[], want: string[]): number | undefined {
  const positions = new Map(want.map((line, index) => [line, index]));
  const votes = new Map<number, number>();
  // Closing brackets match everywhere, so a match needs over a quarter of the wanted text.
  let best = { start: Number.NaN, votes: want.join("").length / 4 };
  for (const [index, line] of have.entries()) {
    const position = positions.get(line);
    if (position === undefined) continue;
    const start = index - position;
    const total = (votes.get(start) ?? 0) + line.length;
    votes.set(start, total);
    if (total > best.votes) best = { start, votes: total };
  }
  return Number.isNaN(best.start) ? undefined : best.start;
}

function byLongestLine(have: string[], want: string[]): number | undefined {
  const longest = want.reduce((one, other) => (other.length > one.length ? other : one), "");
  const sought = trigrams(longest);
  let best: { index?: number; score: number } = { score: 0 };
  for (const [index, line] of have.entries()) {
    const found = trigrams(line);
    const shared = sought.intersection(found).size;
    // If two lines share equally many trigrams, the one with fewer other trigrams wins.
    const score = shared + shared / (found.size + 1);
    if (shared >= sought.size * MIN_SIMILARITY && score > best.score) best = { index, score };
  }
  return best.index === undefined ? undefined : best.index - want.indexOf(longest);
}

function trigrams(line: string): Set<string> {
  const lower = line.slice(0, MAX_LINE_BYTES).toLowerCase();
  const found = new Set<string>();
  for (let index = 0; index + 3 <= lower.length; index++) found.add(lower.slice(index, index + 3));
  return found;
}
