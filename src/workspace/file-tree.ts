// Copies, moves and measures whole folders. Links are never followed, and names need not be UTF-8.
import { constants } from "node:fs";
import fs from "node:fs/promises";
import { codeOf } from "../base/failure.ts";
import { isMissing, unlessMissing } from "../system/files/files.ts";
import { openGuarded, refuseLocked } from "../system/files/locked-files.ts";
import { removeTree } from "../system/files/remove-tree.ts";
import { inBatches, syncFolder } from "./disk.ts";

export type DiskPath = string | Buffer;

const SLASH = Buffer.from("/");
const OWNER_ALL = 0o700;
const BLOCK_BYTES = 512;

export const childOf = (folder: DiskPath, name: DiskPath): Buffer =>
  Buffer.concat([Buffer.from(folder), SLASH, Buffer.from(name)]);

export function parentOf(path: DiskPath): Buffer {
  const bytes = Buffer.from(path);
  return bytes.subarray(0, Math.max(bytes.lastIndexOf(SLASH), 1));
}

export const exists = async (path: DiskPath) => (await unlessMissing(fs.lstat(path))) !== undefined;

const isDenied = (error: unknown) => codeOf(error) === "EACCES" || codeOf(error) === "EPERM";

/** Copies durably, with modes and times, to a path that must not exist. Sockets, pipes and devices are skipped. */
export async function copyTree(from: DiskPath, to: DiskPath): Promise<void> {
  const info = await fs.lstat(from);
  if (info.isSymbolicLink()) return fs.symlink(await fs.readlink(from, "buffer"), to);
  if (info.isDirectory()) {
    await fs.mkdir(to, OWNER_ALL);
    for (const name of await fs.readdir(from, "buffer")) await copyTree(childOf(from, name), childOf(to, name));
    await syncFolder(to);
    await fs.chmod(to, info.mode);
  } else if (info.isFile()) {
    await using source = await openGuarded(from, constants.O_RDONLY | constants.O_NOFOLLOW);
    // Copy from the checked descriptor, because the path could lead to another file by now.
    const checked = process.platform === "linux" ? `/proc/self/fd/${source.fd}` : from;
    await fs.copyFile(checked, to, constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE);
    await using copy = await fs.open(to, constants.O_RDONLY);
    await copy.sync();
  } else return;
  await fs.utimes(to, info.atime, info.mtime);
}

/** Copies so that `to` appears whole or not at all. `temporary` is an unused name on the same file system. */
export async function copyAtomically(from: DiskPath, to: DiskPath, temporary: DiskPath): Promise<void> {
  try {
    await removeTree(temporary);
    await copyTree(from, temporary);
    if (await exists(temporary)) await rename(temporary, to);
    await syncFolder(parentOf(to));
  } finally {
    await removeTree(temporary);
  }
}

/** Moves a file or folder. Within one file system that needs no free space. Across two, it copies, then deletes. */
export async function moveTree(from: DiskPath, to: DiskPath, temporary: DiskPath): Promise<void> {
  if ((await fs.lstat(from)).isFile()) await refuseLocked(from);
  try {
    await rename(from, to);
  } catch (error) {
    if (codeOf(error) !== "EXDEV") throw error;
    await copyAtomically(from, to, temporary);
    await whileWritable([parentOf(from)], () => removeTree(from));
  }
}

/** Renames, lifting read-only modes if needed. A rename writes to the source's parent, and to a source folder too. */
async function rename(from: DiskPath, to: DiskPath): Promise<void> {
  await fs.rename(from, to).catch(async (error: unknown) => {
    if (!isDenied(error)) throw error;
    const info = await fs.lstat(from);
    await whileWritable([parentOf(from), ...(info.isDirectory() ? [from] : [])], () => fs.rename(from, to));
    if (info.isDirectory()) await fs.chmod(to, info.mode);
  });
}

/** Lets the owner write to read-only folders for as long as the work takes. */
export async function whileWritable(folders: DiskPath[], work: () => Promise<void>): Promise<void> {
  await using modes = new AsyncDisposableStack();
  for (const folder of folders) {
    const { mode } = await fs.stat(folder);
    if ((mode & OWNER_ALL) === OWNER_ALL) continue;
    await fs.chmod(folder, mode | OWNER_ALL);
    modes.defer(() => unlessMissing(fs.chmod(folder, mode)));
  }
  await work();
}

/** Returns the bytes that deleting a path would free. A hard-linked or unreadable file counts as none. */
export async function sizeOfTree(path: DiskPath): Promise<number> {
  let bytes = 0;
  for (let level: DiskPath[] = [path]; level.length > 0; ) {
    const next: DiskPath[] = [];
    await inBatches(level, undefined, async (entry) => {
      try {
        const info = await fs.lstat(entry);
        if (info.isDirectory() || info.nlink === 1) bytes += info.blocks * BLOCK_BYTES;
        if (info.isDirectory()) for (const name of await fs.readdir(entry, "buffer")) next.push(childOf(entry, name));
      } catch (error) {
        if (!isMissing(error) && !isDenied(error)) throw error;
      }
    });
    level = next;
  }
  return bytes;
}
