// The files that deny rules keep from commands and outside agents, and the wrapper that hides only those.
import { basename } from "node:path";
import { Failure } from "../../base/failure.ts";
import { repositoryOf } from "../../config/repository.ts";
import { findMatches } from "../../system/sandbox/survey.ts";
import type { Area, SandboxLaunch } from "../../system/sandbox/walls.ts";
import { isInside } from "../paths.ts";
import { namedPaths, pathDenier, searchesOf } from "../permissions/paths.ts";
import { type PlacedRule, rulesOf, startOf } from "../permissions/rules.ts";
import type { ToolEnvironment } from "../tool.ts";

export type DeniedArea = Area & { rule: string };

const MAX_SEARCHED_FOLDERS = 50_000;
/** Each is a mount of its own. */
const MAX_HIDDEN_FILES = 300;

/** What exists now and meets a `read` or `edit` rule, shallowest first. None if the person has turned the sandbox off. */
export async function deniedAreas(place: ToolEnvironment): Promise<DeniedArea[]> {
  if (place.settings.sandbox.enabled === false) return [];
  const rules = rulesOf("deny", place).filter(({ tool }) => tool === "read" || tool === "edit");
  const found = (await Promise.all(rules.map((rule) => areasOf(rule, place)))).flat();
  const kept: DeniedArea[] = [];
  const hiddenFirst = (a: Area, b: Area) => a.path.length - b.path.length || a.access.localeCompare(b.access);
  for (const area of found.sort(hiddenFirst)) {
    const covers = ({ path, access }: Area) => isInside(path, area.path) && [area.access, "none"].includes(access);
    if (!kept.some(covers)) kept.push(area);
  }
  return kept;
}

async function areasOf(rule: PlacedRule, thread: ToolEnvironment): Promise<DeniedArea[]> {
  const { pattern, text, isUntrusted } = rule;
  if (pattern === undefined) return [];
  const place = startOf(rule, thread);
  const { files } = place.system;
  const denies = await pathDenier(pattern, place);
  const paths = namedPaths(pattern, place);
  for (const { base, depth, mayMatch } of searchesOf(pattern, place)) {
    // A pattern that starts above the project would otherwise have the whole disk searched.
    const top = depth === Infinity && isInside(base, place.cwd) ? place.cwd : base;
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
    // A stranger's rule must not hide the person's own settings from their agent.
    if (path === undefined || (isUntrusted && !isInside(place.cwd, path))) return [];
    return [{ path, access: rule.tool === "read" ? "none" : "read", isFolder: info?.kind === "folder", rule: text }];
  });
  return (await Promise.all(areas)).flat();
}

/** The same program with all of the person's rights, except to these areas. `what` names it in the refusal. */
export async function hider(
  areas: DeniedArea[],
  place: ToolEnvironment,
  what: string,
): Promise<(launch: SandboxLaunch) => SandboxLaunch> {
  const [first] = areas;
  if (first === undefined) return (launch) => launch;
  const found = await place.system.sandbox.find(place.env, (path) => isInside(place.cwd, path));
  if (!("problem" in found)) {
    const { root } = await repositoryOf(place.system.files, place.cwd);
    const parts = await Promise.all(areas.map((area) => (root && isInside(root, area.path) ? fileByFile(area) : area)));
    return (launch) => found.hide(parts.flat(), launch);
  }
  throw new Failure(
    "settings",
    `${what} cannot be held to ${first.rule} without a sandbox, and ${found.problem}. ${found.fix}. Or set ` +
      '"sandbox": { "enabled": false }, and path rules bind only the tools that name a file.',
  );
}

/** Git would take the files of an emptied folder for deleted, and commit that. It refuses to add a hidden file. */
async function fileByFile(area: Area): Promise<Area[]> {
  if (!area.isFolder || area.access !== "none") return [area];
  const search = { depth: Infinity, maxFolders: MAX_HIDDEN_FILES };
  const files = await findMatches(area.path, { ...search, isMatch: (_name, _path, entry) => entry.isFile() });
  const skipped = await findMatches(area.path, { ...search, isMatch: (name) => /^(\.git|node_modules)$/.test(name) });
  if (files === undefined || files.length > MAX_HIDDEN_FILES || skipped?.length !== 0) return [area];
  return [{ ...area, access: "read" }, ...files.map((path) => ({ ...area, path, isFolder: false }))];
}

/** For the output of a command that has failed, where a hidden path may be the cause. */
export function hintAt(areas: DeniedArea[], output: string): string[] {
  const met = areas.filter(({ path }) => output.includes(basename(path)));
  if (met.length === 0) return [];
  const rules = [...new Set(met.map(({ rule }) => rule))].join(", ");
  return [
    `The settings deny ${rules}, which may be why this failed. With git, name the other files, or exclude these.`,
  ];
}
