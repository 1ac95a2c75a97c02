// A model that quotes lines with the wrong indentation writes its new lines with the same mistake. In Python or YAML
// they would then belong to another block, so they are indented to fit, or the change is refused.
import type { HunkLine } from "../patch/format.ts";

const indentOf = (line: string) => line.slice(0, line.length - line.trimStart().length);
const isBlank = (line: string) => line.trim() === "";

/** A hunk's lines, with the added ones indented to fit the lines that it matched. Nothing if that is not certain. */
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
  // Context that lacks one space may only lack its sign, and then says nothing about the added lines.
  const pairs = all.filter(({ sign, quoted, real }) => sign !== " " || real !== ` ${quoted}`);
  const known = new Set(pairs.filter(({ quoted }) => quoted === added).map(({ real }) => real));
  if (known.size > 0) return known.size === 1 ? [...known][0] : undefined;

  // A depth that no quoted line has can be placed only if all of them are shifted alike, by the same character.
  const characters = new Set([added, ...pairs.map(({ quoted, real }) => quoted + real)].join(""));
  const shifts = new Set(pairs.map(({ quoted, real }) => real.length - quoted.length));
  const [[character = " "], [shift = 0]] = [characters, shifts];
  const isUniform = characters.size === 1 && shifts.size === 1 && added.length + shift >= 0;
  return isUniform ? character.repeat(added.length + shift) : undefined;
}

/** Whether an edit matches inside a line's indentation, in such a way that the lines after that one would not fit. */
export function missesIndentation(text: string, at: number, wanted: string, replacement: string): boolean {
  let start = at;
  while (text[start - 1] === " " || text[start - 1] === "\t") start--;
  const missed = text.slice(start, at);
  const [first = "", ...rest] = wanted.split("\n");
  if (missed === "" || isBlank(first) || (start > 0 && text[start - 1] !== "\n")) return false;
  // What was not quoted of the indentation would be put in front of the next line.
  if (replacement === "" && wanted.endsWith("\n")) return true;
  // A later line has matched with all of its indentation, so the model knows what that is.
  if (!rest.every(isBlank)) return false;
  const added = replacement
    .split("\n")
    .slice(1)
    .filter((line) => !isBlank(line));
  return added.some((line) => indentOf(first) !== "" || !line.startsWith(missed));
}
