// A file that only holds space, to be given up when a full disk would keep a turn from ending.

import { existsSync, rmSync, statfsSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";

const RESERVE_BYTES = 512 * 1024;

/** Takes the space again once there is some to spare. */
export function keepReserve(path: string): void {
  if (existsSync(path)) return;
  try {
    const { bavail, bsize } = statfsSync(dirname(path));
    const { randomBytes } = process.getBuiltinModule("node:crypto");
    // Random, or a compressing file system would set nothing aside.
    if (bavail * bsize > 2 * RESERVE_BYTES) writeFileSync(path, randomBytes(RESERVE_BYTES));
  } catch {
    releaseReserve(path);
  }
}

export function releaseReserve(path: string): void {
  rmSync(path, { force: true });
}
