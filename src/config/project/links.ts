// An agent reads instruction files without asking. If one is a link to a key file, the key goes to the model.
import { basename, dirname, relative, resolve } from "node:path";
import { decodeUnicode } from "../../base/text.ts";
import type { Files } from "../../system/files/files.ts";
import { hashOf } from "../../system/hash.ts";
import { findMatches } from "../../system/sandbox/scan.ts";
import { isMeantFor, readMarkdown } from "../markdown/markdown.ts";
import { AGENT_FILES, type ProjectFile } from "./agent-files.ts";

const MAX_INSTRUCTION_BYTES = 1024 * 1024;
const MAX_IMPORTS = 500;
const MAX_FOLDERS = 50_000;

export async function linkAt(files: Files, path: string, root: string): Promise<ProjectFile[]> {
  if (!(await files.stat(path).catch(() => undefined))) return [];
  const target = await files.realPath(path);
  const isInstructions = /\.md$/i.test(target) && isMeantFor(path, target);
  if (target === path || isInstructions || !isOutside(root, target)) return [];
  const allows = [`Is a link that sends ${target} to the model`];
  return [{ path, hash: hashOf(target), allows, text: "", isUnavoidable: true }];
}

/** Runs `linkAt` on a file and its `@path` imports. It skips imports from outside the project, which agents refuse. */
export async function linksFrom(files: Files, start: string, root: string): Promise<ProjectFile[]> {
  const paths = new Set([start]);
  for (const path of paths) {
    const links = await linkAt(files, path, root);
    if (links.length > 0) return links;
    const read = await readMarkdown(files, { path }, MAX_INSTRUCTION_BYTES, decodeUnicode).catch(() => undefined);
    for (const [, name = ""] of read?.text.matchAll(/(?:^|\s)@([\w./]\S*)/g) ?? []) {
      const imported = resolve(dirname(path), name);
      if (!isOutside(root, imported) && (await files.stat(imported).catch(() => undefined))) paths.add(imported);
    }
    if (paths.size > MAX_IMPORTS) return [tooMany(start, `Imports over ${MAX_IMPORTS} files`)];
  }
  return [];
}

/** Returns the subfolders whose instructions these agents would read, or undefined if there are too many to search. */
export async function subfoldersWithInstructions(cwd: string, agents: string[]): Promise<string[] | undefined> {
  const tables = agents.flatMap((agent) => AGENT_FILES.get(agent) ?? []).filter((table) => table.readsSubfolders);
  if (tables.length === 0) return [];
  const names = new Set(tables.flatMap(({ instructions }) => instructions.map((name) => name.split("/")[0])));
  const isMatch = (name: string) => names.has(name);
  const found = await findMatches(cwd, { depth: Infinity, maxFolders: MAX_FOLDERS, isMatch });
  return found && [...new Set(found.map(dirname))].filter((folder) => folder !== cwd);
}

export function tooManyFolders(cwd: string): ProjectFile {
  return tooMany(cwd, `${basename(cwd)} has over ${MAX_FOLDERS} folders`);
}

function tooMany(path: string, what: string): ProjectFile {
  const allows = [`${what}, which is too many to check for links to your keys`];
  return { path, hash: hashOf(what), allows, text: "", isUnavoidable: true };
}

function isOutside(root: string, path: string): boolean {
  return /^\.\.(\/|$)/.test(relative(root, path));
}
