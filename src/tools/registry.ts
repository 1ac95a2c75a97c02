import { edit } from "./files/edit.ts";
import { read } from "./files/read.ts";
import { write } from "./files/write.ts";
import { applyPatch } from "./patch/apply-patch.ts";
import { question } from "./question.ts";
import { glob } from "./search/glob.ts";
import { grep } from "./search/grep.ts";
import { shell } from "./shell/shell.ts";
import { skill } from "./skill.ts";
import { subagent } from "./subagent.ts";
import { todowrite } from "./todowrite.ts";
import type { Tool, ToolEnvironment } from "./tool.ts";
import { webfetch } from "./web/webfetch.ts";
import { websearch } from "./web/websearch.ts";

/** The built-in tools. Their order is part of every request, so changing it invalidates providers' prompt caches. */
export const TOOLS: ReadonlyMap<string, Tool> = new Map(
  [read, write, edit, shell, glob, grep, applyPatch, todowrite, webfetch, websearch, skill, subagent, question].map(
    (tool) => [tool.name, tool],
  ),
);

/** Returns the tools that are available in this environment, with the descriptions that the model sees. */
export async function builtInTools(context: ToolEnvironment): Promise<Tool[]> {
  const available = [...TOOLS.values()].map(async (tool) => {
    if (tool.describeIfAvailable === undefined) return [tool];
    const more = await tool.describeIfAvailable(context);
    return more === undefined ? [] : [{ ...tool, description: `${tool.description} ${more}`.trimEnd() }];
  });
  return (await Promise.all(available)).flat();
}
