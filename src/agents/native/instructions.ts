// What people have written down for their agents: AGENTS.md, or else CLAUDE.md.
import { dirname, join } from "node:path";
import type { Files } from "../../system/files.ts";
import { decodeText } from "../../system/text.ts";

const INSTRUCTION_FILES = ["AGENTS.md", "CLAUDE.md"];
const MAX_INSTRUCTION_BYTES = 64 * 1024;

/** One section of the system prompt for each file, the nearest last. `home` is Tiller's. */
export async function instructionsFor(files: Files, home: string, cwd: string): Promise<string[]> {
  const sections = await Promise.all([
    instructionsIn(files, home, "The person's instructions for every project"),
    ...(await foldersFromRoot(files, cwd)).map((folder) => instructionsIn(files, folder, "The project's instructions")),
  ]);
  return sections.flat();
}

async function foldersFromRoot(files: Files, cwd: string): Promise<string[]> {
  const folders = [];
  for (let folder = cwd; ; folder = dirname(folder)) {
    folders.unshift(folder);
    if (await files.stat(join(folder, ".git")).catch(() => undefined)) return folders;
    if (folder === dirname(folder)) return [cwd];
  }
}

async function instructionsIn(files: Files, folder: string, heading: string): Promise<string[]> {
  for (const path of INSTRUCTION_FILES.map((name) => join(folder, name))) {
    const info = await files.stat(path).catch(() => undefined);
    if (info?.kind !== "file") continue;
    const text = decodeText(await files.read(path, 0, Math.min(info.size, MAX_INSTRUCTION_BYTES)));
    const rest = info.size > MAX_INSTRUCTION_BYTES ? "\n[The file goes on. Read the rest if you need it.]" : "";
    return [`${heading}, from ${path}:\n\n${text.replace(/\r\n?/g, "\n").trim()}${rest}`];
  }
  return [];
}
