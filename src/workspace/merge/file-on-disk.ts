// What stands at a path in a folder, for a merge or its application.
import { constants } from "node:fs";
import { readdir, readlink } from "node:fs/promises";
import { type FolderView, readGuarded } from "../disk.ts";
import { blobId } from "../git/objects.ts";
import { onDisk, type RawPath } from "../git/paths.ts";
import { MAX_GIT_OUTPUT_BYTES } from "../limits.ts";
import { modeOf } from "../snapshot/manifest.ts";
import type { SnapshotFile } from "./edits.ts";

/** Nothing where there is no file: also where there is a folder. "other" is what no snapshot could hold. */
export async function fileAt(
  view: FolderView,
  path: RawPath,
): Promise<(SnapshotFile & { content: Buffer }) | "other" | undefined> {
  const sight = await view.at(path);
  if (sight === "absent" || (sight !== "unreadable" && sight.isDirectory())) return undefined;
  if (sight === "unreadable" || sight.size > MAX_GIT_OUTPUT_BYTES) return "other";
  const isLink = sight.isSymbolicLink();
  if (!isLink && !sight.isFile()) return "other";
  const file = onDisk(view.folder, path);
  const reading = isLink ? readlink(file, "buffer") : readGuarded(file, constants.O_NOFOLLOW);
  const content = await reading.catch(() => undefined);
  if (content === undefined) return "other";
  return { id: blobId(content), mode: modeOf(sight), permissions: isLink ? 0 : sight.mode & 0o777, content };
}

/** A folder and those in it, innermost first, if they hold no files but ones that are `leaving`. */
export async function hollowFolders(
  view: FolderView,
  path: RawPath,
  leaving: ReadonlySet<RawPath> = new Set(),
): Promise<RawPath[] | undefined> {
  const names = await readdir(onDisk(view.folder, path), "latin1").catch(() => undefined);
  if (names === undefined) return undefined;
  const folders: RawPath[][] = [];
  for (const inner of names.map((name) => `${path}/${name}`)) {
    if (leaving.has(inner)) continue;
    const sight = await view.at(inner);
    const hollow = typeof sight === "object" && sight.isDirectory() && (await hollowFolders(view, inner, leaving));
    if (!hollow) return undefined;
    folders.push(hollow);
  }
  return [...folders.flat(), path];
}
