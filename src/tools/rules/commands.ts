// Holds a command line against patterns. What allows reads it strictly, and what denies reads it broadly.
import { basename } from "node:path";
import { markWildcards, WILDCARD } from "../../config/permissions.ts";
import { isAssignment, readCommandLine, type SimpleCommand, type Word } from "../../config/shell-syntax.ts";

/** How much text may be looked at in one command, counting what is read again inside its wrappers. */
const MAX_EXAMINED_CHARACTERS = 4_000_000;

const KEYWORDS = new Set(["!", "{", "if", "then", "elif", "else", "do", "while", "until"]);
/** These run a command that begins at one of their arguments. */
const WRAPPERS = new Set([
  ...["builtin", "command", "coproc", "exec", "function", "time", "env", "nice", "ionice", "nohup", "setsid", "stdbuf"],
  ...["timeout", "sudo", "doas", "xargs", "find", "parallel", "watch", "flock", "busybox", "strace", "npx", "bunx"],
]);
/** These read an argument, or their input, as a command line. */
const INTERPRETERS = new Set(["sh", "bash", "dash", "zsh", "ksh", "fish", "su", "eval", "trap", "watch", "flock"]);

/** Whether one pattern is the whole line, or each command of a plain line has a pattern. */
export function allowsCommand(patterns: string[], command: string): boolean {
  const marked = patterns.map(markWildcards);
  if (marked.some((pattern) => pattern === WILDCARD || pattern === command)) return true;
  const line = readCommandLine(command);
  if (!line?.isPlain || line.commands.length === 0) return false;
  const singles = marked.flatMap((pattern) => onlyCommandIn(pattern) ?? []);
  // With its quotes, since `rm '*'` is not `rm *`.
  const written = ({ words }: SimpleCommand) => words.map(({ raw }) => raw).join(" ");
  return line.commands.every((part) =>
    singles.some(
      (single) =>
        part.words.slice(0, programIndex(part.words)).every(({ raw }, index) => raw === single.words[index]?.raw) &&
        matches(written(single), written(part)),
    ),
  );
}

/** Says whether a pattern names the start of anything that the line runs. A line too involved to read meets them all. */
export function commandDenier(command: string): (pattern: string) => boolean {
  const runs = runsOf(command);
  return (pattern) => {
    const marked = markWildcards(pattern);
    const words = onlyCommandIn(marked)?.words.map(({ text }) => text);
    if (words === undefined) return matches(`${WILDCARD}${marked}${WILDCARD}`, command);
    const start = words.join(" ");
    return runs === undefined || runs.some((run) => matches(start, run) || matches(`${start} ${WILDCARD}`, run));
  };
}

function onlyCommandIn(pattern: string): SimpleCommand | undefined {
  const line = readCommandLine(pattern);
  return line?.isPlain && line.commands.length === 1 ? line.commands[0] : undefined;
}

function programIndex(words: Word[]): number {
  const index = words.findIndex((word) => !isAssignment(word) && !KEYWORDS.has(word.raw));
  return index === -1 ? words.length : index;
}

/** Every way in which the line may start a program, without quotes. */
function runsOf(command: string): string[] | undefined {
  const runs: string[] = [];
  const lines = new Set([command]);
  let left = MAX_EXAMINED_CHARACTERS;
  for (const text of lines) {
    left -= text.length;
    const line = left < 0 ? undefined : readCommandLine(text);
    if (line === undefined) return undefined;
    for (const { words, input } of line.commands) {
      for (const [program = "", ...args] of startsOf(words)) {
        const name = basename(program);
        for (const rest of pastOptions(args)) {
          const run = [name, ...rest].join(" ");
          left -= run.length + 1;
          if (left < 0) return undefined;
          runs.push(run, program + run.slice(name.length));
        }
        if (INTERPRETERS.has(name)) for (const inner of [...args, ...input]) lines.add(inner);
        if (name === "eval") lines.add(args.join(" "));
      }
    }
  }
  return runs;
}

function* startsOf(words: Word[]): Generator<string[]> {
  const texts = words.map(({ text }) => text);
  const first = programIndex(words);
  const last = WRAPPERS.has(basename(texts[first] ?? "")) ? texts.length - 1 : first;
  for (let start = 0; start <= last; start++) yield texts.slice(start);
}

/** So that `git -C sub push` counts as `git push`. A word that follows an option may be its value. */
function* pastOptions(args: string[]): Generator<string[]> {
  yield args;
  for (let count = 1; args[count - 1]?.startsWith("-") || args[count - 2]?.startsWith("-"); count++) {
    yield args.slice(count);
  }
}

/** A wildcard stands for any text, and one that is the last word also for no more words. */
function matches(pattern: string, text: string): boolean {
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
