// Node's child pipes are really sockets, which Linux cannot open by name, so `echo > /dev/stderr` would fail in every
// command. This module makes real pipes instead: unlinked FIFOs, which are reopened through /proc for each use.

import { execFileSync } from "node:child_process";
import { closeSync, constants, mkdtempSync, openSync, rmSync } from "node:fs";
import { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { codeOf } from "../../base/failure.ts";

/** With this Linux flag, a descriptor refers to a file without opening it for reading or writing. */
const O_PATH = 0o10000000;
const FIFOS_AT_ONCE = 4;

const free: number[] = [];
let isAvailable = process.platform === "linux";

export interface Pipe {
  /** The child writes to this descriptor. Close it once the child has inherited it. */
  writeEnd: number;
  reader: Socket;
}

/** Opens a real pipe. Returns undefined if that is not possible, and the caller must then use Node's own. */
export function openPipe(): Pipe | undefined {
  // The host has the TMPDIR of the client that started it, which may have been deleted since.
  for (const parent of [tmpdir(), "/tmp"]) if (isAvailable && free.length === 0) makeFifos(parent);
  const fifo = free.pop();
  if (fifo === undefined) return undefined;
  const readEnd = openSync(`/proc/self/fd/${fifo}`, constants.O_RDONLY | constants.O_NONBLOCK);
  const writeEnd = openSync(`/proc/self/fd/${fifo}`, constants.O_WRONLY);
  const reader = new Socket({ fd: readEnd, readable: true, writable: false });
  // The FIFO is reused only after EOF, which proves that no process still writes to it.
  reader.on("error", () => {}).on("close", () => (reader.readableEnded ? free.push(fifo) : closeSync(fifo)));
  return { writeEnd, reader };
}

function makeFifos(parent: string): void {
  let folder: string | undefined;
  try {
    folder = mkdtempSync(join(parent, "tiller-pipes-"));
    const paths = Array.from({ length: FIFOS_AT_ONCE }, (_, index) => `${folder}/${index}`);
    execFileSync("mkfifo", paths, { stdio: "ignore", env: { PATH: `/usr/bin:/bin:${process.env.PATH}` } });
    for (const path of paths) free.push(openSync(path, O_PATH));
  } catch (error) {
    // Only a missing `mkfifo` is for good. A full disk or a lack of descriptors may pass.
    if (folder && codeOf(error) === "ENOENT") isAvailable = false;
  } finally {
    if (folder) rmSync(folder, { recursive: true, force: true });
  }
}
