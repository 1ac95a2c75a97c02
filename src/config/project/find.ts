// Finds the files of a project that would make an outside agent run a program, redirect a request or widen a rule.

import { basename, join, relative } from "node:path";
import { decodeUnicode } from "../../base/text.ts";
import type { Files } from "../../system/files/files.ts";
import { hashOf } from "../../system/hash.ts";
import { objectIn } from "../settings.ts";
import { AGENT_FILES, type AgentFiles, type ProjectFile } from "./agent-files.ts";
import { effectsOfPrompt, effectsOfSettings, effectsOfText, effectsOfVariables, withoutKeys } from "./effects.ts";
import { linkAt, linksFrom } from "./links.ts";

const MAX_FILE_BYTES = 1024 * 1024;
const MAX_SHOWN_CHARACTERS = 20_000;
const MAX_ENTRIES = 5000;
const SETTINGS_NAME = /\.(jsonc?|toml)$|^\.(env|npmrc)$/i;
const PLUGIN_MANIFEST = /\/(\.claude-plugin\/[^/]+|plugin\.json|hooks\.json|\.[ml][cs]p\.json)$/i;
/** Matches the package.json that opencode itself writes into its folder, which needs no trust. */
const OPENCODE_PACKAGE = /^\{"dependencies":\{"@opencode-ai\/plugin":"[\d.]+"\}\}$/;

/**
 * Returns the files in `folder` that `agent` would load. A link to a file outside `root`, the project, may need trust.
 */
export async function findProjectFiles(
  files: Files,
  agent: string,
  folder: string,
  root: string,
): Promise<ProjectFile[]> {
  const table = AGENT_FILES.get(agent);
  if (table === undefined) return [];
  const own = join(folder, table.folder);
  const names = await files.list(own).catch(() => []);
  const settings = [
    ...table.files.map((name) => join(folder, name)),
    ...names.filter((name) => SETTINGS_NAME.test(name)).map((name) => join(own, name)),
  ];
  const inOwn = (given: string[]) => (names.length > 0 ? given.map((name) => join(own, name)) : []);
  const found = await Promise.all([
    ...settings.map((path) => settingsAt(files, path, table)),
    ...inOwn(table.programs).map((path) => programsAt(files, path)),
    ...inOwn(table.prompts).map((path) => promptsAt(files, path, agent, root)),
    ...table.instructions.map((name) => linksFrom(files, join(folder, name), root)),
  ]);
  return found.flat();
}

export async function settingsAt(files: Files, path: string, { harmlessKeys }: AgentFiles): Promise<ProjectFile[]> {
  const content = await contentOf(files, path);
  if (content === undefined) return [];
  const { text, hash, isWhole } = content;
  if (!isWhole) return [{ path, hash, text: "", allows: ["Is too large to be checked"] }];
  if (/^\.(env|npmrc)$/i.test(basename(path))) {
    const allows = /env$/i.test(path) ? effectsOfVariables(text) : ["Changes how packages are installed"];
    return [{ path, hash, allows, text: "" }];
  }
  // opencode expands `{file:…}` and `{env:…}` before parsing, so a file with them is judged as plain text.
  const settings = /\{(file|env):/.test(text) ? undefined : objectIn(text);
  if (settings === undefined) return [{ path, hash, text, allows: effectsOfText(text), settings: objectIn(text) }];
  // Only the keys that need trust are hashed, since an agent often adds allow rules to its settings.
  const active = withoutKeys(settings, harmlessKeys);
  const allows = OPENCODE_PACKAGE.test(JSON.stringify(active)) ? [] : effectsOfSettings(active);
  return [{ path, hash: hashOf(JSON.stringify(active)), text, allows, settings }];
}

async function programsAt(files: Files, folder: string): Promise<ProjectFile[]> {
  const { paths, isWhole } = await filesUnder(files, folder, /^(node_modules|__pycache__|logs|.*\.log|\.DS_Store)$/);
  if (paths.length === 0 && isWhole) return [];
  const names = paths.map((path) => relative(folder, path));
  const hashes = [];
  let text = "";
  for (const path of paths) {
    const content = await contentOf(files, path);
    const isShown =
      content && text.length + content.text.length <= MAX_SHOWN_CHARACTERS && !content.text.includes("\0");
    hashes.push(content?.hash);
    text += `── ${relative(folder, path)}${isShown ? `\n${content.text.trimEnd()}` : " (not shown)"}\n`;
  }
  const listed = names.slice(0, 10).join(", ") || "too many to list";
  const allows = [`Holds programs or rules that the agent loads: ${listed}`];
  const hash = hashOf(JSON.stringify([names, hashes]));
  return [{ path: folder, hash, allows, text, members: isWhole ? paths : undefined }];
}

async function promptsAt(files: Files, folder: string, agent: string, root: string): Promise<ProjectFile[]> {
  const { paths, isWhole } = await filesUnder(files, folder);
  const allows = [`Holds over ${MAX_ENTRIES} files, which is too many to be checked`];
  const found: ProjectFile[] = isWhole ? [] : [{ path: folder, hash: hashOf(paths.join()), allows, text: "" }];
  for (const path of paths) {
    const isManifest = PLUGIN_MANIFEST.test(path);
    const content = isManifest || /\.(md|toml)$/i.test(path) ? await contentOf(files, path) : undefined;
    if (content === undefined) continue;
    const links = await linkAt(files, path, root);
    const { text, hash } = content;
    const effects = isManifest ? ["Makes its folder a plugin, which can run programs"] : effectsOfPrompt(text, agent);
    found.push(...(links.length > 0 ? links : effects.length > 0 ? [{ path, hash, text, allows: effects }] : []));
  }
  return found;
}

async function contentOf(files: Files, path: string) {
  const info = await files.stat(path).catch(() => undefined);
  if (info?.kind !== "file") return undefined;
  const bytes = await files.read(path, 0, Math.min(info.size, MAX_FILE_BYTES)).catch(() => undefined);
  const isWhole = info.size <= MAX_FILE_BYTES;
  return bytes && { text: decodeUnicode(bytes), hash: `${hashOf(bytes)} ${info.size}`, isWhole };
}

/** Lists the files under `top`. It follows symbolic links, as the agents do, and `MAX_ENTRIES` ends any loop. */
async function filesUnder(files: Files, top: string, skipped?: RegExp): Promise<{ paths: string[]; isWhole: boolean }> {
  const paths: string[] = [];
  const folders = [top];
  let left = MAX_ENTRIES;
  for (const folder of folders) {
    const names = (await files.list(folder).catch(() => [])).filter((name) => !skipped?.test(name));
    left -= names.length;
    if (left < 0) return { paths, isWhole: false };
    const infos = await Promise.all(names.map((name) => files.stat(join(folder, name)).catch(() => undefined)));
    for (const [index, name] of names.entries())
      (infos[index]?.kind === "folder" ? folders : paths).push(join(folder, name));
  }
  return { paths, isWhole: true };
}
