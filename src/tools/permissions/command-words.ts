// Compares the words of a command with those of a pattern.
import { WILDCARD } from "../../config/permissions/syntax.ts";

/** Their options are words after one dash, such as `-delete`, and never several letters in one. */
const ONE_DASH_PROGRAMS = new Set(["find", "go", "java", "terraform", "openssl", "ffmpeg", "xcodebuild"]);
const SHORT_FLAGS = /^-[A-Za-z\d]+$/;

/** A wildcard stands for any text, and one that is the last word also for no more words. */
export function matches(pattern: string, text: string): boolean {
  if (pattern.endsWith(` ${WILDCARD}`) && matches(pattern.slice(0, -2), text)) return true;
  const [first = "", ...middle] = pattern.split(WILDCARD);
  const last = middle.pop();
  if (last === undefined) return text === first;
  let at = text.startsWith(first) ? first.length : -1;
  for (const piece of middle) {
    const found = at < 0 ? -1 : text.indexOf(piece, at);
    at = found < 0 ? -1 : found + piece.length;
  }
  return at >= 0 && at <= text.length - last.length && text.endsWith(last);
}

/**
 * For a deny rule. The words before the pattern's first flag or wildcard name a subcommand, and must come first. The
 * others count wherever they stand.
 */
export function hasArguments(program: string, wanted: string[], args: string[]): boolean {
  const count = wanted.findIndex((word) => isFlag(word) || word === WILDCARD);
  const [subcommand, rest] = count === -1 ? [wanted, []] : [wanted.slice(0, count), wanted.slice(count)];
  if (!beginsWith(subcommand, args)) return false;
  const given = new Set([...args, ...args.flatMap((word) => partsOf(program, word))]);
  const isGiven = (word: string) =>
    word.includes(WILDCARD) ? given.values().some((other) => matches(word, other)) : given.has(word);
  return rest.every((word) => {
    const parts = partsOf(program, word.replace(/(?<=^-\w+)\0$/, ""));
    return word === WILDCARD || isGiven(word) || (parts.length > 0 && parts.every(isGiven));
  });
}

/** Flags are passed over, and so is a word after a flag, which may be its value. */
function beginsWith(subcommand: string[], args: string[]): boolean {
  // Each number is how many of the subcommand's words one reading of the arguments has found.
  let found = new Set([0]);
  for (const [index, word] of args.entries()) {
    if (found.size === 0 || found.has(subcommand.length)) break;
    const next = [...found].filter((count) => matches(subcommand[count] ?? "", word)).map((count) => count + 1);
    found = new Set(isFlag(word) || isFlag(args[index - 1] ?? "") ? [...found, ...next] : next);
  }
  return found.has(subcommand.length);
}

/** What else a flag can be written as: `-rf` as `-r` and `-f`, and `--mode=x` as `--mode` and `x`. */
function partsOf(program: string, word: string): string[] {
  if (!isFlag(word)) return [];
  const equals = word.indexOf("=");
  if (equals > 0) return [word.slice(0, equals), word.slice(equals + 1)];
  if (word.startsWith("--") || ONE_DASH_PROGRAMS.has(program)) return [];
  return SHORT_FLAGS.test(word) ? [...word.slice(1)].map((letter) => `-${letter}`) : [word.slice(0, 2), word.slice(2)];
}

function isFlag(word: string): boolean {
  return word.length > 1 && word.startsWith("-");
}
