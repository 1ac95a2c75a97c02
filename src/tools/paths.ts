import { basename, dirname, join, relative, resolve, sep } from "node:path";
import type { Access, ToolContext } from "./tool.ts";

export function isInside(folder: string, path: string): boolean {
  return path === folder || path.startsWith(folder.endsWith(sep) ? folder : folder + sep);
}

/** Formats a path for the model and for people: relative inside the thread's folder, and absolute elsewhere. */
export function shownPath(path: string, cwd: string): string {
  return isInside(cwd, path) ? relative(cwd, path) || "." : path;
}

function namedPath(given: string, { cwd, env }: ToolContext): string {
  if (given.includes("\0")) throw new Error("A path cannot hold a NUL character.");
  if (given !== "~" && !given.startsWith("~/")) return resolve(cwd, given);
  if (!env.HOME) throw new Error("HOME is not set, so ~ has no meaning here. Give the full path.");
  return resolve(cwd, join(env.HOME, given.slice(1)));
}

/** Returns the real path. Tools use only this result, so the file that the rules check is the file that is used. */
export function locate(given: string, context: ToolContext): Promise<string> {
  return context.system.files.realPath(namedPath(given, context));
}

/** Returns whether the last part of a path is a symbolic link. */
export async function isLink(given: string, context: ToolContext): Promise<boolean> {
  const named = namedPath(given, context);
  const [real, folder] = await Promise.all([locate(named, context), locate(dirname(named), context)]);
  return real !== join(folder, basename(named));
}

export async function readAccess({ path = "." }: { path?: string }, context: ToolContext): Promise<Access[]> {
  return [{ type: "read", path: await locate(path, context) }];
}

export async function editAccess({ path }: { path: string }, context: ToolContext): Promise<Access[]> {
  const real = await locate(path, context);
  // A file's hard links change with it, so the rules for each of them apply too.
  const { inside } = await hardLinksOf(real, context);
  const others = inside.map((other): Access => ({ type: "edit", path: other, named: other }));
  return [{ type: "edit", path: real, named: namedPath(path, context) }, ...others];
}

/** Returns a file's other hard links in the thread's folder, and counts those that lie elsewhere. */
export async function hardLinksOf(path: string, context: ToolContext): Promise<{ inside: string[]; outside: number }> {
  const { files } = context.system;
  // Ignore errors here, so that the permission rules still check the path. The call fails later, on opening it.
  const { kind, links = 1 } = (await files.stat(path).catch(() => undefined)) ?? {};
  if (kind !== "file" || links <= 1) return { inside: [], outside: 0 };
  const inside = await files.hardLinks(path, context.cwd);
  return { inside, outside: links - 1 - inside.length };
}
