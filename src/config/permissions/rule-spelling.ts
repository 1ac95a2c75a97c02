// Checks the rules in the settings, since a misspelled deny rule would protect nothing. A rule is corrected if it has
// only one possible meaning, and rejected if it cannot match. Stored approvals are exact, so they are not checked here.
// No error message quotes a pattern, because it could contain an API key.
import { messageOf } from "../../base/failure.ts";
import { alternativesOf } from "./braces.ts";
import { readCommandLine } from "./shell-syntax.ts";

type Mistakes = [symptom: RegExp, problem: string][];

const INVISIBLE = /[\u00a0\u00ad\u200b\u2060\ufeff]/;
const BACKSLASH = "a backslash does not separate folders. Write / instead";

/** Mistakes in a command's pattern. Text inside plain quotes is not checked, since it may be anything. */
const COMMAND_MISTAKES: Mistakes = [
  [/[“”„‘’]/, `a shell does not take curly quotes as quotes. Write plain " or '`],
  [/(^|\s)-?[‐‑–—−]/, "an option cannot begin with a typographic dash. Write - or --"],
  [/^\^/, "a pattern is not a regular expression. Write the command's first words, with * for any text"],
  [/^[^\s=]*,/, "a rule names one command. Write a rule for each"],
];

/** Mistakes that are looked for in a path pattern exactly as it is written. */
const SPELLING_MISTAKES: Mistakes = [
  [/^[A-Za-z]:[\\/]/, "a path has no drive letter. Begin with /, ~/ or a name, and write / between folders"],
  [/^[a-z]+:\/\//i, "expected a path, not a URL. Begin with /, ~/ or a name"],
  [/^\^|^\.[*+]\\/, "a pattern is not a regular expression. Write * for any name and ** for any folders"],
  // JSON has already turned the \n of "docs\notes" into a line break.
  [/[\b\f\n\r\t]/, BACKSLASH],
  // Only patterns with no slash are checked, since rules copied from approvals use these escapes and always have one.
  [/^[^/]*\\[*\\][^/]*$/, `${BACKSLASH}, or [*] for a star`],
  [/^["'“”‘’]|["“”]$/, "a path takes no quotes. Write it bare, spaces included"],
];

/** Mistakes that are looked for after each escape, and each set such as `[a-z]`, is replaced by a plain letter. */
const SYNTAX_MISTAKES: Mistakes = [
  [/\\/, BACKSLASH],
  [/\[/, "a [ is not closed. Write a set such as [a-z], or \\\\[ for the character"],
  [/\{,*\}/, "the braces are empty. Write a list such as {a,b}, or \\\\{\\\\} for the characters"],
  [/\{\{[^{},]*\}\}/, "braces hold a list such as {a,b}. Write \\\\{ and \\\\} for the characters"],
  [/\{\w+\.\.\w+\}/, "braces hold no range. Write a list such as {1,2,3}, or a set such as [1-3]"],
  [/\$\{\w+\}/, "only $HOME and $PWD are expanded, at the start. Write the path itself"],
];

/** Mistakes that are looked for in each path that the braces expand to. */
const PATH_MISTAKES: Mistakes = [
  [/[{}]/, "a brace has no partner. Write a list such as {a,b}, or \\\\{ for the character"],
  [/^$/, "one choice in the braces is empty. Take out its comma"],
  [/^~[A-Za-z_][\w.-]*(\/|$)/, "~NAME is not expanded. Write ~/ for your own home, or the full path"],
  [
    /(^|\/)(\$[A-Z][A-Z\d_]+|%\w+%)(\/|$)/,
    "only $HOME and $PWD are expanded, at the start. Write the path itself, or \\\\$ for a dollar sign",
  ],
  [/^!/, "a pattern cannot be negated. Name the paths that the rule is for"],
  [/\||[!@+]\(.*\)/, "a pattern has no groups. Write a list such as {a,b}"],
  [/,\s*[.~/*]|(\.\w+|[*/]),/, "a rule takes one pattern. Write a rule for each, or \\\\, for a comma"],
  [/[*?].*\/\.\.(\/|$)/, "no path has .. after a wildcard. Write the folder that it leads to"],
  [/:\*$/, "only a command takes :* at its end. Write FOLDER/** or NAME*"],
];

/** Removes the spaces around a pattern, but keeps a last space that is escaped. */
function trimPattern(pattern: string): string {
  const start = pattern.trimStart();
  const inner = start.trimEnd();
  return inner.endsWith("\\") && start[inner.length] === " " ? `${inner} ` : inner;
}

export function respellCommand(pattern: string): string {
  // Remove quotes around the whole pattern. Keep them around a program's path, where they are shell syntax.
  return trimPattern(pattern).replace(/^(["'])([^\s"'/]+(?: [^"']*)?)\1$/, "$2");
}

