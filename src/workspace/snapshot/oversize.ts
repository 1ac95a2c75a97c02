// Chooses what to skip when a folder is too large for a snapshot.
import { setImmediate as nextLoop } from "node:timers/promises";
import { parentsOf, type RawPath } from "../git/paths.ts";
import { MAX_SKIPPED_PARTS } from "../limits.ts";

interface Part {
  path: RawPath;
  weight: number;
  parts?: Map<RawPath, Part>;
}

const FILES_PER_LOOP = 5000;
/** If one subfolder or file has at least this fraction of a folder's weight, it is skipped instead of the folder. */
const DOMINANT_SHARE = 1 / 4;

/** Picks paths to skip, so that the rest weighs at most `limit`. Returns undefined if that takes too many paths. */
export async function heaviest(
  files: RawPath[],
  weightOf: (path: RawPath) => number,
  limit: number,
): Promise<RawPath[] | undefined> {
  if (files.reduce((sum, path) => sum + weightOf(path), 0) <= limit) return [];
  const root: Part = { path: "", weight: 0 };
  for (const [position, file] of files.entries()) {
    if (position % FILES_PER_LOOP === 0) await nextLoop();
    let part = root;
    root.weight += weightOf(file);
    for (const path of [...parentsOf(file), file]) {
      part.parts ??= new Map();
      const inner = part.parts.get(path) ?? { path, weight: 0 };
      part.parts.set(path, inner);
      inner.weight += weightOf(file);
      part = inner;
    }
  }
  let skipped: RawPath[] = [];
  for (let pass = 0; root.weight > limit; pass++) {
    if (pass === MAX_SKIPPED_PARTS) return undefined;
    const trail = trailToSkip(root, root.weight - limit);
    const { path, weight } = trail.at(-1) ?? root;
    for (const part of trail) part.weight -= weight;
    skipped = [...skipped.filter((earlier) => !parentsOf(earlier).includes(path)), path];
    await nextLoop();
  }
  return skipped;
}

function trailToSkip(root: Part, excess: number): Part[] {
  const trail = [root];
  for (let part = root; part.parts; ) {
    const inner = part.parts.values().reduce((best, next) => (next.weight > best.weight ? next : best));
    const isEnough = inner.parts !== undefined && inner.weight >= excess;
    if (part !== root && !isEnough && inner.weight < part.weight * DOMINANT_SHARE) break;
    trail.push(inner);
    part = inner;
  }
  return trail;
}
