// Parses the patch format of Codex, and tolerates the mistakes that models make in it. It is not a unified diff.
import { MAX_PATCH_LINES } from "../limits.ts";
import { abridge } from "../output/excerpt.ts";

export interface HunkLine {
  sign: " " | "-" | "+";
  text: string;
}

export interface Hunk {
  /** The hunk begins at this line of the patch, counting from 1. */
  line: number;
  /** Holds the text after each `@@`. Each names a line of the file that comes before the hunk. */
  headers: string[];
  lines: HunkLine[];
  atEnd: boolean;
}

export type Section =
  | { type: "add"; path: string; content: string }
  | { type: "delete"; path: string }
  | { type: "update"; path: string; moveTo?: string; hunks: Hunk[] };

interface PatchLine {
  number: number;
  text: string;
}

const BEGIN = "*** Begin Patch";
const END = "*** End Patch";
const END_OF_FILE = "*** End of File";
const HEADING = /^\*\*\* (Add|Delete|Update) File:(.*)/s;
const MOVE = "*** Move to:";
/** Matches the start of a here-document or a code fence around the patch. */
const OPENER = /^((apply_?patch ?)?<<-? ?['"]?\w+['"]?|```\w*)$/;
const CLOSER = /^(\w+|```)$/;
const LINE_NUMBERS = /^-\d+(,\d+)? \+\d+(,\d+)?( @@|$)/;
const MAX_QUOTED_BYTES = 200;

export function parsePatch(patch: string): Section[] {
  const groups: { heading: PatchLine; kind: string; path: string; body: PatchLine[] }[] = [];
  for (const line of insideMarkers(patch)) {
    const open = groups.at(-1);
    // In an Update section, a line that begins with a space is context, even if it looks like a heading.
    const [, kind, path = ""] = HEADING.exec(open?.kind === "Update" ? line.text : line.text.trim()) ?? [];
    if (kind) groups.push({ heading: line, kind, path: path.trim(), body: [] });
    else if (open) open.body.push(line);
    else if (!isBlank(line)) throw mistake(line, 'expected "*** Add File:", "*** Update File:" or "*** Delete File:"');
  }
  if (groups.length === 0) throw new Error("The patch names no file.");
  return groups.map(({ heading, kind, path, body }) => {
    if (path === "") throw mistake(heading, "the path is missing");
    if (kind === "Update") return updateOf(heading, path, body);
    if (kind === "Add") return { type: "add", path, content: contentOf(body) };
    const stray = body.find((line) => !isBlank(line));
    if (stray) throw mistake(stray, 'no lines follow "*** Delete File:"');
    return { type: "delete", path };
  });
}

function insideMarkers(patch: string): PatchLine[] {
  const texts = patch.toWellFormed().split(/\r?\n/, MAX_PATCH_LINES + 1);
  if (texts.length > MAX_PATCH_LINES)
    throw new Error(`The patch is over the limit of ${MAX_PATCH_LINES} lines. Use several patches, or write.`);
  const lines = texts.map((text, index) => ({ number: index + 1, text }));
  const written = lines.filter((line) => !isBlank(line));
  const isWrapped = OPENER.test(written[0]?.text.trim() ?? "");
  const first = written[isWrapped ? 1 : 0];
  const last = written.at(isWrapped && CLOSER.test(written.at(-1)?.text.trim() ?? "") ? -2 : -1);
  if (first?.text.trim() !== BEGIN) throw new Error(`The first line of a patch must be "${BEGIN}".`);
  // Without this marker, a patch that was cut short would look complete.
  if (last?.text.trim() !== END) throw new Error(`The last line of a patch must be "${END}".`);
  return lines.slice(first.number, last.number - 1);
}

function contentOf(body: PatchLine[]): string {
  const lines = body.slice(0, body.findLastIndex((line) => !isBlank(line) && line.text.trim() !== END_OF_FILE) + 1);
  const stray = lines.find(({ text }) => text !== "" && !text.startsWith("+"));
  if (stray) throw mistake(stray, 'each line of a new file must begin with "+"');
  return lines.map(({ text }) => `${text.slice(1)}\n`).join("");
}

function updateOf(heading: PatchLine, path: string, body: PatchLine[]): Section {
  const move = body.find(({ text }) => text !== "");
  const moveTo = move?.text.startsWith(MOVE) ? move.text.slice(MOVE.length).trim() : undefined;
  if (move && moveTo === "") throw mistake(move, "the path is missing");
  const hunks = hunksOf(moveTo === undefined ? body : body.filter((line) => line !== move));
  const changes = hunks.some(({ lines }) => lines.some(({ sign }) => sign !== " "));
  if (!changes && moveTo === undefined) throw mistake(heading, 'no line after it begins with "+" or "-"');
  return { type: "update", path, moveTo, hunks };
}

function hunksOf(body: PatchLine[]): Hunk[] {
  const hunks: Hunk[] = [];
  let open: Hunk | undefined;
  const begin = ({ number }: PatchLine): Hunk => {
    const hunk = { line: number, headers: [], lines: [], atEnd: false };
    hunks.push(hunk);
    return hunk;
  };
  for (const line of body) {
    const sign = line.text[0] ?? " ";
    if (line.text.startsWith("@@")) {
      if (open?.lines.length !== 0) open = begin(line);
      const header = line.text.replace(/^@@ ?/, "").trimEnd().replace(/ @@$/, "");
      if (header !== "" && !LINE_NUMBERS.test(header)) open.headers.push(header);
    } else if (line.text.trimEnd() === END_OF_FILE) {
      if (open) open.atEnd = true;
      open = undefined;
    } else if (sign === " " || sign === "-" || sign === "+") {
      if (open === undefined && line.text === "") continue;
      open ??= begin(line);
      open.lines.push({ sign, text: line.text.slice(1) });
    } else if (!line.text.startsWith("\\ No newline")) {
      throw mistake(line, 'each line of a hunk must begin with a space, "-" or "+"');
    }
  }
  return hunks.filter(({ lines }) => lines.length > 0);
}

function isBlank({ text }: PatchLine): boolean {
  return text.trim() === "";
}

function mistake({ number, text }: PatchLine, problem: string): Error {
  return new Error(`Line ${number} of the patch, ${JSON.stringify(abridge(text, MAX_QUOTED_BYTES))}: ${problem}.`);
}
