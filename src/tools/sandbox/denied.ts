// Finds the paths that deny rules cover, and wraps a command or an outside agent so that it cannot reach them.
import { basename } from "node:path";
import { Failure } from "../../base/failure.ts";
import { repositoryOf } from "../../config/repository.ts";
import type { Area, SandboxLaunch } from "../../system/sandbox/policy.ts";
import { findMatches } from "../../system/sandbox/scan.ts";
import { isInside } from "../paths.ts";
import { namedPaths, pathDenier, searchesOf } from "../permissions/paths.ts";
import { contextOfRule, rulesOf, type ScopedRule } from "../permissions/rules.ts";
import type { ToolEnvironment } from "../tool.ts";

export type DeniedArea = Area & { rule: string };

const MAX_SEARCHED_FOLDERS = 50_000;
/** Each hidden file needs a mount of its own. */
const MAX_HIDDEN_FILES = 300;

/** Returns the existing paths that rules deny, parents before children. Returns none if the sandbox is off. */
export async function deniedAreas(context: ToolEnvironment): Promise<DeniedArea[]> {
  if (context.settings.sandbox.enabled === false) return [];
  const rules = rulesOf("deny", context).filter(({ tool }) => tool === "read" || tool === "edit");
  const found = (await Promise.all(rules.map((rule) => areasOf(rule, context)))).flat();
  const kept: DeniedArea[] = [];
  const hiddenFirst = (a: Area, b: Area) => a.path.length - b.path.length || a.access.localeCompare(b.access);
  for (const area of found.sort(hiddenFirst)) {
    const covers = ({ path, access }: Area) => isInside(path, area.path) && [area.access, "none"].includes(access);
    if (!kept.some(covers)) kept.push(area);
  }
  return kept;
}

async function areasOf(rule: ScopedRule, threadContext: ToolEnvironment): Promise<DeniedArea[]> {
  const { pattern, text, isUntrusted } = rule;
  if (pattern === undefined) return [];
  const context = contextOfRule(rule, threadContext);
  const { files } = context.system;
  const denies = await pathDenier(pattern, context);
  const paths = namedPaths(pattern, context);
  for (const { base, depth, mayMatch } of searchesOf(pattern, context)) {
    // If a `**` pattern starts above the project, search only the project. Otherwise it could search the whole disk.
    const top = depth === Infinity && isInside(base, context.cwd) ? context.cwd : base;
    const isMatch = (name: string, path: string) => mayMatch(name) && denies(path);
    const matches = await findMatches(top, { depth, maxFolders: MAX_SEARCHED_FOLDERS, isMatch });
    if (matches === undefined) {
      const limit = `over ${MAX_SEARCHED_FOLDERS} folders would have to be searched`;
      throw new Failure("settings", `The rule ${text} cannot be held: ${limit}. Begin its pattern with a folder.`);
    }
    paths.push(...matches);
  }
  const areas = paths.map(async (named): Promise<DeniedArea[]> => {
    const info = await files.stat(named).catch(() => undefined);
    const path = info && (await files.realPath(named));
    // An untrusted project's rule must not hide the person's own settings from their agent.
    if (path === undefined || (isUntrusted && !isInside(context.cwd, path))) return [];
    return [{ path, access: rule.tool === "read" ? "none" : "read", isFolder: info?.kind === "folder", rule: text }];
  });
  return (await Promise.all(areas)).flat();
}

/** Returns a wrapper that restricts a program in these areas, and nowhere else. `what` names the program in errors. */
export async function hidingWrapper(
  areas: DeniedArea[],
  context: ToolEnvironment,
  what: string,
): Promise<(launch: SandboxLaunch) => SandboxLaunch> {
  const [first] = areas;
  if (first === undefined) return (launch) => launch;
  const found = await context.system.sandbox.find(context.env, (path) => isInside(context.cwd, path));
  if ("problem" in found) {
    throw new Failure(
      "settings",
      `${what} cannot be held to ${first.rule} without a sandbox, and ${found.problem}. ${found.fix}. Or set ` +
        '"sandbox": { "enabled": false }, and path rules bind only the tools that name a file.',
    );
  }
  const { root } = await repositoryOf(context.system.files, context.cwd);
  const splitting = areas.map((area) => (root && isInside(root, area.path) ? splitIntoFiles(area) : area));
  const parts = (await Promise.all(splitting)).flat();
  return (launch) => found.hide(parts, launch);
}

/**
 * Replaces a hidden folder with one area for each of its files. If the whole folder were hidden, git would see the
 * files as deleted and could commit that, whereas git refuses to add a file that is hidden individually.
 */
async function splitIntoFiles(area: Area): Promise<Area[]> {
  if (!area.isFolder || area.access !== "none") return [area];
  const search = { depth: Infinity, maxFolders: MAX_HIDDEN_FILES };
  const files = await findMatches(area.path, { ...search, isMatch: (_name, _path, entry) => entry.isFile() });
  const skipped = await findMatches(area.path, { ...search, isMatch: (name) => /^(\.git|node_modules)$/.test(name) });
  if (files === undefined || files.length > MAX_HIDDEN_FILES || skipped?.length !== 0) return [area];
  return [{ ...area, access: "read" }, ...files.map((path) => ({ ...area, path, isFolder: false }))];
}

/** Returns a hint for a failed command whose output mentions a hidden path. */
export function hintAboutDenied(areas: DeniedArea[], output: string): string[] {
  const met = areas.filter(({ path }) => output.includes(basename(path)));
  if (met.length === 0) return [];
  const rules = [...new Set(met.map(({ rule }) => rule))].join(", ");
  return [
    `The settings deny ${rules}, which may be why this failed. With git, name the other files, or exclude these.`,
  ];
}
