// Compares the words of a command with those of a pattern.
import { WILDCARD } from "../../config/permissions/syntax.ts";

/** These programs have long options with one dash, such as `-delete`, and never bundle several letters. */
const ONE_DASH_PROGRAMS = new Set(["find", "go", "java", "terraform", "openssl", "ffmpeg", "xcodebuild"]);
const SHORT_FLAGS = /^-[A-Za-z\d]+$/;

/** Matches text to a pattern. A wildcard matches any text, and a final one is optional: `ls *` matches `ls`. */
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
 * Matches arguments for a deny rule. The words before the pattern's first flag or wildcard name a subcommand, and must
 * come first. The other words match in any position.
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

/** Tells whether `args` begin with the subcommand. It skips flags, and any word that could be a flag's value. */
function beginsWith(subcommand: string[], args: string[]): boolean {
  // The arguments can be read in several ways. Each number counts the subcommand's words that one reading has found.
  let found = new Set([0]);
  for (const [index, word] of args.entries()) {
    if (found.size === 0 || found.has(subcommand.length)) break;
    const next = [...found].filter((count) => matches(subcommand[count] ?? "", word)).map((count) => count + 1);
    found = new Set(isFlag(word) || isFlag(args[index - 1] ?? "") ? [...found, ...next] : next);
  }
  return found.has(subcommand.length);
}

/** Splits a flag into its equivalent forms: `-rf` into `-r` and `-f`, and `--mode=x` into `--mode` and `x`. */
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
