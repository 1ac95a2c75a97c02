// A project's own settings can start programs and redirect keys, so they apply only as the person has trusted them.
import { dirname, join } from "node:path";
import { getNodeValue, parseTree } from "jsonc-parser";
import type { Files } from "../system/files.ts";
import { hashOf } from "../system/hash.ts";
import { decodeText } from "../system/text.ts";
import { Failure } from "../thread/failure.ts";
import { NATIVE } from "../thread/state.ts";
import { mergeTarget } from "../thread/target.ts";
import type { Home } from "./home.ts";
import type { Settings } from "./schema.ts";
import { loadSettings, parseSettings, readSettings } from "./settings.ts";

/** The person's settings, under those of the folder's project if they are trusted. `untrusted` is their path if not. */
export async function settingsFor(files: Files, home: Home, cwd: string): Promise<Settings & { untrusted?: string }> {
  const [own, path] = await Promise.all([loadSettings(files, home.settings), findProjectFile(files, home, cwd)]);
  if (path === undefined) return own;
  const [bytes, trusted] = await Promise.all(
    [path, trustFile(home, path)].map((file) => readSettings(files, file).catch(() => undefined)),
  );
  if (bytes === undefined || trusted?.toString() !== hashOf(bytes)) return { ...own, untrusted: path };

  const text = decodeText(bytes);
  const project = parseSettings(text, path);
  const tree = parseTree(text);
  return {
    ...own,
    defaults: mergeTarget({ agent: own.defaults.model && NATIVE, ...own.defaults }, project.defaults),
    providers: { ...own.providers, ...project.providers },
    agents: { ...own.agents, ...project.agents },
    mcpServers: { ...own.mcpServers, ...project.mcpServers },
    search: project.search ?? own.search,
    worktree: { ...own.worktree, ...project.worktree },
    permissions: {
      allow: [...own.permissions.allow, ...project.permissions.allow],
      deny: [...own.permissions.deny, ...project.permissions.deny],
    },
    sandbox: {
      ...own.sandbox,
      ...project.sandbox,
      writable: [...own.sandbox.writable, ...project.sandbox.writable],
      keepEnv: [...own.sandbox.keepEnv, ...project.sandbox.keepEnv],
    },
    // An empty list replaces the person's too.
    fallback: tree && getNodeValue(tree).fallback ? project.fallback : own.fallback,
  };
}

/** Trusts the project's file as it is now, or stops trusting it. */
export async function setTrust(
  files: Files,
  home: Home,
  cwd: string,
  isTrusted: boolean,
): Promise<{ path: string; text: string }> {
  const path = await findProjectFile(files, home, cwd);
  if (!isTrusted) {
    // The file may be gone for now, and must not be trusted when it is back.
    const revoked = path ?? fileOf(cwd);
    await files.remove(trustFile(home, revoked));
    return { path: revoked, text: "" };
  }
  const bytes = path === undefined ? undefined : await readSettings(files, path);
  if (path === undefined || bytes === undefined)
    throw new Failure("usage", `There is no .tiller/config.json in ${cwd} or its repository.`);
  const text = decodeText(bytes);
  parseSettings(text, path);
  await files.write(trustFile(home, path), Buffer.from(hashOf(bytes)), "trust");
  return { path, text };
}

function fileOf(folder: string): string {
  return join(folder, ".tiller", "config.json");
}

function trustFile(home: Home, path: string): string {
  return join(home.trusted, hashOf(path));
}

/** In the folder, or else at the root of its repository. */
async function findProjectFile(files: Files, home: Home, cwd: string): Promise<string | undefined> {
  const has = async (path: string) => (await files.stat(path).catch(() => undefined)) !== undefined;
  const fileIn = async (folder: string) => {
    const path = fileOf(folder);
    return path !== home.settings && (await has(path)) ? path : undefined;
  };
  const own = await fileIn(cwd);
  for (let folder = cwd; own === undefined && folder !== dirname(folder); folder = dirname(folder)) {
    if (await has(join(folder, ".git"))) return folder === cwd ? undefined : fileIn(folder);
  }
  return own;
}
