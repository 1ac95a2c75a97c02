// Applies hunks to one file. Only the lines that they add or remove are touched, so context keeps its bytes.

import { messageOf } from "../../base/failure.ts";
import { decodeText } from "../../base/text.ts";
import { overlap } from "../changes/overlap.ts";
import { applySplices, type Splice } from "../changes/saving.ts";
import { reindented } from "../files/indentation.ts";
import { lineBreakOf, localEndings, numbered, withLf } from "../files/lines.ts";
import { describeNearest } from "../files/nearest.ts";
import { abridge } from "../output/excerpt.ts";
import type { Hunk, HunkLine } from "./format.ts";
import { LineSearch, type Match } from "./line-search.ts";

const MAX_QUOTED_BYTES = 200;
const MAX_SHOWN_LINES = 20;
const LOOSE_NOTE =
  " Some lines matched only with other spacing or punctuation. New lines are indented to fit, so check the result.";

/** `added` replaces the lines from `start` up to `end`. */
interface Replacement {
  start: number;
  end: number;
  added: string[];
}

type LocatedHunk = Match & { lines: HunkLine[] };

export const APPLY_HUNKS = { name: "apply hunks", run: applyHunks };

function applyHunks({ name, bytes, hunks }: { name: string; bytes: Buffer; hunks: Hunk[] }): {
  bytes: Buffer;
  note: string;
} {
  const text = decodeText(bytes);
  const search = new LineSearch(text === "" ? [] : withLf(text).replace(/\n$/, "").split("\n"));
  const replacements: Replacement[] = [];
  const appended: string[] = [];
  let isExact = true;
  let next = 0;
  const replace = (start: number, removed: number, added: string[]) => {
    const last = replacements.at(-1);
    if (last?.end === start) {
      last.end += removed;
      last.added.push(...added);
    } else replacements.push({ start, end: start + removed, added });
  };

  for (const [index, hunk] of hunks.entries()) {
    let located: LocatedHunk;
    try {
      located = locateHunk(hunk, search, next);
    } catch (error) {
      throw new Error(`${name}: hunk ${index + 1} (patch line ${hunk.line}) does not apply. ${messageOf(error)}`);
    }
    isExact &&= located.isExact;
    // A hunk that only appends does not advance the position, so later hunks may still change lines above it.
    if (located.index === search.lines.length) {
      for (const line of located.lines) appended.push(line.text);
      continue;
    }
    next = located.index;
    for (const { sign, text: line } of located.lines) {
      if (sign === "+") replace(next, 0, [line]);
      else if (sign === "-") replace(next++, 1, []);
      else next++;
    }
  }
  for (const line of appended) replace(search.lines.length, 0, [line]);

  return { bytes: applySplices(name, bytes, splicesOf(text, replacements)), note: isExact ? "" : LOOSE_NOTE };
}

function locateHunk({ headers, lines, atEnd }: Hunk, search: LineSearch, next: number): LocatedHunk {
  const total = search.lines.length;
  const quoted = quotedIn(lines);
  let from = next;
  for (const header of headers) {
    const index = search.findHeader(header, from);
    // A header that matches only earlier in the file is accepted, since several hunks in one function may each name it.
    const isBehind = index === undefined && quoted.length > 0 && search.findHeader(header, 0) !== undefined;
    if (index !== undefined) from = index + 1;
    else if (!isBehind) throw new Error(`No line${after(from)} matches its header, ${quote(header)}.`);
  }

  for (let tried: HunkLine[] | undefined = lines; tried; tried = withoutLastBlank(tried)) {
    const wanted = quotedIn(tried);
    if (wanted.length === 0) return { index: headers.length > 0 && !atEnd ? from : total, isExact: true, lines: tried };
    const match = atEnd
      ? search.find(wanted, Math.max(next, total - wanted.length))
      : // The header's own line may be quoted again.
        (search.find(wanted, from) ?? (from > next ? search.find(wanted, from - 1) : undefined));
    if (match === undefined) continue;
    const fitted = reindented(tried, search.lines.slice(match.index, match.index + wanted.length));
    if (fitted) return { ...match, lines: fitted };
    const matched = search.lines.slice(match.index, match.index + Math.min(wanted.length, MAX_SHOWN_LINES));
    const shown = matched.map((line, index) => numbered(match.index + index + 1, abridge(line, MAX_QUOTED_BYTES)));
    throw new Error(
      `It is indented otherwise than the file, so its new lines might not fit. The file has:\n${shown.join("\n")}`,
    );
  }

  const elsewhere = search.find(quoted, 0);
  if (elsewhere === undefined) {
    const nearest = describeNearest(search.lines.join("\n"), quoted.join("\n"));
    throw new Error(`Its lines are not in the file. ${nearest}`);
  }
  const rule = atEnd ? "at the end of the file" : `after line ${from}: hunks and headers go in the file's order`;
  throw new Error(`Its lines are at line ${elsewhere.index + 1}, but must be ${rule}.`);
}

function quotedIn(lines: HunkLine[]): string[] {
  return lines.flatMap(({ sign, text }) => (sign === "+" ? [] : text));
}

/** Stops a hunk from quoting its last blank line, which may be only the file's end or a gap before the next hunk. */
function withoutLastBlank(lines: HunkLine[]): HunkLine[] | undefined {
  const index = lines.findLastIndex(({ sign }) => sign !== "+");
  if (lines[index]?.text !== "") return undefined;
  if (index < lines.length - 1) {
    return lines[index].sign === " " ? lines.with(index, { sign: "+", text: "" }) : lines.toSpliced(index, 1);
  }
  return lines.slice(0, lines.findLastIndex(({ sign, text }) => sign === "+" || text !== "") + 1);
}

/** Converts replaced lines to splices. A new line gets the line ending of the one it replaces, or of its neighbour. */
function splicesOf(text: string, replacements: Replacement[]): Splice[] {
  const lineBreak = lineBreakOf(text);
  const endingAt = localEndings(text);
  const isUnfinished = text !== "" && !text.endsWith(lineBreak);
  let [line, offset] = [0, 0];
  const startOf = (wanted: number) => {
    for (; line < wanted; line++) offset = text.indexOf(lineBreak, offset) + 1 || text.length;
    return offset;
  };
  return replacements.map((replacement) => {
    const [start, end] = [startOf(replacement.start), startOf(replacement.end)];
    const old = text.slice(start, end);
    const endings = old.match(/\r?\n/g) ?? [];
    const usual = endingAt(start);
    let added = replacement.added.map((words, index) => words + (endings[index] ?? usual)).join("");
    if (isUnfinished && end === text.length && added !== "") {
      const lastEnding = endings[replacement.added.length - 1] ?? usual;
      added = (start === end ? usual : "") + added.slice(0, -lastEnding.length);
    }
    const { prefix, suffix } = overlap(old, added);
    return { start: start + prefix, end: end - suffix, text: added.slice(prefix, added.length - suffix) };
  });
}

function after(from: number): string {
  return from > 0 ? ` after line ${from}` : "";
}

function quote(text: string): string {
  return JSON.stringify(abridge(text, MAX_QUOTED_BYTES));
}
