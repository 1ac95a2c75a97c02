// Keeps a file that only occupies disk space. It is deleted when the disk is full, so that a turn can still end, and
// `rm` or gc can still free space.

import { rmSync, statfsSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";

const RESERVE_BYTES = 512 * 1024;

/** Creates the reserve file, in at most half of the free space. A smaller file than usual needs `allowsPartial`. */
export function keepReserve(path: string, allowsPartial = false): void {
  try {
    const held = statSync(path, { throwIfNoEntry: false })?.size ?? 0;
    if (held >= RESERVE_BYTES) return;
    const { bavail, bsize } = statfsSync(dirname(path));
    const bytes = Math.min(RESERVE_BYTES, Math.floor(bavail / 2) * bsize);
    if (bytes < RESERVE_BYTES && !(allowsPartial && bytes > held)) return;
    // The bytes are random, because a file system that compresses would otherwise reserve nothing.
    writeFileSync(path, process.getBuiltinModule("node:crypto").randomBytes(bytes));
  } catch {
    releaseReserve(path);
  }
}

export function releaseReserve(path: string): void {
  rmSync(path, { force: true });
}
