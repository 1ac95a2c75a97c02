// Restores files from the trash. A folder is merged into an existing one, and no file is ever overwritten.
import { link, lstat, mkdir, readdir, rmdir, unlink } from "node:fs/promises";
import { dirname, normalize } from "node:path";
import type { TrashRestored, TrashRestoring } from "../../api/storage.ts";
import { codeOf, Failure, messageOf, reasonOf } from "../../base/failure.ts";
import { unlessMissing } from "../../system/files/files.ts";
import { removeTree } from "../../system/files/remove-tree.ts";
import { FolderView, syncFolder } from "../disk.ts";
import { childOf, exists, moveTree, parentOf, whileWritable } from "../file-tree.ts";
import { bytesOf, onDisk, rawOf, textOf } from "../git/paths.ts";
import { readEntries, type StoredEntry, staysInside, type TrashItem } from "./entries.ts";

export async function restoreEntry(trash: string, { entry, files, to }: TrashRestoring): Promise<TrashRestored> {
  const stored = await findEntry(trash, entry);
  const { id, path, restoreTo } = stored.entry;
  const items = files?.length ? await chosenItems(stored, files) : stored.items;
  if (to === undefined && !(restoreTo && (await exists(restoreTo)))) {
    const cause = restoreTo ? `The folder ${restoreTo} is gone` : "It is not known where these files came from";
    throw new Failure("folder_missing", `${cause}. Name a folder with: tiller trash restore ${id} --to FOLDER`);
  }
  const result: TrashRestored = { folder: to ?? restoreTo, restored: [], skipped: [] };
  try {
    for (const item of items) await restoreItem(item, result, `.tiller-${id}.tmp`);
  } catch (error) {
    const code = reasonOf(error).code === "disk_full" ? "disk_full" : "conflict";
    const where = `Each is either in ${result.folder} or still in ${path}.`;
    throw new Failure(code, `Not all files could be taken back (${messageOf(error)}). ${where}`);
  }
  const left = (await readEntries(trash)).find((other) => other.entry.id === id);
  if (left?.items.length === 0) await removeTree(path);
  return result;
}

async function findEntry(trash: string, prefix: string): Promise<StoredEntry> {
  const [found, other] = (await readEntries(trash)).filter(
    ({ entry, items }) => items.length > 0 && entry.id.startsWith(prefix.toLowerCase()),
  );
  if (found && !other) return found;
  const cause = other
    ? "Several entries of the trash have ids that begin"
    : "No entry of the trash has an id that begins";
  throw new Failure("usage", `${cause} with "${prefix}". List them with: tiller trash`);
}

async function chosenItems({ entry, items }: StoredEntry, files: string[]): Promise<TrashItem[]> {
  const chosen = new Map<string, TrashItem>();
  for (const file of files) {
    const name = rawOf(normalize(file).replace(/\/$/, ""));
    const found = items.filter((item) => `${item.name}/`.startsWith(`${name}/`));
    const above = staysInside(name) ? items.find((item) => name.startsWith(`${item.name}/`)) : undefined;
    if (above && (await lstat(above.location)).isDirectory()) {
      const rest = name.slice(above.name.length + 1);
      const isThere = typeof (await new FolderView(above.location.toString()).at(rest)) === "object";
      if (isThere) found.push({ name, location: childOf(above.location, bytesOf(rest)) });
    }
    if (found.length === 0) throw new Failure("usage", `Entry ${entry.id} of the trash does not hold ${file}.`);
    for (const item of found) chosen.set(item.name, item);
  }
  return [...chosen.values()];
}

async function restoreItem({ name, location }: TrashItem, result: TrashRestored, temporary: string): Promise<void> {
  const source = await unlessMissing(lstat(location));
  // The item was already restored as part of a folder that was also named.
  if (source === undefined) return;
  const target = onDisk(result.folder, name);
  const existing = await unlessMissing(lstat(target));
  if (existing?.isDirectory() && source.isDirectory()) {
    for (const child of await readdir(location, "latin1")) {
      await restoreItem({ name: `${name}/${child}`, location: childOf(location, bytesOf(child)) }, result, temporary);
    }
    if ((await readdir(location)).length === 0) await whileWritable([parentOf(location)], () => rmdir(location));
    return;
  }
  const hasMoved =
    existing === undefined &&
    (await makeFolder(onDisk(result.folder, dirname(name)))) &&
    (await moveToFreeName(location, target, source.isFile(), childOf(parentOf(target), temporary)));
  result[hasMoved ? "restored" : "skipped"].push(textOf(name));
}

/** Returns false if a file is in the way of the folder, or of one above it. */
async function makeFolder(path: Buffer): Promise<boolean> {
  try {
    await mkdir(path, { recursive: true });
    return true;
  } catch (error) {
    if (codeOf(error) === "EEXIST" || codeOf(error) === "ENOTDIR") return false;
    throw error;
  }
}

/** Moves a file, or returns false if `to` exists. A hard link is tried first, since a rename would overwrite. */
async function moveToFreeName(from: Buffer, to: Buffer, isFile: boolean, temporary: Buffer): Promise<boolean> {
  const outcome = isFile ? await link(from, to).then(() => "linked", codeOf) : undefined;
  if (outcome === "EEXIST") return false;
  if (outcome === "linked") {
    await syncFolder(parentOf(to));
    await whileWritable([parentOf(from)], () => unlink(from));
  } else await moveTree(from, to, temporary);
  return true;
}
