import type { Dirent } from "node:fs";
import { chmod, lstat, readdir, rename, stat } from "node:fs/promises";
import { dirname, join } from "node:path";

export interface FoundPath {
  path: string;
  /** This value changes when another file replaces the one at the path. */
  identity: string;
  isLink: boolean;
}

export const HELD_SUFFIX = ".held";

/** The scan runs before and after each command, so it must stay quick in any project. */
const MAX_SCANNED_FOLDERS = 500;
const OWNER_WRITES = 0o200;
const SKIPPED = "node_modules";
/** Git treats any folder that has these entries as a repository, whatever its name. */
const REPOSITORY_ENTRIES = ["HEAD", "objects", "refs"];

/**
 * Finds entries with one of the lower-case `names`, and the HEAD of any folder that git would treat as a repository. It
 * looks `depth` folders below the root, and follows no link.
 */
export async function findNamedEntries(root: string, names: string[], depth: number): Promise<FoundPath[]> {
  const paths: string[] = [];
  const visit = async (folder: string) => {
    const entries = await readdir(folder, { withFileTypes: true }).catch(() => []);
    if (REPOSITORY_ENTRIES.every((wanted) => entries.some(({ name }) => name === wanted)))
      paths.push(join(folder, "HEAD"));
    return entries.flatMap((entry) => {
      const isNamed = names.includes(entry.name.toLowerCase());
      if (isNamed) paths.push(join(folder, entry.name));
      return !isNamed && entry.isDirectory() && entry.name !== SKIPPED && !entry.name.endsWith(HELD_SUFFIX)
        ? join(folder, entry.name)
        : [];
    });
  };
  let folders = [root];
  for (let level = 0, left = MAX_SCANNED_FOLDERS; level <= depth; level++) {
    left -= folders.length;
    folders = (await Promise.all(folders.map(visit))).flat().slice(0, left);
  }
  const found = paths.sort().map(async (path) => {
    const [own, target] = await Promise.all([lstat, stat].map((look) => look(path).catch(() => undefined)));
    // The identity has several parts, since inode numbers are soon reused, and a link's target may appear later.
    return own
      ? [{ path, identity: `${own.ino}-${own.birthtimeMs}-${target?.ino}`, isLink: own.isSymbolicLink() }]
      : [];
  });
  return (await Promise.all(found)).flat();
}

/** Renames a file or folder to an unused name that no program looks for, and returns the new path. */
export async function hold(path: string): Promise<string> {
  for (let count = 1; ; count++) {
    const held = `${path}${count > 1 ? `.${count}` : ""}${HELD_SUFFIX}`;
    if (await lstat(held).catch(() => undefined)) continue;
    // The command may have removed the folder's write permission, which a rename needs.
    const { mode } = await stat(dirname(path));
    if (!(mode & OWNER_WRITES)) await chmod(dirname(path), mode | OWNER_WRITES);
    await rename(path, held);
    return held;
  }
}

export async function release(held: string, path: string): Promise<void> {
  if (await lstat(path).catch(() => undefined)) throw new Error(`${path} has been made again, so ${held} stays.`);
  await rename(held, path);
}

interface Search {
  /** The search enters this many levels of folders below the top. */
  depth: number;
  maxFolders: number;
  isMatch(name: string, path: string, entry: Dirent): boolean;
}

/**
 * Returns the matching paths under `top`, or undefined if there are over `maxFolders` folders to search. It does not
 * enter a match, a link, `.git` or `node_modules`.
 */
export async function findMatches(top: string, { depth, maxFolders, isMatch }: Search): Promise<string[] | undefined> {
  const matches: string[] = [];
  const visit = async (folder: string) =>
    (await readdir(folder, { withFileTypes: true }).catch(() => [])).flatMap((entry) => {
      const path = `${folder === "/" ? "" : folder}/${entry.name}`;
      if (isMatch(entry.name, path, entry)) matches.push(path);
      else if (entry.isDirectory() && entry.name !== SKIPPED && entry.name !== ".git") return path;
      return [];
    });
  for (let level = 0, folders = [top], left = maxFolders; level <= depth && folders.length > 0; level++) {
    left -= folders.length;
    if (left < 0) return undefined;
    folders = (await Promise.all(folders.map(visit))).flat();
  }
  return matches.sort();
}

/**
 * Returns a value for each path that changes when its file is replaced, as editors do on each save. A replaced file
 * loses the mount that hid it, so callers need to notice.
 */
export async function identitiesOf(paths: string[]): Promise<(string | undefined)[]> {
  const infos = await Promise.all(paths.map((path) => stat(path).catch(() => undefined)));
  return infos.map((info) => info && `${info.ino}-${info.birthtimeMs}`);
}
