// How much of a file's content the model has before it. A tool may replace a file only if that is all of it.

/** One version of a file, by its real path and the hash of its content. */
export interface FileVersion {
  path: string;
  hash: string;
}

/** What one call has shown the model of a version. */
export type Sighting =
  // The call's output has the lines from `first` to `last`, none of them shortened.
  | (FileVersion & { type: "read"; first: number; last: number; total: number })
  // The call's input has the whole content, or else its differences from `base`.
  | (FileVersion & { type: "wrote"; base?: FileVersion });

/** The first line of a version that none of the sightings shows, or nothing if they show all. They come oldest first. */
export function firstUnseenLine(sightings: Sighting[], wanted: FileVersion): number | undefined {
  const keyOf = ({ path, hash }: FileVersion) => `${hash} ${path}`;
  const reads = Map.groupBy(
    sightings.filter((sighting) => sighting.type === "read"),
    keyOf,
  );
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

/** Those that still count when the call's output is not before the model. */
export function withoutReads(sightings: Sighting[] | undefined): Sighting[] {
  return sightings?.filter(({ type }) => type !== "read") ?? [];
}
