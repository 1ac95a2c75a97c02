// Works out which parts of the file system a sandboxed command can write, can only read, or cannot see.

import { basename, dirname, join, resolve } from "node:path";
import { OUTSIDE_FOLDER } from "../../config/home.ts";
import { repositoryOf } from "../../config/repository.ts";
import type { Files } from "../../system/files/files.ts";
import type { Area } from "../../system/sandbox/policy.ts";
import { isInside } from "../paths.ts";
import { namedPaths } from "../permissions/paths.ts";
import { gitPathsOf, secretPathsOf } from "../permissions/protected.ts";
import { allowRulesOf, contextOfRule } from "../permissions/rules.ts";
import type { ToolContext, ToolEnvironment } from "../tool.ts";
import { deniedAreas } from "./denied.ts";

const DARWIN_FOLDERS = process.platform === "darwin" ? ["/var/folders"] : [];
/** Other programs keep their sockets and scratch files in these folders, so the sandbox hides them. */
const SHARED_FOLDERS = ["/run", "/var/run", "/tmp", "/var/tmp", ...DARWIN_FOLDERS];

/** Returns the temporary folder for a thread's sandboxed commands. It is removed when the thread is deleted. */
export function temporaryFolder({ outputFolder }: ToolContext): string {
  return join(outputFolder, "tmp");
}

/** Returns the thread's folder, and the folders that the settings add. */
export async function writableFolders({ system, settings, home, cwd, env }: ToolEnvironment): Promise<string[]> {
  const named = settings.sandbox.writable.flatMap((given) => {
    if (!given.startsWith("~")) return resolve(cwd, given);
    return env.HOME ? resolve(join(env.HOME, given.slice(1))) : [];
  });
  // Drop a folder that is inside another. It adds nothing, and a command could replace it with a link to anywhere.
  const outermost = named.filter((path) => ![cwd, ...named].some((other) => other !== path && isInside(other, path)));
  const real = await Promise.all(outermost.map((path) => system.files.realPath(path)));
  return [...new Set([cwd, ...real.filter((path) => !isInside(home.folder, path))])];
}

/** Returns the sandbox's areas. `guarded` lists existing paths with a name in `GUARDED_NAMES`, to make read-only. */
export async function areasFor(context: ToolContext, writable: string[], guarded: string[]): Promise<Area[]> {
  const { system, settings, home, cwd, env, outputFolder } = context;
  const { files } = system;
  const layout = new Layout(files);
  const repository = await repositoryOf(files, cwd);
  const [denied, git] = await Promise.all([deniedAreas(context), gitPathsOf(context)]);

  for (const path of SHARED_FOLDERS) await layout.restrict(path, "none");
  // Commands need some paths that may lie in the folders just hidden, so make those paths readable again.
  const resolver = settings.sandbox.network ? ["/etc/resolv.conf"] : [];
  const needed = [env.HOME, repository.root, ...repository.stores, ...resolver];
  const programs = (env.PATH ?? "").split(":").filter((path) => !writable.some((folder) => isInside(folder, path)));
  // A virtualenv or a toolchain keeps its libraries beside its bin.
  const prefixes = programs.flatMap((path) => (basename(path) === "bin" ? dirname(path) : []));
  for (const path of [...needed, ...prefixes, ...programs])
    if (path?.startsWith("/")) await layout.reveal(path, home.folder);
  for (const path of writable) await layout.allowWriting(path);

  await hideSecrets(layout, context, [...repository.stores, ...programs]);

  for (const path of [home.folder, dirname(home.socket), OUTSIDE_FOLDER]) await layout.restrict(path, "none", true);
  for (const { path, access } of denied) await layout.restrict(path, access === "none" ? access : "read", true);
  for (const path of [...repository.stores, ...git.all.filter((path) => !isInside(path, cwd))])
    await layout.restrict(path, "read", true);
  for (const path of guarded)
    await layout.restrict(path, "read", (await files.realPath(path).catch(() => path)) !== path);
  layout.set({ path: outputFolder, access: "read", isFolder: true });
  await layout.allowWriting(temporaryFolder(context));
  return layout.areas;
}

