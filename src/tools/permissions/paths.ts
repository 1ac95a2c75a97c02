// Matches real paths against the patterns of read(...) and edit(...) rules.

import { homedir } from "node:os";
import { join, relative, resolve } from "node:path";
import { alternativesOf } from "../../config/permissions/braces.ts";
import { isInside } from "../paths.ts";
import { pathMatcher } from "../search/wildcards.ts";
import type { ToolEnvironment } from "../tool.ts";

type PathContext = Pick<ToolEnvironment, "system" | "cwd" | "env">;

/** A pattern is split into a `base` with no wildcard, and the pattern for what is `below` it, which may be empty. */
interface Anchored {
  base: string;
  below: string;
}

/** How closely an allow rule must name a path: with any pattern, with no wildcard, or from inside a given folder. */
export type Precision = "any" | "exact" | { inside: string };

export async function allowsPath(pattern: string, path: string, precision: Precision, context: PathContext) {
  for (const { base, below } of anchorsOf(pattern, context)) {
    if (precision === "exact" && below !== "") continue;
    // The agent may have made a link in the thread's folder, so a rule does not follow links there.
    const real = isInside(context.cwd, base) ? base : await realOf(base, context);
    if (typeof precision === "object" && !isInside(precision.inside, real)) continue;
    if (matcherFor({ base: real, below })(path)) return true;
  }
  return false;
}

/**
 * Returns a test of whether a deny pattern covers a path, ignoring case. A folder's pattern covers its contents, and a
 * name with no slash matches anywhere.
 */
export async function pathDenier(pattern: string, context: PathContext): Promise<(path: string) => boolean> {
  const anchors = anchorsOf(pattern, context);
  const linked = await Promise.all(anchors.map(async (each) => ({ ...each, base: await realOf(each.base, context) })));
  const anywhere = alternativesOf(pattern).flatMap((name) => (isBareName(name) ? atAnyDepth("/", name) : []));
  const broadly = ({ base, below }: Anchored) =>
    matcherFor({ base: base.toLowerCase(), below: `${below.toLowerCase() || "."}/**` });
  const [inside, outside] = [[...anchors, ...linked].map(broadly), anywhere.map(broadly)];
  // Skip `outside` for paths in the thread's folder, or a name that matches a parent folder would deny them all.
  return (path) =>
    [...inside, ...(isInside(context.cwd, path) ? [] : outside)].some((matches) => matches(path.toLowerCase()));
}

/** Returns the files and whole folders that a pattern names literally. */
export function namedPaths(pattern: string, context: PathContext): string[] {
  return anchorsOf(pattern, context).flatMap(({ base, below }) => (below === "" || below === "**" ? base : []));
}

/** Says where to search for the files that a pattern's wildcards match. `mayMatch` is a quick test of a name alone. */
export function searchesOf(pattern: string, context: PathContext) {
  return anchorsOf(pattern, context).flatMap(({ base, below }) => {
    const segments = below.replace(/(^|\/)\*\*$/, "").split("/");
    const last = segments.at(-1);
    if (!last) return [];
    const matches = pathMatcher(`./${last.toLowerCase()}`);
    const depth = segments.includes("**") ? Infinity : segments.length - 1;
    return [{ base, depth, mayMatch: (name: string) => matches(name.normalize().toLowerCase()) }];
  });
}

/** Returns a pattern that matches this path and no other. */
export function exactPattern(path: string, cwd: string): string {
  return (isInside(cwd, path) ? `./${relative(cwd, path)}` : path)
    .replace(/[\\*?[\]{}]/g, "\\$&")
    .replace(/^\.\/$/, "./.");
}

function anchorsOf(pattern: string, { cwd, env }: PathContext): Anchored[] {
  // Following a link and hiding a file need the exact bytes of its name, so both Unicode forms are tried.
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

/** A bare name has no slash in it. As in .gitignore, it matches at any depth. */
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
