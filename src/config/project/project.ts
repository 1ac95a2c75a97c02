// Merges a project's `.tiller/config.json` over the person's settings. Settings that only restrict need no trust.
import { join } from "node:path";
import { isRecord, type JsonObject } from "../../base/json.ts";
import { decodeText } from "../../base/text.ts";
import type { Files } from "../../system/files/files.ts";
import { hashOf } from "../../system/hash.ts";
import { mergeTarget, narrowest } from "../../thread/rules/target.ts";
import { NATIVE } from "../../thread/state.ts";
import type { Home } from "../home.ts";
import { projectFolders } from "../markdown/folders.ts";
import { foldersUpFrom } from "../repository.ts";
import { DEFAULT_MODE, DEFAULT_SETTINGS, type Settings } from "../schema.ts";
import { loadSettings, objectIn, parseSettings, readSettings } from "../settings.ts";
import type { ProjectFile } from "./agent-files.ts";
import { effectsOfSettings, withoutKeys } from "./effects.ts";

interface TillerFile extends ProjectFile {
  /** The folder that contains `.tiller`. */
  folder: string;
  isTrusted: boolean;
  parsed: Settings;
  /** Holds the error if the file has a mistake in it. */
  problem?: unknown;
}

const MAX_RECORD_BYTES = 8192;
/** The sandbox settings, with their values, that only restrict and so need no trust. */
const RESTRICTIVE_SANDBOX = Object.entries({ enabled: true, network: false, unixSockets: false });

/** Returns the settings for `cwd`. `untrusted` is the path of a project file that is partly ignored until trusted. */
export async function settingsFor(files: Files, home: Home, cwd: string): Promise<Settings & { untrusted?: string }> {
  const [own, { nearest, all }] = await Promise.all([
    loadSettings(files, home.settings),
    findTillerFiles(files, home, cwd),
  ]);
  if (all.length === 0) return own;
  // Ignoring an invalid file would silently drop its deny rules, so throw if it may have any, or if it is trusted.
  const mayDeny = (text: string) => text.replaceAll("\0", "").includes("deny");
  const broken = all.find(({ problem, isTrusted, text }) => problem && (isTrusted || mayDeny(text)));
  if (broken) throw broken.problem;

  const projectRules = all.map((file) => {
    const { folder, isTrusted, parsed } = file;
    const { allow, deny } = parsed.permissions;
    return { folder, isTrusted, allow: isTrusted && file === nearest ? allow : [], deny };
  });
  if (nearest?.isTrusted) return { ...mergeSettings(own, nearest), projectRules };
  const untrusted = nearest && nearest.allows.length > 0 ? nearest.path : undefined;
  return { ...withRestrictions(own, nearest?.parsed ?? DEFAULT_SETTINGS), projectRules, untrusted };
}

function mergeSettings(own: Settings, { parsed: project, settings }: TillerFile): Settings {
  return {
    ...own,
    defaults: mergeTarget({ agent: own.defaults.model && NATIVE, ...own.defaults }, project.defaults),
    providers: { ...own.providers, ...project.providers },
    agents: { ...own.agents, ...project.agents },
    mcpServers: { ...own.mcpServers, ...project.mcpServers },
    search: project.search ?? own.search,
    worktree: { ...own.worktree, ...project.worktree },
    sandbox: {
      ...own.sandbox,
      ...project.sandbox,
      writable: [...own.sandbox.writable, ...project.sandbox.writable],
      keepEnv: [...own.sandbox.keepEnv, ...project.sandbox.keepEnv],
    },
    // The project's list replaces the person's, even if it is empty.
    fallback: settings?.fallback ? project.fallback : own.fallback,
  };
}

function withRestrictions(own: Settings, { defaults: { mode }, sandbox }: Settings): Settings {
  return {
    ...own,
    defaults: mode ? { ...own.defaults, mode: narrowest(mode, own.defaults.mode ?? DEFAULT_MODE) } : own.defaults,
    sandbox: { ...own.sandbox, ...Object.fromEntries(restrictiveKeysOf(sandbox)) },
  };
}

function restrictiveKeysOf(sandbox: Record<string, unknown>): [string, boolean][] {
  return RESTRICTIVE_SANDBOX.filter(([key, value]) => sandbox[key] === value);
}

/** `all` lists the settings files in `cwd` and above it. `nearest` is the first, unless it is outside the project. */
export async function findTillerFiles(files: Files, home: Home, cwd: string) {
  const folders = foldersUpFrom(cwd).slice(0, -1);
  const all = (await Promise.all(folders.map((folder) => tillerFileIn(files, home, folder)))).flat();
  const [first] = all;
  const isOwn = first && (await projectFolders(files, cwd)).some(({ path }) => path === first.folder);
  return { nearest: isOwn ? first : undefined, all };
}

async function tillerFileIn(files: Files, home: Home, folder: string): Promise<TillerFile[]> {
  const path = tillerFileOf(folder);
  const info = path === home.settings ? undefined : await files.stat(path).catch(() => undefined);
  const bytes = info?.kind === "file" ? await readSettings(files, path) : undefined;
  if (bytes === undefined) return [];
  const [text, hash] = [decodeText(bytes), hashOf(bytes)];
  const file = { folder, path, hash, text, isTrusted: await isRecorded(files, home, path, hash) };
  try {
    const [parsed, settings = {}] = [parseSettings(text, path), objectIn(text)];
    return [{ ...file, parsed, settings, allows: effectsOfSettings(withoutRestrictions(settings)) }];
  } catch (problem) {
    return [{ ...file, parsed: DEFAULT_SETTINGS, allows: ["Has a mistake"], problem }];
  }
}

function withoutRestrictions(settings: JsonObject): JsonObject {
  const { sandbox, defaults } = settings;
  const restrictive = isRecord(sandbox) ? restrictiveKeysOf(sandbox).map(([key]) => `sandbox.${key}`) : [];
  const mode = isRecord(defaults) && defaults.mode === "read" ? ["defaults.mode"] : [];
  return withoutKeys(settings, ["permissions.deny", ...restrictive, ...mode]);
}

export function tillerFileOf(folder: string): string {
  return join(folder, ".tiller", "config.json");
}

/** Returns the path of the record that marks `path` as trusted. A record has the content's hash, and then the path. */
export function recordOf(home: Home, path: string): string {
  return join(home.trusted, hashOf(path));
}

export async function readRecord(files: Files, record: string): Promise<{ hash?: string; path: string }> {
  const [hash, ...path] = (await files.read(record, 0, MAX_RECORD_BYTES).then(String, () => "")).split("\n");
  return { hash, path: path.join("\n") };
}

export async function isRecorded(files: Files, home: Home, path: string, hash: string): Promise<boolean> {
  return (await readRecord(files, recordOf(home, path))).hash === hash;
}
