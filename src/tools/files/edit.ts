import * as z from "zod";
import { decodeText } from "../../base/text.ts";
import { argumentsOf, filePath } from "../arguments.ts";
import { computeEdit, openForChange, planChanges, tooLarge } from "../changes/change.ts";
import { overlap } from "../changes/overlap.ts";
import { applySplices, type Splice } from "../changes/saving.ts";
import { MAX_EDITED_FILE_BYTES, MAX_REPLACEMENTS } from "../limits.ts";
import { editAccess } from "../paths.ts";
import type { Tool } from "../tool.ts";
import { missesIndentation } from "./indentation.ts";
import { countBreaks, lineBreakOf, localEndings, originalIndexes, withLf } from "./lines.ts";
import { describeNearest } from "./nearest.ts";

const MAX_COUNTED_MATCHES = 1000;
const MAX_NAMED_LINES = 20;

const schema = argumentsOf({
  path: filePath,
  oldText: z.string().describe("The exact text to replace, with its indentation and without read's line numbers"),
  newText: z.string().describe("The text to put in its place; empty to delete it"),
  all: z.boolean().optional().describe("Replace every occurrence"),
});

export const edit: Tool<z.infer<typeof schema>> = {
  name: "edit",
  description:
    "Replace exact text in a file. oldText must occur once, unless all is set: include just enough of the lines " +
    "around it to make it unique. The file's encoding and line endings are kept.",
  kind: "edit",
  recovery: "reconcile",
  schema,
  title: ({ path }) => path,
  access: editAccess,

  async plan({ path, oldText, newText, all = false }, context) {
    const subject = await openForChange(path, context);
    const { name, old } = subject;
    if (old === undefined)
      throw new Error(`${name} does not exist. Check the path with glob, or create it with write.`);
    if (old.text === undefined) throw new Error(`${name} is a binary file, and edit changes only text.`);

    const input = { name, bytes: old.bytes, oldText, newText, all };
    const { bytes, summary } = await computeEdit(REPLACE_TEXT, input, context);
    return planChanges([{ subject, bytes, source: subject }], summary, context);
  },
};

export const REPLACE_TEXT = { name: "replace text", run: replaceText };

interface Replacement {
  name: string;
  bytes: Buffer;
  oldText: string;
  newText: string;
  all: boolean;
}

function replaceText({ name, bytes, oldText, newText, all }: Replacement): { bytes: Buffer; summary: string } {
  const whole = decodeText(bytes);
  const ending = lineBreakOf(whole) === "\r" ? /\r\n?/g : /\r\n/g;
  const wanted = oldText.toWellFormed().replace(ending, "\n");
  const replacement = newText.toWellFormed().replace(ending, "\n");
  if (wanted === "") throw new Error("oldText is empty. Quote the text next to the change, or use write.");
  if (wanted === replacement) throw new Error("oldText and newText are the same, so there is nothing to change.");

  const text = withLf(whole);
  const matches = findMatches(name, text, wanted, all);
  const misindented = matches.filter((at) => missesIndentation(text, at, wanted, replacement));
  if (misindented.length > 0) {
    throw new Error(
      `oldText has less indentation than ${nameLines(text, misindented)} of ${name}, so the lines after it might not ` +
        "fit. Quote the line with all of its indentation, and indent newText to match.",
    );
  }
  if (text.length + matches.length * (replacement.length - wanted.length) > MAX_EDITED_FILE_BYTES) {
    throw tooLarge(name);
  }
  const edited = applySplices(name, bytes, splicesOf(whole, matches, wanted, replacement));
  const count = matches.length === 1 ? "" : ` in ${matches.length} places`;
  const summary = `Edited ${name}${count}, at ${nameLines(text, matches)}.`;
  return { bytes: edited, summary };
}

function findMatches(name: string, text: string, wanted: string, all: boolean): number[] {
  // Matches that overlap cannot all be replaced, but they do make a single replacement ambiguous.
  const [step, limit] = all ? [wanted.length, MAX_REPLACEMENTS] : [1, MAX_COUNTED_MATCHES];
  const matches: number[] = [];
  for (let at = text.indexOf(wanted); at >= 0 && matches.length <= limit; at = text.indexOf(wanted, at + step)) {
    matches.push(at);
  }
  if (matches.length === 0) throw new Error(`oldText was not found in ${name}. ${describeNearest(text, wanted)}`);
  if (all && matches.length > limit) {
    throw new Error(`oldText occurs in ${name} more than ${limit} times, the limit for one edit. Use shell instead.`);
  }
  if (!all && matches.length > 1) {
    const count = matches.length > limit ? `more than ${limit}` : matches.length;
    throw new Error(
      `oldText occurs ${count} times in ${name}, at ${nameLines(text, matches)}. ` +
        "Include more of the lines around it to pick one, or set all to true.",
    );
  }
  return matches;
}

function nameLines(text: string, matches: number[]): string {
  const lines = new Set<number>();
  let line = 1;
  for (const [index, at] of matches.slice(0, MAX_NAMED_LINES).entries()) {
    line += countBreaks(text, matches[index - 1] ?? 0, at);
    lines.add(line);
  }
  const more = matches.length > MAX_NAMED_LINES ? " and later" : "";
  return `${lines.size === 1 ? "line" : "lines"} ${[...lines].join(", ")}${more}`;
}

function splicesOf(text: string, matches: number[], wanted: string, replacement: string): Splice[] {
  // Text that was quoted only to make the match unique is not rewritten, so it keeps its bytes.
  const { prefix, suffix } = overlap(wanted, replacement);
  const inserted = replacement.slice(prefix, replacement.length - suffix);
  const indexOf = originalIndexes(text);
  const endingAt = localEndings(text);
  return matches.map((match) => {
    const start = indexOf(match + prefix);
    const end = indexOf(match + wanted.length - suffix);
    const endings = text.slice(start, end).match(/\r?\n/g) ?? [];
    let line = 0;
    return { start, end, text: inserted.replaceAll("\n", () => endings[line++] ?? endingAt(start)) };
  });
}
