// Keeps what Tiller would otherwise destroy, until gc deletes it.
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import type { TrashEntry, TrashRestored, TrashRestoring } from "../../api/storage.ts";
import { Failure, messageOf, reasonOf } from "../../base/failure.ts";
import { homeAt } from "../../config/home.ts";
import { releaseReserve } from "../../system/files/reserve.ts";
import { randomId } from "../../system/ids.ts";
import { filterInBatches, syncFolder } from "../disk.ts";
import { copyAtomically, type DiskPath, exists, moveTree, parentOf } from "../file-tree.ts";
import { bytesOf, covers, parentsOf, type RawPath, textOf } from "../git/paths.ts";
import { entryOf, PARTIAL, placesOf, readEntries, recordedNames, staysInside, writeRecord } from "./entries.ts";
import { restoreEntry } from "./restore.ts";

export type { TrashEntry } from "../../api/storage.ts";
export { removeTree } from "../../system/files/remove-tree.ts";

export interface TrashOptions {
  thread: string;
  /** The command that gave it up, such as `rm` or `rewind`. */
  reason: string;
  /** The folder that holds all the paths, and that they are named from. By default it is the nearest such folder. */
  folder?: string;
  /** Where they go back to, if not to `folder`. For a worktree that is being removed, this is the checkout's top. */
  restoreTo?: string;
}

const ID_CHARACTERS = 8;

export class Trash {
  readonly folder: string;
  readonly #reserve: string;

  /** Touches nothing until it is first used. */
  constructor(homeFolder: string) {
    const home = homeAt(homeFolder);
    this.folder = home.trash;
    this.#reserve = home.reserve;
  }

  /** Moves files or folders, given by absolute paths, into one entry. Missing ones are left out. */
  put(paths: DiskPath | DiskPath[], options: TrashOptions): Promise<TrashEntry> {
    return this.#add([paths].flat(), options, moveTree);
  }

  /** The same as `put`, but the originals stay where they are. */
  putCopy(paths: DiskPath | DiskPath[], options: TrashOptions): Promise<TrashEntry> {
    return this.#add([paths].flat(), options, copyAtomically);
  }

  /** Gathers what a command that was cut short and then repeated has put in several entries. Nothing if there is none. */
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
    // Two files of one name stay in entries of their own.
    const items = earlier.flatMap(({ items }) => items).filter(({ name }) => !held.has(name) && held.add(name));
    await this.#withRoom(() =>
      writeRecord(path, {
        thread,
        reason,
        restoreTo,
        names: [...new Set([...names, ...items.map(({ name }) => name)])],
      }),
    );
    for (const { name, place } of items) {
      const { nested } = placesOf(path, name, 0);
      await mkdir(parentOf(nested), { recursive: true });
      if (!(await exists(nested))) await moveTree(place, nested, join(path, PARTIAL));
    }
    return (await find())[0]?.entry;
  }

  /** Latest first. */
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
      await this.#withRoom(() => mkdir(path, { recursive: true, mode: 0o700 }));
      // Files without a record can still be listed and taken back, so a full disk need not stop the move.
      await this.#withRoom(() => writeRecord(path, record)).catch(ignoreFullDisk);
      const written = new Set([this.folder, path].map(rawOf));
      for (const [index, name] of names.entries()) {
        const target = await this.#makePlace(path, name, index);
        await this.#withRoom(() => transfer(bytesOf(prefix + name), target, join(path, PARTIAL)));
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

  async #makePlace(entry: string, name: RawPath, index: number): Promise<Buffer> {
    const { nested, flat } = placesOf(entry, name, index);
    const made = await this.#withRoom(() => mkdir(parentOf(nested), { recursive: true })).then(
      () => true,
      ignoreFullDisk,
    );
    return made ? nested : flat;
  }

  /** Gives up the home's reserve of disk space if the work needs it. */
  async #withRoom<T>(work: () => Promise<T>): Promise<T> {
    return work().catch((error: unknown) => {
      if (!isFullDisk(error)) throw error;
      releaseReserve(this.#reserve);
      return work();
    });
  }
}

const rawOf = (path: DiskPath): RawPath => Buffer.from(path).toString("latin1");

function commonFolder([first = "/", ...others]: RawPath[]): RawPath {
  const parents = parentsOf(first.replace(/(?<=.)\/$/, ""));
  return parents.findLast((parent) => others.every((path) => path.startsWith(parent) && path !== parent)) ?? "/";
}

function nameIn(prefix: RawPath, path: RawPath): RawPath {
  const name = path.slice(prefix.length).replace(/\/$/, "");
  if (path.startsWith(prefix) && staysInside(name)) return name;
  throw new Failure("internal", `${textOf(path)} is not inside ${textOf(prefix)}.`);
}

/** A folder brings along what is in it. */
function outermost(names: RawPath[]): RawPath[] {
  const folders = new Set(names.map((name) => `${name}/`));
  return [...new Set(names)].filter((name) => !covers(folders, name));
}

const isFullDisk = (error: unknown) => reasonOf(error).code === "disk_full";

function ignoreFullDisk(error: unknown): false {
  if (!isFullDisk(error)) throw error;
  return false;
}
