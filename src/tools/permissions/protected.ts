// The paths that get more care than their place would give them: those that hold secrets, and those that decide which
// programs run later.
import { isAbsolute, resolve } from "node:path";
import { repositoryOf } from "../../config/repository.ts";
import { secretPlaces } from "../../config/secrets/places.ts";
import { within } from "../../system/clock.ts";
import type { System } from "../../system/system.ts";
import { isInside } from "../paths.ts";
import type { ToolEnvironment } from "../tool.ts";

const GIT_LIMIT_MS = 10_000;

/** Each turn has a `System` of its own, so this looks once a turn. */
function oncePerTurn<T>(look: (place: ToolEnvironment) => Promise<T>): (place: ToolEnvironment) => Promise<T> {
  const latest = new WeakMap<System, { cwd: string; found: Promise<T> }>();
  return (place) => {
    const known = latest.get(place.system);
    const found = known?.cwd === place.cwd ? known.found : look(place);
    latest.set(place.system, { cwd: place.cwd, found });
    return found;
  };
}

/** The real paths of those that exist. One that holds the thread's own folder is left out, since the person chose it. */
export async function secretPathsOf({ system: { files }, env, cwd }: ToolEnvironment): Promise<string[]> {
  const found = secretPlaces(env).map(async (path) =>
    (await files.stat(path).catch(() => undefined)) ? files.realPath(path) : [],
  );
  return [...new Set((await Promise.all(found)).flat())].filter((path) => !isInside(path, cwd));
}

/** For judging each call, which is too often to look at the disk. */
export const knownSecretPathsOf = oncePerTurn(secretPathsOf);

/** The folder that `core.hooksPath` names, and the files that git's settings come from. */
export const gitPathsOf = oncePerTurn(async (place): Promise<{ hooks?: string; all: string[] }> => {
  const { root, stores } = await repositoryOf(place.system.files, place.cwd);
  if (root === undefined || stores.length === 0) return { all: [] };
  const [origins, hooksPath] = await Promise.all([
    gitConfig(place, root, ["--list", "--show-origin", "--name-only"]),
    gitConfig(place, root, ["--path", "--get", "core.hooksPath"]),
  ]);
  const sources = new Set(origins.flatMap((field) => (field.startsWith("file:") ? field.slice("file:".length) : [])));
  const real = (path: string) => place.system.files.realPath(resolve(root, path));
  const hooks = hooksPath[0] ? await real(hooksPath[0]) : undefined;
  const all = [...(await Promise.all([...sources].map(real))), hooks ?? []].flat();
  return { hooks, all };
});

/** Nothing where git is missing, since it then runs no hooks either. */
async function gitConfig({ system, env, cwd }: ToolEnvironment, root: string, args: string[]): Promise<string[]> {
  // This runs outside the sandbox, so it must not be a program that a command has put into the folder.
  const PATH = (env.PATH ?? "").split(":").filter((folder) => isAbsolute(folder) && !isInside(cwd, folder));
  const chunks: Buffer[] = [];
  const child = system.processes.start({
    command: ["git", "config", "--null", ...args],
    cwd: root,
    env: { ...env, PATH: [...PATH, "/usr/bin"].join(":") },
    owner: "git",
    onOutput: (chunk, stream) => void (stream === "stdout" && chunks.push(chunk)),
  });
  await within(system.clock, GIT_LIMIT_MS, child.exited).catch(() => {});
  return String(Buffer.concat(chunks)).split("\0");
}
