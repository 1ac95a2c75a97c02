// Finds the paths that need protection wherever they lie, since they hold secrets or decide which programs run later.
import { isAbsolute, resolve } from "node:path";
import { repositoryOf } from "../../config/repository.ts";
import { secretPaths } from "../../config/secrets/paths.ts";
import { patient, within } from "../../system/clock.ts";
import type { System } from "../../system/system.ts";
import { isInside } from "../paths.ts";
import type { ToolEnvironment } from "../tool.ts";

const GIT_LIMIT_MS = 10_000;

/** Caches a lookup for the length of a turn. Each turn has a `System` of its own, which serves as the key. */
function oncePerTurn<T>(find: (context: ToolEnvironment) => Promise<T>): (context: ToolEnvironment) => Promise<T> {
  const latest = new WeakMap<System, { cwd: string; found: Promise<T> }>();
  return (context) => {
    const known = latest.get(context.system);
    const found = known?.cwd === context.cwd ? known.found : find(context);
    latest.set(context.system, { cwd: context.cwd, found });
    return found;
  };
}

/** Returns the real paths of the secrets that exist. A secret folder that contains the thread's folder is left out. */
export async function secretPathsOf({ system: { files }, env, cwd }: ToolEnvironment): Promise<string[]> {
  const found = secretPaths(env).map(async (path) =>
    (await files.stat(path).catch(() => undefined)) ? files.realPath(path) : [],
  );
  return [...new Set((await Promise.all(found)).flat())].filter((path) => !isInside(path, cwd));
}

/** Caches `secretPathsOf` for a turn, since reading the disk for every call would be too slow. */
export const cachedSecretPathsOf = oncePerTurn(secretPathsOf);

/** Finds the folder that `core.hooksPath` names, and the files that git's settings come from. */
export const gitPathsOf = oncePerTurn(async (context): Promise<{ hooks?: string; all: string[] }> => {
  const { root, stores } = await repositoryOf(context.system.files, context.cwd);
  if (root === undefined || stores.length === 0) return { all: [] };
  const [origins, hooksPath] = await Promise.all([
    gitConfig(context, root, ["--list", "--show-origin", "--name-only"]),
    gitConfig(context, root, ["--path", "--get", "core.hooksPath"]),
  ]);
  const sources = new Set(origins.flatMap((field) => (field.startsWith("file:") ? field.slice("file:".length) : [])));
  const real = (path: string) => context.system.files.realPath(resolve(root, path));
  const hooks = hooksPath[0] ? await real(hooksPath[0]) : undefined;
  const all = [...(await Promise.all([...sources].map(real))), hooks ?? []].flat();
  return { hooks, all };
});

/** Runs `git config` and returns its fields. If git is missing there are none, which is safe since no hook can run. */
async function gitConfig({ system, env, cwd }: ToolEnvironment, root: string, args: string[]): Promise<string[]> {
  // Git runs unsandboxed here, so drop PATH entries in the thread's folder, where a command could put a fake git.
  const PATH = (env.PATH ?? "").split(":").filter((folder) => isAbsolute(folder) && !isInside(cwd, folder));
  const chunks: Buffer[] = [];
  const child = system.processes.start({
    command: ["git", "config", "--null", ...args],
    cwd: root,
    env: { ...env, PATH: [...PATH, "/usr/bin"].join(":") },
    owner: "git",
    onOutput: (chunk, stream) => void (stream === "stdout" && chunks.push(chunk)),
  });
  await within(patient(system.clock), GIT_LIMIT_MS, child.exited).catch(() => {});
  return String(Buffer.concat(chunks)).split("\0");
}