/** Hides each secret that no allow rule names. Skills and programs inside a secret folder stay readable. */
async function hideSecrets(layout: Layout, context: ToolEnvironment, needed: string[]): Promise<void> {
  const [secrets, allowed] = await Promise.all([secretPathsOf(context), allowedPaths(context)]);
  for (const secret of secrets.filter((path) => !allowed.includes(path))) {
    await layout.restrict(secret, "blank", true);
    const skills = ["skills", "agent/skills", "plugins/cache"].map((name) => join(secret, name));
    for (const path of [...skills, ...allowed, ...needed].filter((path) => isInside(secret, path)))
      await layout.reveal(path, context.home.folder);
  }
}

/** Returns the files and whole folders that a `read` allow rule or a remembered approval names literally. */
export async function allowedPaths(context: ToolEnvironment): Promise<string[]> {
  const { system, cwd } = context;
  const named = (await allowRulesOf(context)).flatMap((rule) =>
    rule.tool === "read" && rule.pattern ? namedPaths(rule.pattern, contextOfRule(rule, context)) : [],
  );
  // The agent may have made a link in the thread's folder, so a rule does not follow links there.
  return Promise.all(named.map((path) => (isInside(cwd, path) ? path : system.files.realPath(path))));
}

/** Resolves links in the PATH entries under `SHARED_FOLDERS`. Version managers put links in /run, which is hidden. */
export async function visiblePath(files: Files, path: string): Promise<string> {
  const entries = path.split(":").map((entry) => {
    const isShared = SHARED_FOLDERS.some((folder) => isInside(folder, entry));
    return isShared ? files.realPath(entry).catch(() => entry) : entry;
  });
  return (await Promise.all(entries)).join(":");
}

class Layout {
  readonly #files: Files;
  readonly #areas = new Map<string, Area>();

  constructor(files: Files) {
    this.#files = files;
  }

  get areas(): Area[] {
    return [...this.#areas.values()].sort((a, b) => a.path.length - b.path.length);
  }

  set(area: Area): void {
    this.#areas.set(area.path, area);
  }

  /** Makes a path writable. A path that is missing will be created as a folder. */
  async allowWriting(path: string): Promise<void> {
    this.set({ path, access: "write", isFolder: (await this.#files.stat(path))?.kind !== "file" });
  }

  /** Makes a path inside a hidden folder readable, unless it is in `secret`. */
  async reveal(given: string, secret: string): Promise<void> {
    const found = await this.#locate(given);
    if (found === undefined || this.#areas.has(found.path) || isInside(secret, found.path)) return;
    if (this.#accessAt(found.path) === "none") this.set({ ...found, access: "read" });
  }

  /**
   * Reduces access to a path's real location, and never adds any. A command cannot move an area, but could move its
   * parent folder and put another in its place. `isPinned` prevents that by making the parent folders areas too.
   */
  async restrict(given: string, to: "read" | "none" | "blank", isPinned = false): Promise<void> {
    const access = to === "blank" ? "none" : to;
    const found = await this.#locate(given);
    const before = found && this.#accessAt(found.path);
    if (found === undefined || before === "none" || before === access) return;
    this.set({ ...found, access, isBlank: to === "blank" });
    for (let path = dirname(found.path); isPinned && !this.#areas.has(path); path = dirname(path)) {
      if (this.#accessAt(path) !== "write") return;
      this.set({ path, access: "write", isFolder: true });
    }
  }

  #accessAt(path: string): Area["access"] {
    return this.#areas.get(path)?.access ?? (path === "/" ? "read" : this.#accessAt(dirname(path)));
  }

  async #locate(given: string): Promise<Omit<Area, "access"> | undefined> {
    const info = await this.#files.stat(given).catch(() => undefined);
    return info && { path: await this.#files.realPath(given), isFolder: info.kind === "folder" };
  }
}
