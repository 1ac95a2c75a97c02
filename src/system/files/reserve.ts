// A file that only holds space, to be given up when a full disk would keep a turn from ending, or `rm` or gc from
// freeing anything.

import { rmSync, statfsSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";

const RESERVE_BYTES = 512 * 1024;

/** Takes the space again once as much is left over. With `evenPart`, it takes half of whatever there is. */
export function keepReserve(path: string, evenPart = false): void {
  try {
    const held = statSync(path, { throwIfNoEntry: false })?.size ?? 0;
    if (held >= RESERVE_BYTES) return;
    const { bavail, bsize } = statfsSync(dirname(path));
    const bytes = Math.min(RESERVE_BYTES, Math.floor(bavail / 2) * bsize);
    if (bytes < RESERVE_BYTES && !(evenPart && bytes > held)) return;
    // Random, or a compressing file system would set nothing aside.
    writeFileSync(path, process.getBuiltinModule("node:crypto").randomBytes(bytes));
  } catch {
    releaseReserve(path);
  }
}

export function releaseReserve(path: string): void {
  rmSync(path, { force: true });
}
