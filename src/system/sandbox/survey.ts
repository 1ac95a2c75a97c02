import { lstat, readdir, stat } from "node:fs/promises";
import { join } from "node:path";

export interface Found {
  path: string;
  /** Changes when something else takes its place. */
  identity: string;
}

/** It runs before and after each command, so it must stay quick in any project. */
const MAX_SURVEYED_FOLDERS = 500;
const SKIPPED = "node_modules";
/** Git takes a folder that has these for a repository, whatever it is called. */
const REPOSITORY_ENTRIES = ["HEAD", "objects", "refs"];

/** What has one of the lower-case names, nearest first, down to `depth` folders below. It follows no link. */
export async function survey(root: string, names: string[], depth: number): Promise<Found[]> {
  const paths: string[] = [];
  const visit = async (folder: string) => {
    const entries = await readdir(folder, { withFileTypes: true }).catch(() => []);
    if (REPOSITORY_ENTRIES.every((wanted) => entries.some(({ name }) => name === wanted)))
      paths.push(join(folder, "HEAD"));
    return entries.flatMap((entry) => {
      const isNamed = names.includes(entry.name.toLowerCase());
      if (isNamed) paths.push(join(folder, entry.name));
      return !isNamed && entry.isDirectory() && entry.name !== SKIPPED ? join(folder, entry.name) : [];
    });
  };
  let folders = [root];
  for (let level = 0, left = MAX_SURVEYED_FOLDERS; level <= depth; level++) {
    left -= folders.length;
    folders = (await Promise.all(folders.map(visit))).flat().slice(0, left);
  }
  const found = paths.sort().map(async (path) => {
    const [own, target] = await Promise.all([lstat, stat].map((look) => look(path).catch(() => undefined)));
    // An inode's number is soon used again, and a link may have led nowhere.
    return own ? [{ path, identity: `${own.ino}-${own.birthtimeMs}-${target?.ino}` }] : [];
  });
  return (await Promise.all(found)).flat();
}
