// Holds real paths against the patterns of read(...) and edit(...).
import { homedir } from "node:os";
import { join, relative, resolve } from "node:path";
import { isInside } from "../paths.ts";
import { alternativesOf, pathMatcher } from "../search/wildcards.ts";
import type { ToolEnvironment } from "../tool.ts";

type PathContext = Pick<ToolEnvironment, "system" | "cwd" | "env">;

/** A path with no wildcard, and the pattern for what is below it, if there is one. */
interface Anchored {
  base: string;
  below: string;
}

/** How closely a rule must name a path: in any way, with no wildcard, or from a start inside this folder. */
export type Precision = "any" | "exact" | { inside: string };

export async function allowsPath(
  pattern: string,
  path: string,
  precision: Precision,
  place: PathContext,
): Promise<boolean> {
  for (const { base, below } of anchorsOf(pattern, place)) {
    if (precision === "exact" && below !== "") continue;
    // A link in the folder may be the agent's own work, and must not carry a rule to somewhere else.
    const real = isInside(place.cwd, base) ? base : await realOf(base, place);
    if (typeof precision === "object" && !isInside(precision.inside, real)) continue;
    if (matcherFor({ base: real, below })(path)) return true;
  }
  return false;
}

/** Denying a folder denies what is in it, a bare name is denied everywhere, and case does not count. */
export async function pathDenier(pattern: string, place: PathContext): Promise<(path: string) => boolean> {
  const anchors = anchorsOf(pattern, place);
  const linked = await Promise.all(
    anchors.map(async ({ base, below }) => ({ base: await realOf(base, place), below })),
  );
  const anywhere = alternativesOf(pattern).flatMap((name) => (isBareName(name) ? atAnyDepth("/", name) : []));
  const broadly = ({ base, below }: Anchored) =>
    matcherFor({ base: base.toLowerCase(), below: `${below.toLowerCase() || "."}/**` });
  const [inside, outside] = [[...anchors, ...linked].map(broadly), anywhere.map(broadly)];
  // The names of the folders above the thread's own must not deny all that is in it.
  return (path) =>
    [...inside, ...(isInside(place.cwd, path) ? [] : outside)].some((matches) => matches(path.toLowerCase()));
}

/** The files and whole folders that a pattern names outright. */
export function namedPaths(pattern: string, place: PathContext): string[] {
  return anchorsOf(pattern, place).flatMap(({ base, below }) => (below === "" || below === "**" ? base : []));
}

/** Where to look for what a pattern's wildcards cover. `mayMatch` is a quick test of a name alone. */
export function searchesOf(pattern: string, place: PathContext) {
  return anchorsOf(pattern, place).flatMap(({ base, below }) => {
    const segments = below.replace(/(^|\/)\*\*$/, "").split("/");
    const last = segments.at(-1);
    if (!last) return [];
    const matches = pathMatcher(`./${last.toLowerCase()}`);
    const depth = segments.includes("**") ? Infinity : segments.length - 1;
    return [{ base, depth, mayMatch: (name: string) => matches(name.normalize().toLowerCase()) }];
  });
}

/** The pattern for this path and no other. */
export function exactPattern(path: string, cwd: string): string {
  return (isInside(cwd, path) ? `./${relative(cwd, path)}` : path)
    .replace(/[\\*?[\]{}]/g, "\\$&")
    .replace(/^\.\/$/, "./.");
}

function anchorsOf(pattern: string, { cwd, env }: PathContext): Anchored[] {
  // A link is followed, and the sandbox hides a file, only under the very bytes of its name.
  const spellings = new Set([pattern, pattern.normalize("NFC"), pattern.normalize("NFD")]);
  return [...spellings].flatMap(alternativesOf).flatMap((whole) => {
    const isInHome = /^~(\/|$)/.test(whole);
    const start = isInHome ? env.HOME || homedir() : whole.startsWith("/") ? "/" : cwd;
    const segments = whole
      .replace(/\/$/, "/**")
      .slice(isInHome ? 1 : 0)
      .split("/");
    const wild = segments.findIndex((segment) => /[*?[]/.test(segment.replace(/\\./gs, "")));
    const literal = segments.splice(0, wild === -1 ? Infinity : wild).map((name) => name.replace(/\\(.)/gs, "$1"));
    const anchored = { base: resolve(join(start, ...literal)), below: segments.join("/") };
    return isBareName(whole) ? [anchored, atAnyDepth(cwd, whole)] : [anchored];
  });
}

/** As in .gitignore, it matches at any depth. */
function isBareName(pattern: string): boolean {
  return !pattern.replace(/\/$/, "").includes("/") && !/^(~|\.\.?)\/?$/.test(pattern);
}

function atAnyDepth(base: string, name: string): Anchored {
  return { base, below: `**/${name.replace(/\/$/, "/**")}` };
}

function matcherFor({ base, below }: Anchored): (path: string) => boolean {
  const folder = base.normalize();
  if (below === "") return (path) => path.normalize() === folder;
  const matches = pathMatcher(`./${below}`);
  return (path) => isInside(folder, path.normalize()) && matches(relative(folder, path.normalize()));
}

function realOf(path: string, { system }: PathContext): Promise<string> {
  return system.files.realPath(path).catch(() => path);
}
