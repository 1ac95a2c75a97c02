// The trash keeps the files that Tiller would otherwise destroy, until gc deletes them.
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import type { TrashEntry, TrashRestored, TrashRestoring } from "../../api/storage.ts";
import { Failure, messageOf, reasonOf } from "../../base/failure.ts";
import { homeAt } from "../../config/home.ts";
import { releaseReserve } from "../../system/files/reserve.ts";
import { randomId } from "../../system/ids.ts";
import { filterInBatches, syncFolder } from "../disk.ts";
import { copyAtomically, type DiskPath, exists, moveTree, parentOf } from "../file-tree.ts";
import { bytesOf, covers, parentsOf, type RawPath, rawOf, textOf } from "../git/paths.ts";
import { entryOf, locationsOf, PARTIAL, readEntries, recordedNames, staysInside, writeRecord } from "./entries.ts";
import { restoreEntry } from "./restore.ts";

export interface TrashOptions {
  thread: string;
  /** The command that removed the files, such as `rm` or `rewind`. */
  reason: string;
  /** The files' names are relative to this folder. By default, it is the nearest folder that holds them all. */
  folder?: string;
  /** Where to restore the files, if not to `folder`. For a removed worktree, it is the checkout's top folder. */
  restoreTo?: string;
}

const ID_CHARACTERS = 8;

export class Trash {
  readonly folder: string;
  readonly #reserve: string;

  /** The constructor does not touch the disk. */
  constructor(homeFolder: string) {
    const home = homeAt(homeFolder);
    this.folder = home.trash;
    this.#reserve = home.reserve;
  }

  /** Moves files or folders, given by absolute paths, into one entry. Missing ones are left out. */
  put(paths: DiskPath | DiskPath[], options: TrashOptions): Promise<TrashEntry> {
    return this.#add([paths].flat(), options, moveTree);
  }

  /** Works like `put`, but leaves the originals where they are. */
  putCopy(paths: DiskPath | DiskPath[], options: TrashOptions): Promise<TrashEntry> {
    return this.#add([paths].flat(), options, copyAtomically);
  }

  /** Merges a thread's entries for one reason, and returns the result. A repeated command can leave several. */
  async gather(thread: string, reason: string): Promise<TrashEntry | undefined> {
    const find = async () =>
      (await readEntries(this.folder)).filter(
        ({ entry, items }) => entry.thread === thread && entry.reason === reason && items.length > 0,
      );
    const [latest, ...earlier] = await find();
    if (latest === undefined || earlier.length === 0) return latest?.entry;
    const { path, restoreTo } = latest.entry;
    const names = await recordedNames(path);
    const held = new Set(latest.items.map(({ name }) => name));
    // If two entries hold the same name, the earlier file stays in its own entry.
    const items = earlier.flatMap(({ items }) => items).filter(({ name }) => !held.has(name) && held.add(name));
    const allNames = [...new Set([...names, ...items.map(({ name }) => name)])];
    await this.#retryWithReserve(() => writeRecord(path, { thread, reason, restoreTo, names: allNames }));
    for (const { name, location } of items) {
      const { nested } = locationsOf(path, name, 0);
      await mkdir(parentOf(nested), { recursive: true });
      if (!(await exists(nested))) await moveTree(location, nested, join(path, PARTIAL));
    }
    return (await find())[0]?.entry;
  }

  /** Returns the entries that hold files, latest first. */
  async list(): Promise<TrashEntry[]> {
    return (await readEntries(this.folder)).flatMap(({ entry }) => (entry.files.length > 0 ? [entry] : []));
  }

  restore(restoring: TrashRestoring): Promise<TrashRestored> {
    return restoreEntry(this.folder, restoring);
  }

  async #add(paths: DiskPath[], options: TrashOptions, transfer: typeof moveTree): Promise<TrashEntry> {
    const present = (await filterInBatches(paths, undefined, exists)).map(rawOf);
    const prefix = options.folder === undefined ? commonFolder(present) : rawOf(join(options.folder, "/"));
    const names = outermost(present.map((path) => nameIn(prefix, path)));
    const { thread, reason, restoreTo = textOf(prefix).replace(/(?<=.)\/$/, "") } = options;
    const record = { thread, reason, restoreTo, names };
    const entry = entryOf(this.folder, Date.now(), randomId().slice(0, ID_CHARACTERS), record);
    const { path } = entry;
    if (names.length === 0) return entry;
    try {
      await this.#retryWithReserve(() => mkdir(path, { recursive: true, mode: 0o700 }));
      // Files without a record can still be listed and restored, so a full disk need not stop the move.
      await this.#retryWithReserve(() => writeRecord(path, record)).catch(ignoreFullDisk);
      const written = new Set([this.folder, path].map(rawOf));
      for (const [index, name] of names.entries()) {
        const target = await this.#prepareLocation(path, name, index);
        await this.#retryWithReserve(() => transfer(bytesOf(prefix + name), target, join(path, PARTIAL)));
        for (const parent of parentsOf(rawOf(target))) if (parent.startsWith(rawOf(path))) written.add(parent);
      }
      for (const folder of written) await syncFolder(bytesOf(folder));
      return entry;
    } catch (error) {
      const where = `Each file is still in ${textOf(prefix)} or already in ${path}.`;
      const code = isFullDisk(error) ? "disk_full" : "conflict";
      throw new Failure(code, `Files could not be put in the trash (${messageOf(error)}). ${where}`);
    }
  }

  async #prepareLocation(entry: string, name: RawPath, index: number): Promise<Buffer> {
    const { nested, flat } = locationsOf(entry, name, index);
    const making = this.#retryWithReserve(() => mkdir(parentOf(nested), { recursive: true }));
    return (await making.then(() => true, ignoreFullDisk)) ? nested : flat;
  }

  /** Runs `work`. If the disk is full, releases the home's reserved space and tries once more. */
  async #retryWithReserve<T>(work: () => Promise<T>): Promise<T> {
    return work().catch((error: unknown) => {
      if (!isFullDisk(error)) throw error;
      releaseReserve(this.#reserve);
      return work();
    });
  }
}

function commonFolder([first = "/", ...others]: RawPath[]): RawPath {
  const parents = parentsOf(first.replace(/(?<=.)\/$/, ""));
  return parents.findLast((parent) => others.every((path) => path.startsWith(parent) && path !== parent)) ?? "/";
}

function nameIn(prefix: RawPath, path: RawPath): RawPath {
  const name = path.slice(prefix.length).replace(/\/$/, "");
  if (path.startsWith(prefix) && staysInside(name)) return name;
  throw new Failure("internal", `${textOf(path)} is not inside ${textOf(prefix)}.`);
}

/** Drops each name that lies inside another, since moving a folder moves its contents too. */
function outermost(names: RawPath[]): RawPath[] {
  const folders = new Set(names.map((name) => `${name}/`));
  return [...new Set(names)].filter((name) => !covers(folders, name));
}

const isFullDisk = (error: unknown) => reasonOf(error).code === "disk_full";

function ignoreFullDisk(error: unknown): false {
  if (!isFullDisk(error)) throw error;
  return false;
}
