// Reads what is on disk at a path, for planning or applying a merge.
import { constants } from "node:fs";
import { readdir, readlink } from "node:fs/promises";
import { type FolderView, isFolder, readGuarded } from "../disk.ts";
import { blobId, modeOf } from "../git/objects.ts";
import { onDisk, type RawPath } from "../git/paths.ts";
import { MAX_GIT_OUTPUT_BYTES } from "../limits.ts";
import type { SnapshotFile } from "./edits.ts";

/** Returns undefined if the path is missing or is a folder, and "other" for anything that a snapshot cannot hold. */
export async function fileAt(
  view: FolderView,
  path: RawPath,
): Promise<(SnapshotFile & { content: Buffer }) | "other" | undefined> {
  const stats = await view.at(path);
  if (stats === "absent" || (stats !== "unreadable" && stats.isDirectory())) return undefined;
  if (stats === "unreadable" || stats.size > MAX_GIT_OUTPUT_BYTES) return "other";
  const isLink = stats.isSymbolicLink();
  if (!isLink && !stats.isFile()) return "other";
  const file = onDisk(view.folder, path);
  const reading = isLink ? readlink(file, "buffer") : readGuarded(file, constants.O_NOFOLLOW);
  const content = await reading.catch(() => undefined);
  if (content === undefined) return "other";
  return { id: blobId(content), mode: modeOf(stats), permissions: isLink ? 0 : stats.mode & 0o777, content };
}

/** Returns a folder and its subfolders, innermost first, or undefined if they hold a file that is not `leaving`. */
export async function foldersWithoutFiles(
  view: FolderView,
  path: RawPath,
  leaving: ReadonlySet<RawPath> = new Set(),
): Promise<RawPath[] | undefined> {
  const names = await readdir(onDisk(view.folder, path), "latin1").catch(() => undefined);
  if (names === undefined) return undefined;
  const folders: RawPath[][] = [];
  for (const inner of names.map((name) => `${path}/${name}`)) {
    if (leaving.has(inner)) continue;
    const empty = isFolder(await view.at(inner)) && (await foldersWithoutFiles(view, inner, leaving));
    if (!empty) return undefined;
    folders.push(empty);
  }
  return [...folders.flat(), path];
}
