// Keeps what Tiller would otherwise destroy. Each entry is a folder `trash/TIME-ID/` that holds `entry.json`, which is
// written first, and the files under `files/`. An entry lists only what has arrived, so a crash needs no recovery.
import { mkdir, open, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { homeAt } from "../config/home.ts";
import { randomId } from "../system/ids.ts";
import { releaseReserve } from "../system/reserve.ts";
import { Failure, messageOf, reasonOf } from "../thread/failure.ts";
import { filterInBatches, syncFolder } from "./disk.ts";
import { childOf, copyAtomically, type DiskPath, exists, moveTree, parentOf } from "./file-tree.ts";
import { bytesOf, covers, parentsOf, type RawPath, textOf } from "./paths.ts";

export { removeTree } from "./file-tree.ts";

export interface TrashOptions {
  thread: string;
  /** The command that gave it up, such as `rm` or `rewind`. */
  reason: string;
  /** The folder that holds all the paths, and that they are named from. By default it is the nearest such folder. */
  folder?: string;
  /** Where they go back to, if not to `folder`. For a worktree that is being removed, this is the checkout's top. */
  restoreTo?: string;
}

export interface TrashEntry {
  id: string;
  at: number;
  thread: string;
  reason: string;
  /** The folder that the files go back to. */
  restoreTo: string;
  /** The files and folders, named from `restoreTo`. */
  files: string[];
  /** The entry's folder in the trash. */
  path: string;
}

const RECORD = "entry.json";
const ID_CHARACTERS = 8;

export class Trash {
  readonly folder: string;
  readonly #reserve: string;

  /** Touches nothing until it is first used. */
  constructor(homeFolder: string) {
    this.folder = join(homeFolder, "trash");
    this.#reserve = homeAt(homeFolder).reserve;
  }

  /** Moves files or folders, given by absolute paths, into one entry. Missing ones are left out. */
  put(paths: DiskPath | DiskPath[], options: TrashOptions): Promise<TrashEntry> {
    return this.#add([paths].flat(), options, moveTree);
  }

  /** The same as `put`, but the originals stay where they are. */
  putCopy(paths: DiskPath | DiskPath[], options: TrashOptions): Promise<TrashEntry> {
    return this.#add([paths].flat(), options, copyAtomically);
  }

  async #add(paths: DiskPath[], options: TrashOptions, transfer: typeof moveTree): Promise<TrashEntry> {
    const present = (await filterInBatches(paths, undefined, exists)).map(rawOf);
    const prefix = options.folder === undefined ? commonFolder(present) : rawOf(join(options.folder, "/"));
    const names = outermost(present.map((path) => nameIn(prefix, path)));
    const { thread, reason, restoreTo = textOf(prefix).replace(/(?<=.)\/$/, "") } = options;
    const [at, id] = [Date.now(), randomId().slice(0, ID_CHARACTERS)];
    const path = join(this.folder, `${at}-${id}`);
    const entry = { id, at, thread, reason, restoreTo, files: names.map(textOf), path };
    if (names.length === 0) return entry;
    try {
      await this.#withRoom(() => mkdir(path, { recursive: true, mode: 0o700 }));
      // Files without a record can still be listed and taken back, so a full disk need not stop the move.
      await this.#withRoom(() => writeRecord(path, { thread, reason, restoreTo, names })).catch(ignoreFullDisk);
      const written = new Set([this.folder, path].map(rawOf));
      for (const [index, name] of names.entries()) {
        const target = await this.#makePlace(path, name, index);
        await this.#withRoom(() => transfer(bytesOf(prefix + name), target, join(path, "partial")));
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

/** A file keeps its path under `files/`, unless the disk had no room for the folders above it. */
function placesOf(entry: string, name: RawPath, index: number): { nested: Buffer; flat: Buffer } {
  const base = name.slice(name.lastIndexOf("/") + 1).slice(-200);
  return { nested: childOf(entry, bytesOf(`files/${name}`)), flat: childOf(entry, bytesOf(`${index}-${base}`)) };
}

async function writeRecord(entry: string, record: object): Promise<void> {
  const temporary = join(entry, "partial");
  try {
    await using file = await open(temporary, "w", 0o600);
    await file.writeFile(JSON.stringify(record));
    await file.sync();
    await rename(temporary, join(entry, RECORD));
  } finally {
    await rm(temporary, { force: true });
  }
}

const rawOf = (path: DiskPath): RawPath => Buffer.from(path).toString("latin1");

function commonFolder([first = "/", ...others]: RawPath[]): RawPath {
  const parents = parentsOf(first.replace(/(?<=.)\/$/, ""));
  return parents.findLast((parent) => others.every((path) => path.startsWith(parent) && path !== parent)) ?? "/";
}

function nameIn(prefix: RawPath, path: RawPath): RawPath {
  const name = path.slice(prefix.length).replace(/\/$/, "");
  if (path.startsWith(prefix) && !/(^|\/)\.{0,2}(\/|$)/.test(name)) return name;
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
