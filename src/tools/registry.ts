import { applyPatch } from "./apply-patch.ts";
import { edit } from "./edit.ts";
import { glob } from "./glob.ts";
import { grep } from "./grep.ts";
import { question } from "./question.ts";
import { read } from "./read.ts";
import { shell } from "./shell.ts";
import { skill } from "./skill.ts";
import { subagent } from "./subagent.ts";
import { todowrite } from "./todowrite.ts";
import type { Tool, ToolPlace } from "./tool.ts";
import { webfetch } from "./webfetch.ts";
import { websearch } from "./websearch.ts";
import { write } from "./write.ts";

/** The order is part of every request's prefix, and so of the provider's prompt cache. */
export const TOOLS: ReadonlyMap<string, Tool> = new Map(
  [read, write, edit, shell, glob, grep, applyPatch, todowrite, webfetch, websearch, skill, subagent, question].map(
    (tool) => [tool.name, tool],
  ),
);

/** Those that can work in this place, as the model is to see them. */
export async function builtInTools(place: ToolPlace): Promise<Tool[]> {
  const offers = [...TOOLS.values()].map(async (tool) => {
    if (tool.offer === undefined) return [tool];
    const more = await tool.offer(place);
    return more === undefined ? [] : [{ ...tool, description: `${tool.description} ${more}`.trimEnd() }];
  });
  return (await Promise.all(offers)).flat();
}
