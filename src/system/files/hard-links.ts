import { lstat, readdir } from "node:fs/promises";
import { join } from "node:path";

/** File systems do not list a file's other names, so they must be searched for, and the search needs a limit. */
const MAX_SEARCHED_ENTRIES = 100_000;
const CALLS_AT_ONCE = 32;

/**
 * Returns the other paths of a hard-linked file under `top`, sorted. It searches breadth first, and follows no link.
 */
export async function findHardLinks(path: string, top: string): Promise<string[]> {
  const { dev, ino, nlink } = await lstat(path, { bigint: true });
  const found: string[] = [];
  const check = async (other: string) => {
    const info = await lstat(other, { bigint: true }).catch(() => undefined);
    if (info?.dev === dev && info.ino === ino && other !== path) found.push(other);
  };
  const folders = [top];
  let searched = 0;
  for (const folder of folders) {
    if (found.length + 1 >= nlink || searched > MAX_SEARCHED_ENTRIES) break;
    const entries = await readdir(folder, { withFileTypes: true }).catch(() => []);
    searched += entries.length;
    for (const entry of entries) if (entry.isDirectory()) folders.push(join(folder, entry.name));
    const files = entries.filter((entry) => entry.isFile()).map(({ name }) => join(folder, name));
    while (files.length > 0) await Promise.all(files.splice(-CALLS_AT_ONCE).map(check));
  }
  return found.sort();
}
