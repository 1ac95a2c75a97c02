// Inspects files without following symbolic links.

import { constants, type PathLike, type Stats } from "node:fs";
import { access, type FileHandle, lstat, open, realpath, stat } from "node:fs/promises";
import { setImmediate as nextLoop } from "node:timers/promises";
import { Failure } from "../base/failure.ts";
import { isMissing, unlessMissing } from "../system/files/files.ts";
import { openGuarded } from "../system/files/locked-files.ts";
import { onDisk, parentsOf, type RawPath } from "./git/paths.ts";

export type StatResult = Stats | "absent" | "unreadable";

const CALLS_AT_ONCE = 32;
const SLICE_MS = 2;

export async function realFolder(folder: string): Promise<string> {
  const real = await unlessMissing(realpath(folder));
  if (real !== undefined && (await stat(real)).isDirectory()) return real;
  throw new Failure("folder_missing", `The folder ${folder} does not exist.`);
}

export const isFolder = (stats: StatResult | undefined) => typeof stats === "object" && stats.isDirectory();

/** Returns a string that changes whenever the file or its metadata does. */
export function stampOf(stats: StatResult): string {
  return typeof stats === "string" ? stats : [stats.ino, stats.size, stats.mode, stats.mtimeMs, stats.ctimeMs].join();
}

/** Caches lstat results for one folder, so that all callers see each path in the same state. */
export class FolderView {
  readonly folder: string;
  readonly #results = new Map<RawPath, Promise<StatResult>>();

  constructor(folder: string) {
    this.folder = folder;
  }

  /** Returns a path's lstat result. A path below a symbolic link is "absent", and a final slash is ignored. */
  at(given: RawPath): Promise<StatResult> {
    const path = given.endsWith("/") ? given.slice(0, -1) : given;
    const stats = this.#results.get(path) ?? this.#look(path);
    this.#results.set(path, stats);
    return stats;
  }

  async #look(path: RawPath): Promise<StatResult> {
    const parent = parentsOf(path).at(-1);
    const above = parent && (await this.at(parent));
    if (above && !isFolder(above)) return above === "unreadable" ? above : "absent";
    return lstat(onDisk(this.folder, path)).catch((error: unknown) => (isMissing(error) ? "absent" : "unreadable"));
  }
}

/** Visits a few items at a time, which leaves Node's I/O threads and event loop free for other work. */
export async function inBatches<T>(
  items: Iterable<T>,
  signal: AbortSignal | undefined,
  visit: (item: T) => Promise<unknown>,
): Promise<void> {
  const all = [...items];
  for (let start = 0; start < all.length; start += CALLS_AT_ONCE) {
    signal?.throwIfAborted();
    await Promise.all(all.slice(start, start + CALLS_AT_ONCE).map(visit));
  }
}

/** Runs a synchronous `visit` on each item, and yields to the event loop every few milliseconds. */
export async function inSlices<T>(items: T[], signal: AbortSignal | undefined, visit: (item: T) => void) {
  let deadline = performance.now() + SLICE_MS;
  let visited = 0;
  for (const item of items) {
    visit(item);
    if (++visited % CALLS_AT_ONCE > 0 || performance.now() < deadline) continue;
    await nextLoop();
    signal?.throwIfAborted();
    deadline = performance.now() + SLICE_MS;
  }
}

export async function filterInBatches<T>(
  items: Iterable<T>,
  signal: AbortSignal | undefined,
  test: (item: T) => Promise<boolean>,
): Promise<T[]> {
  const all = [...items];
  const passed = new Set<T>();
  await inBatches(all, signal, async (item) => (await test(item)) && passed.add(item));
  return all.filter((item) => passed.has(item));
}

/** Reads a user's file, and refuses a link to one of the files that the host holds a lock on. */
export async function readGuarded(path: PathLike, flags = 0): Promise<Buffer> {
  await using file = await openGuarded(path, constants.O_RDONLY | constants.O_NONBLOCK | flags);
  return await file.readFile();
}

export async function readAt(file: Pick<FileHandle, "read">, position: number, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await file.read(Buffer.alloc(length), 0, length, position);
  return buffer.subarray(0, bytesRead);
}

export async function canAccess(path: PathLike, mode: number): Promise<boolean> {
  const [{ status }] = await Promise.allSettled([access(path, mode)]);
  return status === "fulfilled";
}

/** Syncs a folder, so that its entries survive a power cut. Errors are ignored, as some file systems cannot do it. */
export async function syncFolder(path: PathLike): Promise<void> {
  await using folder = await open(path, constants.O_RDONLY | constants.O_DIRECTORY).catch(() => undefined);
  await folder?.sync().catch(() => {});
}