export function respellPath(pattern: string): string {
  return trimPattern(pattern)
    .replace(/^"([^"]+)"$|^'([^']+)'$|^“(.+)”$|^‘(.+)’$/, "$1$2$3$4")
    .replace(/(?<!\\)\{[^{}]*\}/g, (list) => list.replace(/ *([{,}]) */g, "$1"))
    .replace(/(?<=^|[{,])\$(?:(HOME|PWD)|\{(HOME|PWD)\})(?=[/,}]|$)/g, (name) => (name.includes("HOME") ? "~" : "."))
    .replace(/(?<!:\/?)\/{2,}/g, "/");
}

export function respellHost(pattern: string): string {
  return pattern.trim().replace(/^domain: */, "");
}

export function problemWithCommand(pattern: string): string | undefined {
  const line = readCommandLine(pattern);
  if (line?.hasOpenQuote) return "a quote is not closed. Close it, or write a backslash before it";
  if (line?.isPlain && line.commands.length === 0) return "expected a command, such as git push";
  const unquoted = pattern.replace(/\\.|'[^']*'|"(?:[^"\\]|\\.)*"/gs, "x");
  return invisibleIn(unquoted, "a plain space") ?? firstOf(COMMAND_MISTAKES, unquoted);
}

export function problemWithPath(pattern: string): string | undefined {
  const unescaped = pattern.replace(/\\[\\*?[\]{}(),|$!~"' ]/g, "x");
  const plain = unescaped.replace(/\[[!^]?[^/][^\]/]*\]/g, "x");
  const problem =
    invisibleIn(pattern, "a plain space, or ? to match it") ??
    firstOf(SPELLING_MISTAKES, pattern) ??
    problemWithSets(unescaped) ??
    firstOf(SYNTAX_MISTAKES, plain);
  if (problem) return problem;
  try {
    const problems = alternativesOf(plain).map((path) => firstOf(PATH_MISTAKES, path));
    return problems.find(Boolean);
  } catch (error) {
    return messageOf(error).replace(/^T(.*)\.$/, "t$1");
  }
}

function problemWithSets(pattern: string): string | undefined {
  if (/\[\[:\w+:\]/.test(pattern)) return "a set has no named classes. Write ranges such as [a-z0-9]";
  // Skip a set that is a whole path segment, since it also matches literally, as in app/[user-id]/page.tsx.
  const sets = pattern.split("/").flatMap((name) => (/^\[.*\]$/.test(name) ? [] : (name.match(/\[[^\]]*\]/g) ?? [])));
  const isBackwards = (set: string) =>
    [...set.slice(1, -1).matchAll(/(.)-(.)/gsu)].some(([, low = "", high = ""]) => low > high);
  if (!sets.some(isBackwards)) return undefined;
  return "a range runs backwards. Write it as in [a-z], or \\\\[ for the character";
}

function invisibleIn(pattern: string, fix: string): string | undefined {
  const code = INVISIBLE.exec(pattern)?.[0].charCodeAt(0).toString(16).toUpperCase().padStart(4, "0");
  return code && `it holds the invisible character U+${code}. Delete it, or write ${fix}`;
}

function firstOf(mistakes: Mistakes, text: string): string | undefined {
  return mistakes.find(([symptom]) => symptom.test(text))?.[1];
}
