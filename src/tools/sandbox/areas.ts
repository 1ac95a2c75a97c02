// Which parts of the file system a sandboxed command can write, read, or not see at all.

import { basename, dirname, join, resolve } from "node:path";
import { OUTSIDE_FOLDER } from "../../config/home.ts";
import { rememberedRules } from "../../config/permissions/approvals.ts";
import { repositoryOf } from "../../config/repository.ts";
import type { Files } from "../../system/files/files.ts";
import type { Area } from "../../system/sandbox/walls.ts";
import { isInside } from "../paths.ts";
import { namedPaths } from "../permissions/paths.ts";
import { gitPathsOf, secretPathsOf } from "../permissions/protected.ts";
import { parseRules, rulesOf, startOf } from "../permissions/rules.ts";
import type { ToolContext, ToolEnvironment } from "../tool.ts";
import { deniedAreas } from "./denied.ts";

/** Other programs keep their sockets and scratch files here. */
const SHARED_FOLDERS = [
  "/run",
  "/var/run",
  "/tmp",
  "/var/tmp",
  ...(process.platform === "darwin" ? ["/var/folders"] : []),
];

/** It goes when the thread is deleted. */
export function temporaryFolder({ outputFolder }: ToolContext): string {
  return join(outputFolder, "tmp");
}

/** The folder, and those that the settings add. */
export async function writableFolders({ system, settings, home, cwd, env }: ToolEnvironment): Promise<string[]> {
  const named = settings.sandbox.writable.flatMap((given) => {
    if (!given.startsWith("~")) return resolve(cwd, given);
    return env.HOME ? resolve(join(env.HOME, given.slice(1))) : [];
  });
  // One inside another adds nothing, and a command could swap it for a link to anywhere.
  const outermost = named.filter((path) => ![cwd, ...named].some((other) => other !== path && isInside(other, path)));
  const real = await Promise.all(outermost.map((path) => system.files.realPath(path)));
  return [...new Set([cwd, ...real.filter((path) => !isInside(home.folder, path))])];
}

/** `guarded` are the paths with guarded names that the writable folders hold now. */
export async function areasFor(context: ToolContext, writable: string[], guarded: string[]): Promise<Area[]> {
  const { system, settings, home, cwd, env, outputFolder } = context;
  const { files } = system;
  const layout = new Layout(files);
  const repository = await repositoryOf(files, cwd);
  const [denied, git] = await Promise.all([deniedAreas(context), gitPathsOf(context)]);

  for (const path of SHARED_FOLDERS) await layout.narrow(path, "none");
  // What commands need may itself lie in a shared folder.
  const needed = [
    env.HOME,
    repository.root,
    ...repository.stores,
    ...(settings.sandbox.network ? ["/etc/resolv.conf"] : []),
  ];
  const programs = (env.PATH ?? "").split(":").filter((path) => !writable.some((folder) => isInside(folder, path)));
  // A virtualenv or a toolchain keeps its libraries beside its bin.
  const prefixes = programs.flatMap((path) => (basename(path) === "bin" ? dirname(path) : []));
  for (const path of [...needed, ...prefixes, ...programs])
    if (path?.startsWith("/")) await layout.reveal(path, home.folder);
  for (const path of writable) await layout.open(path);

  await hideSecrets(layout, context, [...repository.stores, ...programs]);

  for (const path of [home.folder, dirname(home.socket), OUTSIDE_FOLDER]) await layout.narrow(path, "none", true);
  for (const { path, access } of denied) await layout.narrow(path, access === "none" ? access : "read", true);
  for (const path of [...repository.stores, ...git.all.filter((path) => !isInside(path, cwd))])
    await layout.narrow(path, "read", true);
  for (const path of guarded)
    await layout.narrow(path, "read", (await files.realPath(path).catch(() => path)) !== path);
  layout.set({ path: outputFolder, access: "read", isFolder: true });
  await layout.open(temporaryFolder(context));
  return layout.areas;
}

/** An allow rule that names such a place opens it. Skills and programs that lie in one are no secret. */
async function hideSecrets(layout: Layout, place: ToolEnvironment, needed: string[]): Promise<void> {
  const [secrets, allowed] = await Promise.all([secretPathsOf(place), allowedPaths(place)]);
  for (const secret of secrets.filter((path) => !allowed.includes(path))) {
    await layout.narrow(secret, "blank", true);
    const skills = ["skills", "agent/skills", "plugins/cache"].map((name) => join(secret, name));
    for (const path of [...skills, ...allowed, ...needed].filter((path) => isInside(secret, path)))
      await layout.reveal(path, place.home.folder);
  }
}

/** The files and whole folders that a `read` rule or a remembered approval names outright. */
export async function allowedPaths(place: ToolEnvironment): Promise<string[]> {
  const { system, home, cwd, project = cwd } = place;
  const remembered = parseRules(await rememberedRules(system.files, home, project).catch(() => []));
  const named = [...rulesOf("allow", place), ...remembered].flatMap((rule) =>
    rule.tool === "read" && rule.pattern ? namedPaths(rule.pattern, startOf(rule, place)) : [],
  );
  // A link in the folder may be the agent's own work, and must not carry a rule to somewhere else.
  return Promise.all(named.map((path) => (isInside(cwd, path) ? path : system.files.realPath(path))));
}

/** Version managers put links under /run on PATH, and those are not there in the sandbox. */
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

  /** What is missing will be made as a folder. */
  async open(path: string): Promise<void> {
    this.set({ path, access: "write", isFolder: (await this.#files.stat(path))?.kind !== "file" });
  }

  /** Lets something inside a hidden folder be read, unless it is in `secret`. */
  async reveal(given: string, secret: string): Promise<void> {
    const found = await this.#locate(given);
    if (found === undefined || this.#areas.has(found.path) || isInside(secret, found.path)) return;
    if (this.#accessAt(found.path) === "none") this.set({ ...found, access: "read" });
  }

  /**
   * Only ever takes rights away, wherever a link leads. A command cannot move an area, but could move a folder above
   * it and put its own in that place, so with `isPinned` those become areas too.
   */
  async narrow(given: string, to: "read" | "none" | "blank", isPinned = false): Promise<void> {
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
