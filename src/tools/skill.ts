import { basename, join } from "node:path";
import * as z from "zod";
import { decodeText, isBinary } from "../base/text.ts";
import { visibleIn } from "../config/markdown/folders.ts";
import { readMarkdown, splitFrontMatter } from "../config/markdown/markdown.ts";
import { findSkills, type Skill } from "../config/markdown/skills.ts";
import type { Files } from "../system/files/files.ts";
import type { ToolResult } from "../thread/events.ts";
import { argumentsOf } from "./arguments.ts";
import { versionOf } from "./changes/versions.ts";
import { read } from "./files/read.ts";
import { MAX_OUTPUT_BYTES, MAX_SKILL_BYTES, MAX_SKILL_LIST_BYTES } from "./limits.ts";
import { reportText } from "./output/capture.ts";
import { abridge, formatSize, linesWithin } from "./output/excerpt.ts";
import { isInside, locate } from "./paths.ts";
import type { Tool, ToolContext, ToolEnvironment } from "./tool.ts";

const MAX_DESCRIPTION_BYTES = 1024;
/** Descriptions are not shortened further once they reach this size, since they would say nothing. */
const MIN_DESCRIPTION_BYTES = 60;
const MAX_NAMED_FILES = 50;

const schema = argumentsOf({
  name: z.string().min(1).describe("A skill's name, or NAME/PATH for another file of that skill"),
});

export const skill: Tool<z.infer<typeof schema>> = {
  name: "skill",
  description: "Load a skill: instructions for one kind of task. When one fits the task, load it before you begin.",
  kind: "other",
  recovery: "replay",
  schema,
  title: ({ name }) => name,

  async describeIfAvailable(environment) {
    const skills = await skillsOf(environment);
    return skills.length === 0 ? undefined : `The skills:\n${listOf(skills, MAX_SKILL_LIST_BYTES)}`;
  },

  async access({ name }, context) {
    const { found, file } = await lookUp(name, context);
    if (file === undefined) return [];
    // The usual read rules apply to the project's files, and to a file that `..` or a link takes outside the skill.
    const isOwn = isInside(await locate(found.folder, context), file) && !isInside(context.cwd, file);
    return isOwn ? [] : [{ type: "read", path: file }];
  },

  async plan({ name }, context) {
    const { found, file } = await lookUp(name, context);
    return { run: () => (file === undefined ? load(found, context) : show(file, context)) };
  },
};

function skillsOf({ system, home, cwd, env }: ToolEnvironment): Promise<Skill[]> {
  return findSkills({ files: system.files, home: home.folder, cwd, env });
}

/** Lists the skills, with descriptions shortened to fit the limit. Skills that still do not fit are only counted. */
function listOf(skills: Skill[], limitBytes: number): string {
  const linesAt = (most: number) => skills.map(({ name, description }) => `- ${name}: ${abridge(description, most)}`);
  const fits = (lines: string[]) => Buffer.byteLength(lines.join("\n")) <= limitBytes;
  let most = MAX_DESCRIPTION_BYTES;
  while (most > MIN_DESCRIPTION_BYTES && !fits(linesAt(most))) most = Math.floor(most * 0.75);
  const shown = linesWithin(linesAt(most), limitBytes + 1);
  const more = skills.length - shown.length;
  return [...shown, ...(more > 0 ? [`There are ${more} more. The name "?" lists them.`] : [])].join("\n");
}

/** Finds the skill for `NAME` or `NAME/PATH`. For the second form, `file` is the real path of that file. */
async function lookUp(given: string, context: ToolContext): Promise<{ found: Skill; file?: string }> {
  const skills = await skillsOf(context);
  const [wanted = "", ...parts] = given.split("/").filter(Boolean);
  const found =
    skills.find(({ name }) => name === wanted) ??
    skills.find(({ name, folder }) => [name, basename(folder)].some((it) => it.toLowerCase() === wanted.toLowerCase()));
  if (!found) throw new Error(`There is no skill named "${wanted}". The skills:\n${listOf(skills, MAX_OUTPUT_BYTES)}`);
  return { found, file: parts.length > 0 ? await locate(join(found.folder, ...parts), context) : undefined };
}

async function load({ name, folder, file }: Skill, context: ToolContext): Promise<ToolResult> {
  const { files } = context.system;
  const [found, paths] = await Promise.all([readMarkdown(files, file, MAX_SKILL_BYTES), filesIn(files, folder)]);
  if (!found?.isWhole) throw new Error(`${file.path} is gone, or over the limit of ${formatSize(MAX_SKILL_BYTES)}.`);
  const others = paths.filter((path) => path !== basename(file.path));
  const named = others.slice(0, MAX_NAMED_FILES).join(", ") + (others.length > MAX_NAMED_FILES ? " and more" : "");
  const parts = [
    `The skill ${name}. Paths in it are relative to ${folder}`,
    splitFrontMatter(found.text).body || found.text,
    ...(others.length > 0 ? [`[Its other files, which this tool loads as "${name}/PATH": ${named}]`] : []),
  ];
  return textResult(parts.join("\n\n"), context);
}

/** Lists a skill's files, two levels deep. The model can list a deeper folder by its name. */
async function filesIn(files: Files, folder: string): Promise<string[]> {
  const listings = (await visibleIn(files, folder)).slice(0, MAX_NAMED_FILES + 2).map(async (name) => {
    const inner = await visibleIn(files, join(folder, name));
    return inner.length > 0 ? inner.map((file) => `${name}/${file}`) : [name];
  });
  return (await Promise.all(listings)).flat();
}

async function show(path: string, context: ToolContext): Promise<ToolResult> {
  const version = await versionOf(context.system.files, path);
  // Text is returned whole, not in pages, since `read` might need an approval to show the next page.
  if (version.kind === "file" && version.bytes.length > 0 && !isBinary(version.bytes)) {
    return textResult(decodeText(version.bytes), context);
  }
  return (await read.plan({ path }, context)).run();
}

async function textResult(text: string, context: ToolContext): Promise<ToolResult> {
  return { status: "ok", output: await reportText(text, context) };
}
