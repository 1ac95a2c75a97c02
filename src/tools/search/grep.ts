import * as z from "zod";
import { argumentsOf } from "../arguments.ts";
import { MAX_GREP_LINE_CHARS, MAX_GREP_MATCHES } from "../limits.ts";
import { readAccess } from "../paths.ts";
import type { Tool } from "../tool.ts";
import { planSearch } from "./search.ts";

const FLAGS = [
  "--line-number",
  "--with-filename",
  "--no-heading",
  "--color=never",
  "--crlf",
  // Falls back to PCRE2 for look-around and back-references.
  "--engine=auto",
  `--max-columns=${MAX_GREP_LINE_CHARS}`,
  "--max-columns-preview",
];

const schema = argumentsOf({
  pattern: z.string().min(1).describe("A regular expression for one line. Start it with (?i) to ignore case"),
  path: z.string().optional().describe("The file or folder to search (default: the working folder)"),
  include: z.string().optional().describe("Search only files that match this glob, such as *.{ts,tsx}"),
});

export const grep: Tool<z.infer<typeof schema>> = {
  name: "grep",
  description:
    `Search the content of files with ripgrep. Gives up to ${MAX_GREP_MATCHES} matches as path:line:text, sorted. ` +
    "Includes dotfiles, and skips .git, binary files and what .gitignore names.",
  kind: "search",
  recovery: "replay",
  schema,
  title: ({ pattern, path }) => (path ? `${pattern} in ${path}` : pattern),
  access: readAccess,

  async plan({ pattern, path, include }, context) {
    if (/[\n\0]/.test(pattern)) throw new Error("grep matches one line of text at a time. Search for a single line.");
    return planSearch(context, {
      path,
      flags: [...FLAGS, "--regexp", pattern],
      glob: include,
      separator: "\n",
      parse: matchParser(),
      limit: MAX_GREP_MATCHES,
      whenEmpty: "No matches",
    });
  },
};

function matchParser(): (record: string) => { file: string; detail: string } | undefined {
  // A line break in a file's name spreads one match over several records.
  let nameSoFar = "";
  return (record) => {
    const whole = record.startsWith("./") ? record : nameSoFar + record;
    const [file = "", match] = whole.split("\0", 2);
    nameSoFar = match === undefined ? `${whole}\n` : "";
    if (match !== undefined) return { file, detail: `:${match.replace(/\r$/, "")}` };
    const notice = file.lastIndexOf(": binary file matches");
    return notice < 0 ? undefined : { file: file.slice(0, notice), detail: ": binary file matches" };
  };
}
