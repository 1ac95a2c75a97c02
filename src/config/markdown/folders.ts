// Where people keep what they write for their agents, Tiller's or another's.
import { join } from "node:path";
import type { Environment } from "../../base/environment.ts";
import type { Files } from "../../system/files/files.ts";
import { findRepositoryRoot, foldersUpFrom } from "../repository.ts";

export interface SearchPlace {
  files: Files;
  /** Tiller's. */
  home: string;
  cwd: string;
  env: Environment;
}

/** `project` is the root of the project that it belongs to, unless it is the person's own. */
export interface Folder {
  path: string;
  project?: string;
}

type Owner = "tiller" | "agents" | "claude" | "codex" | "opencode" | "pi";

/** From the folder up to the root of its repository. Outside a repository, only the folder. */
export async function projectFolders(files: Files, cwd: string): Promise<Folder[]> {
  const project = (await findRepositoryRoot(files, cwd)) ?? cwd;
  const paths = foldersUpFrom(cwd);
  return paths.slice(0, paths.indexOf(project) + 1).map((path) => ({ path, project }));
}

/** Each owner's folder of that name: the project's from the nearest, and then the person's. They may not exist. */
export async function usualFolders(place: SearchPlace, names: [Owner, string][]): Promise<Folder[]> {
  const inProject = (await projectFolders(place.files, place.cwd)).flatMap(({ path, project }) =>
    names.map(([owner, name]) => ({ path: join(path, `.${owner}`, name), project })),
  );
  const personal = names.flatMap(([owner, name]) => {
    const home = homeOf(owner, place);
    return home ? [{ path: join(home, name) }] : [];
  });
  return [...inProject, ...personal];
}

/** The folder in which a program keeps the person's own settings. */
export function homeOf(
  owner: string | undefined,
  { home, env }: Pick<SearchPlace, "home" | "env">,
): string | undefined {
  const inHome = (path: string) => env.HOME && join(env.HOME, path);
  switch (owner) {
    case "tiller":
      return home;
    case "agents":
      return inHome(".agents");
    case "claude":
      return env.CLAUDE_CONFIG_DIR || inHome(".claude");
    case "codex":
      return env.CODEX_HOME || inHome(".codex");
    case "opencode":
      return env.XDG_CONFIG_HOME ? join(env.XDG_CONFIG_HOME, "opencode") : inHome(".config/opencode");
    case "pi":
      return env.PI_CODING_AGENT_DIR || inHome(".pi/agent");
    case "qwen":
      return env.QWEN_HOME || inHome(".qwen");
    case "gemini":
      return env.GEMINI_CLI_HOME ? join(env.GEMINI_CLI_HOME, ".gemini") : inHome(".gemini");
    default:
      return undefined;
  }
}

/** The names in a folder that are not hidden. None if it cannot be listed. */
export async function visibleIn(files: Files, folder: string): Promise<string[]> {
  const names = await files.list(folder).catch(() => []);
  return names.filter((name) => !name.startsWith(".") && name !== "node_modules");
}
