// Estimates when a file changed, from the file system's timestamps.
import type { Stats } from "node:fs";
import type { FolderView } from "../disk.ts";
import { parentsOf, type RawPath } from "../git/paths.ts";
import type { Period } from "./port.ts";

/** A file's timestamp can be this much too early, since the kernel's clock for files advances only in ticks. */
export const TICK_MS = 20;
/** Some file systems store only whole or even seconds. */
const COARSE_TICK_MS = 2000;

/** Two times at which a file was inspected. The change happened later than `after` and earlier than `before`. */
export interface Bounds {
  after: number;
  before: number;
}

/**
 * Converts a file's timestamp to the period in which it changed. Returns undefined if the time is out of bounds, as
 * happens after a move, or on a file server with a different clock.
 */
export function periodAt(time: number, { after, before }: Bounds): Period | undefined {
  const latest = time + (time % 1000 === 0 ? COARSE_TICK_MS : TICK_MS);
  if (latest <= after || time >= before + 1) return undefined;
  // Journal times are rounded down, so a write in the last millisecond of a call would otherwise seem to follow it.
  return { after, from: Math.max(Math.floor(time), after + 0.5), to: Math.min(latest, before), isExact: true };
}

/** Returns the whole of the bounds as a period. The extra 0.5 ms excludes a call that ended exactly at `after`. */
export function periodWithin({ after, before }: Bounds): Period {
  return { after, from: after + 0.5, to: before, isExact: false };
}

/** Dates a change that has no usable timestamp, such as a deletion. It is no later than its folder's last change. */
export async function periodWithoutTime(view: FolderView, path: RawPath, bounds: Bounds): Promise<Period> {
  const last = (await foldersAbove(view, path)).map(({ ctimeMs }) => periodAt(ctimeMs, bounds)).find(Boolean);
  return periodWithin({ ...bounds, before: last?.to ?? bounds.before });
}

/**
 * Returns when a file came to its path: `own`, its ctime, or the later time at which a folder above it was renamed. A
 * rename changes a folder's ctime but not its mtime. Later work in the folder changes both, which hides the rename, so
 * with `isKnownMove` any folder with a newer ctime counts as renamed.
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
