// Expands slash commands: `/name words` stands for the text of name.md. Nothing in such a file is ever run.

import { join } from "node:path";
import type { AgentOptions } from "../../api/api.ts";
import { Failure, messageOf } from "../../base/failure.ts";
import { ATTACHMENTS } from "../../base/quoting.ts";
import { checkMessage, MAX_MESSAGE_BYTES } from "../../thread/limits.ts";
import { NATIVE } from "../../thread/state.ts";
import { type Folder, type OwnedName, ownerFolders, type SearchContext, visibleIn } from "./folders.ts";
import { describeMarkdown, MAX_HEAD_BYTES, readMarkdown, splitFrontMatter } from "./markdown.ts";

export interface CommandContext extends SearchContext {
  agent: string;
}

const MAX_COMMAND_BYTES = 1_000_000;
const MAX_DEPTH = 3;
/** At most this many files and folders are examined under each commands folder. */
const MAX_ENTRIES = 500;
const MAX_DESCRIPTION_CHARACTERS = 200;

const OTHER_AGENTS_FOLDERS: OwnedName[] = [
  ["claude", "commands"],
  ["codex", "prompts"],
  ["opencode", "commands"],
  ["opencode", "command"],
  ["pi", "prompts"],
];
const RESERVED = /^(compact$|tiller-)/;
const PLACEHOLDER = /(\\?)\$(ARGUMENTS\b|@|[1-9](?!\d))/g;
const WORD = /"([^"]*)"(?!\S)|'([^']*)'(?!\S)|\S+/g;

export async function listCommands(context: CommandContext): Promise<AgentOptions["commands"]> {
  const described = [...(await findCommands(context))].map(async ([name, file]) => {
    const head = await readMarkdown(context.files, file, MAX_HEAD_BYTES).catch(() => undefined);
    if (head === undefined) return [];
    const fields = await describeMarkdown(head.text);
    const field = (key: string) => fields.get(key)?.slice(0, MAX_DESCRIPTION_CHARACTERS).toWellFormed();
    return [{ name, description: field("description") ?? "", hint: field("argument-hint") || undefined }];
  });
  return (await Promise.all(described)).flat();
}

/** Expands a slash command into the prompt for the agent. Returns undefined if the text names no command. */
export async function expandCommand(context: CommandContext, text: string): Promise<string | undefined> {
  const name = /^\/([^\s/]+)(?!\S)/.exec(text)?.[1];
  const file = name === undefined || RESERVED.test(name) ? undefined : (await findCommands(context)).get(name);
  if (name === undefined || file === undefined) return undefined;
  const unusable = (problem: string) => new Failure("usage", `The command /${name}, in ${file.path}, ${problem}.`);
  const found = await readMarkdown(context.files, file, MAX_COMMAND_BYTES).catch((error: unknown) => {
    throw unusable(`cannot be read: ${messageOf(error)}`);
  });
  if (found === undefined) return undefined;
  if (!found.isWhole) throw unusable(`is over the limit of ${MAX_COMMAND_BYTES / 1e6} MB`);
  const { body } = splitFrontMatter(found.text);
  if (body === "") throw unusable("has no text");

  const rest = text.slice(name.length + 1);
  const [given = ""] = rest.split(ATTACHMENTS, 1);
  if ((body.match(PLACEHOLDER)?.length ?? 0) * given.length > 2 * MAX_MESSAGE_BYTES) {
    throw unusable("would make a message over the limit of 10 MB");
  }
  const prompt = fill(body, given.trim()) + rest.slice(given.length);
  checkMessage(prompt);
  return prompt;
}

/** Fills in a template's placeholders. Unused arguments are appended, so that nothing the person typed is lost. */
function fill(template: string, given: string): string {
  const words = [...given.matchAll(WORD).take(9)];
  const used = new Set<number>();
  let takesAll = false;
  const filled = template.replace(PLACEHOLDER, (whole, backslash: string, name: string) => {
    if (backslash) return whole.slice(1);
    if (name === "ARGUMENTS" || name === "@") {
      takesAll = true;
      return given;
    }
    used.add(Number(name) - 1);
    const [word = "", double, single] = words[Number(name) - 1] ?? [];
    return double ?? single ?? word;
  });
  const unused = words.reduceRight(
    (rest, { index, 0: word }, position) =>
      used.has(position) ? rest.slice(0, index) + rest.slice(index + word.length).trimStart() : rest,
    given,
  );
  return takesAll || unused.trim() === "" ? filled : `${filled}\n\n${unused.trim()}`;
}

/** Returns each command's file by name. If two share a name, the one nearer to `cwd` wins. */
async function findCommands(context: CommandContext): Promise<Map<string, Folder>> {
  // Only the native agent gets other agents' commands. An outside agent expands its own, and may support more syntax.
  const others = context.agent === NATIVE ? OTHER_AGENTS_FOLDERS : [];
  const folders = await ownerFolders(context, [["tiller", "commands"], ...others]);
  const found = (await Promise.all(folders.map((folder) => commandsIn(context, folder)))).flat();
  const usable = found.filter(([name]) => !RESERVED.test(name));
  return new Map([...new Map(usable.toReversed())].sort(([one], [other]) => (one < other ? -1 : 1)));
}

async function commandsIn({ files }: CommandContext, { path, project }: Folder): Promise<[string, Folder][]> {
  const commands: [string, Folder][] = [];
  let left = MAX_ENTRIES;
  let level: string[][] = [[]];
  for (let depth = 0; depth < MAX_DEPTH && level.length > 0; depth++) {
    const listings = level.map(async (at) => (await visibleIn(files, join(path, ...at))).map((name) => [...at, name]));
    const entries = (await Promise.all(listings)).flat().slice(0, left);
    left -= entries.length;
    level = [];
    for (const parts of entries) {
      const name = /(.+)\.md$/is.exec(parts.join(":"))?.[1];
      if (name === undefined) level.push(parts);
      else commands.push([name.replace(/\s/g, "-"), { path: join(path, ...parts), project }]);
    }
  }
  return commands;
}
