// A model that quotes lines with the wrong indentation writes its new lines with the same mistake. In Python or YAML
// they would then belong to another block, so they are indented to fit, or the change is refused.
import type { HunkLine } from "../patch/format.ts";

const indentOf = (line: string) => line.slice(0, line.length - line.trimStart().length);
const isBlank = (line: string) => line.trim() === "";

/** Indents a hunk's added lines to fit the lines that it matched. Returns undefined if it is unclear how. */
export function reindented(lines: HunkLine[], matched: string[]): HunkLine[] | undefined {
  const pairs = lines
    .filter(({ sign }) => sign !== "+")
    .flatMap(({ sign, text }, index) =>
      isBlank(text) ? [] : { sign, quoted: indentOf(text), real: indentOf(matched[index] ?? "") },
    );
  if (pairs.every(({ quoted, real }) => quoted === real)) return lines;
  const fitted: HunkLine[] = [];
  for (const line of lines) {
    const isAdded = line.sign === "+" && !isBlank(line.text);
    const indent = isAdded ? realIndent(indentOf(line.text), pairs) : indentOf(line.text);
    if (indent === undefined) return undefined;
    fitted.push({ sign: line.sign, text: indent + line.text.trimStart() });
  }
  return fitted;
}

function realIndent(added: string, all: { sign: string; quoted: string; real: string }[]): string | undefined {
  // Ignore a context line that lacks exactly one space. The model may only have left out the patch's leading " ".
  const pairs = all.filter(({ sign, quoted, real }) => sign !== " " || real !== ` ${quoted}`);
  const known = new Set(pairs.filter(({ quoted }) => quoted === added).map(({ real }) => real));
  if (known.size > 0) return known.size === 1 ? [...known][0] : undefined;

  // No quoted line has this indentation. It can still be derived if every quoted line is off by the same amount.
  const characters = new Set([added, ...pairs.map(({ quoted, real }) => quoted + real)].join(""));
  const shifts = new Set(pairs.map(({ quoted, real }) => real.length - quoted.length));
  const [[character = " "], [shift = 0]] = [characters, shifts];
  const isUniform = characters.size === 1 && shifts.size === 1 && added.length + shift >= 0;
  return isUniform ? character.repeat(added.length + shift) : undefined;
}

/** Tells whether an edit quotes only part of a line's indentation, and so would misindent the lines after it. */
export function missesIndentation(text: string, at: number, wanted: string, replacement: string): boolean {
  let start = at;
  while (text[start - 1] === " " || text[start - 1] === "\t") start--;
  const missed = text.slice(start, at);
  const [first = "", ...rest] = wanted.split("\n");
  if (missed === "" || isBlank(first) || (start > 0 && text[start - 1] !== "\n")) return false;
  // The indentation that was not quoted would end up in front of the next line.
  if (replacement === "" && wanted.endsWith("\n")) return true;
  // A later line matched with all of its indentation, so the model knows the real indentation.
  if (!rest.every(isBlank)) return false;
  const added = replacement.split("\n").slice(1);
  return added.some((line) => !isBlank(line) && (indentOf(first) !== "" || !line.startsWith(missed)));
}
