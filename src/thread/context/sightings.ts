// Tracks how much of a file is in the model's context. A tool may replace a file only if all of it is there.

import type { FileVersion, Sighting } from "../schemas/calls.ts";

export type { FileVersion, Sighting };

/** Returns the first line of `wanted` that the model has not seen, if any. `sightings` must be oldest first. */
export function firstUnseenLine(sightings: Sighting[], wanted: FileVersion): number | undefined {
  const keyOf = ({ path, hash }: FileVersion) => `${hash} ${path}`;
  const allReads = sightings.filter((sighting) => sighting.type === "read");
  const reads = Map.groupBy(allReads, keyOf);
  const written = new Set<string>();
  const firstGap = (version: FileVersion) => {
    if (written.has(keyOf(version))) return undefined;
    let next = 1;
    for (const { first, last, total } of reads.get(keyOf(version))?.sort((a, b) => a.first - b.first) ?? []) {
      if (first > next) break;
      if (last === total) return undefined;
      next = Math.max(next, last + 1);
    }
    return next;
  };
  for (const sighting of sightings) {
    if (sighting.type === "wrote" && !(sighting.base && firstGap(sighting.base))) written.add(keyOf(sighting));
  }
  return firstGap(wanted);
}

/** Returns the sightings that still count when the call's output is not in the model's context. */
export function withoutReads(sightings: Sighting[] | undefined): Sighting[] {
  return sightings?.filter(({ type }) => type !== "read") ?? [];
}
