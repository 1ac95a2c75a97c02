// Finds the folders in which people keep instructions, skills and commands, for Tiller or for other agents.
import { join } from "node:path";
import type { Environment } from "../../base/environment.ts";
import type { Files } from "../../system/files/files.ts";
import { findRepositoryRoot, foldersUpFrom } from "../repository.ts";

export interface SearchContext {
  files: Files;
  /** Tiller's home folder, not the user's. */
  home: string;
  cwd: string;
  env: Environment;
}

/** A path, and the root of the project that it belongs to. `project` is absent for the person's own folders. */
export interface Folder {
  path: string;
  project?: string;
}

export type OwnedName = [owner: "tiller" | "agents" | "claude" | "codex" | "opencode" | "pi", name: string];

/** Returns the folders from `cwd` up to its repository's root. Outside a repository, it returns only `cwd`. */
export async function projectFolders(files: Files, cwd: string): Promise<Folder[]> {
  const project = (await findRepositoryRoot(files, cwd)) ?? cwd;
  const paths = foldersUpFrom(cwd);
  return paths.slice(0, paths.indexOf(project) + 1).map((path) => ({ path, project }));
}

/**
 * Returns paths such as `.claude/skills` for each pair in `names`, whether or not they exist. The project's come first,
 * nearest first, and then the person's own.
 */
export async function ownerFolders(context: SearchContext, names: OwnedName[]): Promise<Folder[]> {
  const inProject = (await projectFolders(context.files, context.cwd)).flatMap(({ path, project }) =>
    names.map(([owner, name]) => ({ path: join(path, `.${owner}`, name), project })),
  );
  const personal = names.flatMap(([owner, name]) => {
    const home = homeOf(owner, context);
    return home ? [{ path: join(home, name) }] : [];
  });
  return [...inProject, ...personal];
}

/** Returns the folder in which a program keeps the person's own settings. */
export function homeOf(owner: string | undefined, { home, env }: Pick<SearchContext, "home" | "env">) {
  const inHome = (path: string) => env.HOME && join(env.HOME, path);
  const homes: Record<string, string | undefined> = {
    tiller: home,
    agents: inHome(".agents"),
    claude: env.CLAUDE_CONFIG_DIR || inHome(".claude"),
    codex: env.CODEX_HOME || inHome(".codex"),
    opencode: env.XDG_CONFIG_HOME ? join(env.XDG_CONFIG_HOME, "opencode") : inHome(".config/opencode"),
    pi: env.PI_CODING_AGENT_DIR || inHome(".pi/agent"),
    qwen: env.QWEN_HOME || inHome(".qwen"),
    gemini: env.GEMINI_CLI_HOME ? join(env.GEMINI_CLI_HOME, ".gemini") : inHome(".gemini"),
  };
  return homes[owner ?? ""];
}

/** Lists a folder without its hidden entries. A folder that cannot be read counts as empty. */
export async function visibleIn(files: Files, folder: string): Promise<string[]> {
  const names = await files.list(folder).catch(() => []);
  return names.filter((name) => !name.startsWith(".") && name !== "node_modules");
}
