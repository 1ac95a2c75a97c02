// When a file changed, as far as the file system's times can tell.
import type { Stats } from "node:fs";
import type { FolderView } from "../disk.ts";
import { parentsOf, type RawPath } from "../git/paths.ts";
import type { Period } from "./port.ts";

/** The kernel stamps files from a clock that it advances only at each timer interrupt. */
export const TICK_MS = 20;
/** Some file systems store only whole or even seconds. */
const COARSE_TICK_MS = 2000;

/** The two looks between which a change was made. */
export interface Bounds {
  after: number;
  before: number;
}

/** Nothing if the time lies outside the bounds, as after a move, or on a file server with another clock. */
export function periodAt(time: number, { after, before }: Bounds): Period | undefined {
  const latest = time + (time % 1000 === 0 ? COARSE_TICK_MS : TICK_MS);
  if (latest <= after || time >= before + 1) return undefined;
  return {
    ...periodWithin({ after, before: Math.min(latest, before) }),
    from: Math.max(time, after + 0.5),
    isExact: true,
  };
}

/** The journal's times are whole milliseconds, so the half keeps out a call that ended as the file was last seen. */
export function periodWithin({ after, before }: Bounds): Period {
  return { after, from: after + 0.5, to: before, isExact: false };
}

/** A deleted file has no time of its own, but it went no later than the last change to its folder. */
export async function periodWithoutTime(view: FolderView, path: RawPath, bounds: Bounds): Promise<Period> {
  const last = (await foldersAbove(view, path)).map(({ ctimeMs }) => periodAt(ctimeMs, bounds)).find(Boolean);
  return periodWithin({ ...bounds, before: last?.to ?? bounds.before });
}

/**
 * A file keeps its ctime when a folder above it is renamed, and only that folder gets a new one, with no new mtime.
 * Later work in the folder hides that sign, so `isKnownMove` lets any later change to a folder count.
 */
export async function timeOfArrival(
  view: FolderView,
  path: RawPath,
  own: number,
  isKnownMove: boolean,
): Promise<number> {
  const folders = (await foldersAbove(view, path)).slice(0, -1);
  const moved = folders.find(({ ctimeMs, mtimeMs }) => ctimeMs > own && (isKnownMove || ctimeMs !== mtimeMs));
  return moved?.ctimeMs ?? own;
}

/** Those that exist, innermost first. The last is the view's own. */
async function foldersAbove(view: FolderView, path: RawPath): Promise<Stats[]> {
  const sights = await Promise.all(["", ...parentsOf(path)].reverse().map((parent) => view.at(parent)));
  return sights.filter((sight) => typeof sight === "object");
}
