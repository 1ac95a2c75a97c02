import { constants } from "node:fs";
import fs from "node:fs/promises";
import { basename, dirname, isAbsolute, join } from "node:path";
import { codeOf } from "../../base/failure.ts";
import { openGuarded, refuseLocked } from "./locked-files.ts";
import { removeTree } from "./remove-tree.ts";

export interface FileInfo {
  kind: "file" | "folder" | "other";
  size: number;
  /** Holds the permission bits. */
  mode?: number;
  /** Counts the file's names. A hard-linked file has more than one. */
  links?: number;
}

export interface Files {
  /** Describes a path, following symbolic links. Returns undefined if the path does not exist. */
  stat(path: string): Promise<FileInfo | undefined>;
  /** Resolves the symbolic links in an absolute path, even if the end of the path does not exist yet. */
  realPath(path: string): Promise<string>;
  /** Reads `length` bytes from `offset`. It returns fewer only at the end of the file. */
  read(path: string, offset: number, length: number): Promise<Buffer>;
  list(folder: string): Promise<string[]>;
  /**
   * Atomically replaces the file at a real path, keeps its mode and owner, and creates missing folders. `tag` names the
   * temporary file, so a write that is repeated after a crash also removes what the first one left. `mode` overrides
   * the permission bits.
   */
  write(path: string, content: Uint8Array, tag: string, mode?: number): Promise<void>;
  /** Returns the other real paths that a hard-linked file has inside a folder. */
  hardLinks(path: string, folder: string): Promise<string[]>;
  /** Atomically replaces the file at `path` with a hard link to `existing`. `tag` works as in `write`. */
  link(existing: string, path: string, tag: string): Promise<void>;
  /** Deletes a file or a whole folder, if it is there. */
  remove(path: string): Promise<void>;
}

const MAX_LINK_HOPS = 40;
/** File systems do not list a file's other names, so they must be searched for, and the search needs a limit. */
const MAX_SEARCHED_ENTRIES = 100_000;
const CALLS_AT_ONCE = 32;

export const realFiles: Files = {
  async stat(path) {
    const info = await unlessMissing(fs.stat(path));
    if (info === undefined) return undefined;
    const kind = info.isFile() ? "file" : info.isDirectory() ? "folder" : "other";
    return { kind, size: info.size, mode: info.mode & 0o777, links: info.nlink };
  },

  realPath: (path) => follow(path, MAX_LINK_HOPS),

  async read(path, offset, length) {
    // Without O_NONBLOCK, opening a FIFO would hold one of Node's four I/O threads for ever.
    await using file = await openGuarded(path, constants.O_RDONLY | constants.O_NONBLOCK);
    const buffer = Buffer.allocUnsafe(length);
    let filled = 0;
    while (filled < length) {
      const { bytesRead } = await file.read(buffer, filled, length - filled, offset + filled);
      if (bytesRead === 0) break;
      filled += bytesRead;
    }
    return buffer.subarray(0, filled);
  },

  list: async (folder) => (await fs.readdir(folder)).sort(),

  async remove(path) {
    await refuseLocked(path);
    await removeTree(path);
  },

  async write(path, content, tag, mode) {
    const old = await unlessMissing(fs.stat(path));
    // A rename needs no permission on the file itself, so it would silently replace a read-only file.
    if (old) await Promise.all([fs.access(path, constants.W_OK), refuseLocked(path)]);
    else await fs.mkdir(dirname(path), { recursive: true });
    const temporary = temporaryBeside(path, tag);
    try {
      await fs.rm(temporary, { force: true });
      await using file = await fs.open(temporary, "wx", old || mode !== undefined ? 0o600 : 0o666);
      await file.writeFile(content);
      if (old) {
        // Only root may change a file's owner. Any other user becomes the new owner, as with any editor.
        await file.chown(old.uid, old.gid).catch(() => {});
        await file.chmod(old.mode);
      }
      if (mode !== undefined) await file.chmod(mode);
      await file.sync();
      await fs.rename(temporary, path);
    } catch (error) {
      await fs.rm(temporary, { force: true });
      throw error;
    }
    await syncFolderOf(path);
  },

  hardLinks: findHardLinks,

  async link(existing, path, tag) {
    await refuseLocked(path);
    const temporary = temporaryBeside(path, tag);
    try {
      await fs.rm(temporary, { force: true });
      await fs.link(existing, temporary);
      await fs.rename(temporary, path);
    } finally {
      // Remove it after a successful rename too: if both names are already one file, a rename leaves both in place.
      await fs.rm(temporary, { force: true });
    }
    await syncFolderOf(path);
  },
};

const temporaryBeside = (path: string, tag: string) => join(dirname(path), `.tiller-${tag}.tmp`);

/** Flushes a file's folder to disk, so that a rename survives a power cut once the log says that it happened. */
async function syncFolderOf(path: string): Promise<void> {
  await using folder = await fs.open(dirname(path), constants.O_RDONLY | constants.O_DIRECTORY);
  await folder.sync().catch(() => {});
}

async function follow(path: string, hopsLeft: number): Promise<string> {
  const real = await unlessMissing(fs.realpath(path));
  if (real !== undefined) return real;
  const parent = await follow(dirname(path), hopsLeft);
  const candidate = join(parent, basename(path));
  // A link to a file that does not exist yet still decides where a write lands.
  const target = await fs.readlink(candidate).catch(() => undefined);
  if (target === undefined) return candidate;
  if (hopsLeft === 0) throw new Error(`Too many symbolic links in ${path}`);
  // The path is not normalised, because `..` after a link means the parent of the link's target.
  return follow(isAbsolute(target) ? target : `${parent}/${target}`, hopsLeft - 1);
}

/** Returns a hard-linked file's other paths under `top`, sorted. It searches breadth first, and follows no link. */
async function findHardLinks(path: string, top: string): Promise<string[]> {
  const { dev, ino, nlink } = await fs.lstat(path, { bigint: true });
  const found: string[] = [];
  const check = async (other: string) => {
    const info = await fs.lstat(other, { bigint: true }).catch(() => undefined);
    if (info?.dev === dev && info.ino === ino && other !== path) found.push(other);
  };
  const folders = [top];
  let searched = 0;
  for (const folder of folders) {
    if (found.length + 1 >= nlink || searched > MAX_SEARCHED_ENTRIES) break;
    const entries = await fs.readdir(folder, { withFileTypes: true }).catch(() => []);
    searched += entries.length;
    for (const entry of entries) if (entry.isDirectory()) folders.push(join(folder, entry.name));
    const files = entries.filter((entry) => entry.isFile()).map(({ name }) => join(folder, name));
    while (files.length > 0) await Promise.all(files.splice(-CALLS_AT_ONCE).map(check));
  }
  return found.sort();
}

export const isMissing = (error: unknown) => codeOf(error) === "ENOENT" || codeOf(error) === "ENOTDIR";

export async function unlessMissing<T>(attempt: Promise<T>): Promise<T | undefined> {
  try {
    return await attempt;
  } catch (error) {
    if (isMissing(error)) return undefined;
    throw error;
  }
}
