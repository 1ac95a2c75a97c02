import { edit } from "./edit.ts";
import { glob } from "./glob.ts";
import { grep } from "./grep.ts";
import { read } from "./read.ts";
import { shell } from "./shell.ts";
import type { Tool } from "./tool.ts";
import { write } from "./write.ts";

/** The order is part of every request's prefix, and so of the provider's prompt cache. */
export const TOOLS: ReadonlyMap<string, Tool> = new Map(
  [read, write, edit, shell, glob, grep].map((tool) => [tool.name, tool]),
);
