// Reads a pack's index, version 2: a header, 256 running counts, and then the ids in order.
const IDS_OFFSET = 8 + 256 * 4;
const ID_BYTES = 20;
/** About how many ids can be listed in the time of one search. */
const SEARCH_COST = 10;

export const countIn = (index: Buffer): number => index.readUInt32BE(IDS_OFFSET - 4);

const idAt = (index: Buffer, position: number) =>
  index.toString("hex", IDS_OFFSET + position * ID_BYTES, IDS_OFFSET + (position + 1) * ID_BYTES);

export function idsIn(index: Buffer): string[] {
  return Array.from({ length: countIn(index) }, (_, position) => idAt(index, position));
}

/** Returns the wanted ids that a pack holds. A pack may have millions of objects, so a large one is searched. */
export function idsAmong(index: Buffer, wanted: ReadonlySet<string>): string[] {
  if (countIn(index) <= wanted.size * SEARCH_COST) return idsIn(index).filter((id) => wanted.has(id));
  return [...wanted].filter((id) => {
    let [low, high] = [0, countIn(index) - 1];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (idAt(index, middle) < id) low = middle + 1;
      else high = middle;
    }
    return idAt(index, low) === id;
  });
}
