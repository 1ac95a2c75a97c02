import * as z from "zod";
import { argumentsOf } from "../arguments.ts";
import { MAX_LISTED_FILES } from "../limits.ts";
import { readAccess } from "../paths.ts";
import type { Tool } from "../tool.ts";
import { planSearch } from "./search.ts";

const schema = argumentsOf({
  pattern: z
    .string()
    .min(1)
    .describe("Such as src/**/*.{ts,tsx}. One with no slash, such as *.md, matches at any depth"),
  path: z.string().optional().describe("The folder to search (default: the working folder)"),
});

export const glob: Tool<z.infer<typeof schema>> = {
  name: "glob",
  description:
    `Find files by name. Lists up to ${MAX_LISTED_FILES} paths, sorted. ` +
    "Includes dotfiles, and skips .git and what .gitignore names.",
  kind: "search",
  recovery: "replay",
  schema,
  title: ({ pattern, path }) => (path ? `${pattern} in ${path}` : pattern),
  access: readAccess,

  plan: ({ pattern, path }, context) =>
    planSearch(context, {
      path,
      flags: ["--files"],
      glob: pattern,
      separator: "\0",
      parse: (file) => ({ file, detail: "" }),
      limit: MAX_LISTED_FILES,
      whenEmpty: "No files match",
    }),
};
