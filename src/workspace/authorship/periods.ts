// Estimates when a file changed, from the file system's timestamps.
import type { Stats } from "node:fs";
import type { FolderView } from "../disk.ts";
import { parentsOf, type RawPath } from "../git/paths.ts";
import type { Period } from "./port.ts";

/** The kernel stamps files from a clock that it advances only at each timer interrupt. */
export const TICK_MS = 20;
/** Some file systems store only whole or even seconds. */
const COARSE_TICK_MS = 2000;

/** A change was made between these two times, at which the file was inspected. */
export interface Bounds {
  after: number;
  before: number;
}

/** Returns undefined if the time is out of bounds, as it is after a move or on a file server with a different clock. */
export function periodAt(time: number, { after, before }: Bounds): Period | undefined {
  const latest = time + (time % 1000 === 0 ? COARSE_TICK_MS : TICK_MS);
  if (latest <= after || time >= before + 1) return undefined;
  return { after, from: Math.max(time, after + 0.5), to: Math.min(latest, before), isExact: true };
}

/** Journal times are whole milliseconds. Adding a half excludes a call that ended just as the file was last seen. */
export function periodWithin({ after, before }: Bounds): Period {
  return { after, from: after + 0.5, to: before, isExact: false };
}

/** A deleted file has no timestamp, but it was deleted no later than the last change to its folder. */
export async function periodWithoutTime(view: FolderView, path: RawPath, bounds: Bounds): Promise<Period> {
  const last = (await foldersAbove(view, path)).map(({ ctimeMs }) => periodAt(ctimeMs, bounds)).find(Boolean);
  return periodWithin({ ...bounds, before: last?.to ?? bounds.before });
}

/**
 * Returns when a file came to its path. Renaming a folder leaves its files' ctimes alone, and gives the folder a new
 * ctime but no new mtime. Later work in the folder hides that sign, so with `isKnownMove` any newer folder counts.
 */
export async function timeAtPath(view: FolderView, path: RawPath, own: number, isKnownMove: boolean): Promise<number> {
  const folders = (await foldersAbove(view, path)).slice(0, -1);
  const moved = folders.find(({ ctimeMs, mtimeMs }) => ctimeMs > own && (isKnownMove || ctimeMs !== mtimeMs));
  return moved?.ctimeMs ?? own;
}

/** Returns the existing folders above a path, innermost first. The last one is the view's own folder. */
async function foldersAbove(view: FolderView, path: RawPath): Promise<Stats[]> {
  const statResults = await Promise.all(["", ...parentsOf(path)].reverse().map((parent) => view.at(parent)));
  return statResults.filter((stats) => typeof stats === "object");
}
