// Matches a command line against the patterns of rules. Allow rules match strictly, and deny rules match broadly.
import { basename } from "node:path";
import { isAssignment, readCommandLine, type SimpleCommand, type Word } from "../../config/permissions/shell-syntax.ts";
import { markWildcards, WILDCARD } from "../../config/permissions/syntax.ts";
import { hasArguments, matches } from "./command-words.ts";

/** The most text examined for one command, including text that is parsed again inside `sh -c` and the like. */
const MAX_EXAMINED_CHARACTERS = 4_000_000;

const KEYWORDS = new Set(["!", "{", "if", "then", "elif", "else", "do", "while", "until"]);
/** These programs run another command, which begins at one of their arguments. */
const WRAPPERS = new Set([
  ...["builtin", "command", "coproc", "exec", "function", "time", "env", "nice", "ionice", "nohup", "setsid", "stdbuf"],
  ...["timeout", "sudo", "doas", "xargs", "find", "parallel", "watch", "flock", "busybox", "strace", "npx", "bunx"],
]);
/** These programs read an argument, or their input, as a command line. */
const INTERPRETERS = new Set(["sh", "bash", "dash", "zsh", "ksh", "fish", "su", "eval", "trap", "watch", "flock"]);

interface Invocations {
  lines: string[];
  words: string[][];
}

/** Returns true if a pattern equals the whole line, or if the line `isPlain` and each command matches a pattern. */
export function allowsCommand(patterns: string[], command: string): boolean {
  const marked = patterns.flatMap(variantsOf);
  if (marked.some((pattern) => pattern === WILDCARD || pattern === command)) return true;
  const line = readCommandLine(command);
  if (!line?.isPlain || line.commands.length === 0) return false;
  const singles = marked.flatMap((pattern) => onlyCommandIn(pattern) ?? []);
  // Quotes are kept for the comparison, since `rm '*'` is not `rm *`.
  const written = ({ words }: SimpleCommand) => words.map(({ raw }) => raw.normalize()).join(" ");
  return line.commands.every((part) =>
    singles.some(
      (single) =>
        part.words.slice(0, programIndex(part.words)).every(({ raw }, index) => raw === single.words[index]?.raw) &&
        matches(written(single), written(part)),
    ),
  );
}

/**
 * Returns a test of whether a deny pattern matches the start of any command in the line. If the line is too complex to
 * parse, every one-command pattern matches.
 */
export function commandDenier(command: string): (pattern: string) => boolean {
  const invocations = invocationsIn(command);
  const denies = (marked: string) => {
    const single = onlyCommandIn(marked);
    if (single === undefined) return matches(`${WILDCARD}${compact(marked)}${WILDCARD}`, compact(command));
    if (invocations === undefined) return true;
    const [wanted = "", ...wantedArgs] = textsOf(single.words);
    const start = [wanted, ...wantedArgs, WILDCARD].join(" ");
    return (
      invocations.lines.some((line) => matches(start, line)) ||
      invocations.words.some(
        ([program = "", ...args]) =>
          (matches(wanted, program) || matches(wanted, basename(program))) &&
          hasArguments(basename(program), wantedArgs, args),
      )
    );
  };
  return (pattern) => variantsOf(pattern).some(denies);
}

/** Returns both readings of a final `:*`. Claude Code writes `mkdir:*` for `mkdir *`, but `test:*` may be literal. */
function variantsOf(pattern: string): string[] {
  const marked = markWildcards(pattern);
  const prefix = marked.endsWith(`:${WILDCARD}`) ? marked.slice(0, -2).trimEnd() : "";
  return prefix ? [marked, `${prefix} ${WILDCARD}`] : [marked];
}

/** Removes the spaces that mean nothing to the shell. */
function compact(line: string): string {
  const spaced = line.replace(/[ \t]+/g, " ");
  return spaced.replace(/ ?([;&|<>()]) ?/g, "$1").normalize();
}

/** Unicode is normalized only after parsing, since normalizing can create or destroy an operator. */
function textsOf(words: Word[]): string[] {
  return words.map(({ text }) => text.normalize());
}

function onlyCommandIn(pattern: string): SimpleCommand | undefined {
  const line = readCommandLine(pattern);
  return line?.isPlain && line.commands.length === 1 ? line.commands[0] : undefined;
}

function programIndex(words: Word[]): number {
  const index = words.findIndex((word) => !isAssignment(word) && !KEYWORDS.has(word.raw));
  return index === -1 ? words.length : index;
}

/** Lists every command that the line may start, unquoted, both as text and as words. */
function invocationsIn(command: string): Invocations | undefined {
  const invocations: Invocations = { lines: [], words: [] };
  const lines = new Set([command]);
  let left = MAX_EXAMINED_CHARACTERS;
  for (const text of lines) {
    left -= text.length;
    const line = left < 0 ? undefined : readCommandLine(text);
    if (line === undefined) return undefined;
    for (const { words, input } of line.commands) {
      for (const [program = "", ...args] of startsOf(words)) {
        const name = basename(program);
        invocations.words.push([program, ...args]);
        for (const rest of skipOptions(args)) {
          const run = [name, ...rest].join(" ");
          left -= run.length + 1;
          if (left < 0) return undefined;
          invocations.lines.push(run, program + run.slice(name.length));
        }
        if (INTERPRETERS.has(name)) for (const inner of [...args, ...input]) lines.add(inner);
        if (name === "eval") lines.add(args.join(" "));
      }
    }
  }
  return invocations;
}

function* startsOf(words: Word[]): Generator<string[]> {
  const texts = textsOf(words);
  const first = programIndex(words);
  const last = WRAPPERS.has(basename(texts[first] ?? "")) ? texts.length - 1 : first;
  for (let start = 0; start <= last; start++) yield texts.slice(start);
}

/** Skips leading options, so that `git -C sub push` counts as `git push`. A word after an option may be its value. */
function* skipOptions(args: string[]): Generator<string[]> {
  yield args;
  for (let count = 1; args[count - 1]?.startsWith("-") || args[count - 2]?.startsWith("-"); count++) {
    yield args.slice(count);
  }
}
