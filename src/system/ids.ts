import { closeSync, openSync, readSync } from "node:fs";

/** Returns 80 random bits in hex. It reads the kernel's device, since loading `node:crypto` would slow every start. */
export function randomId(): string {
  const bytes = Buffer.alloc(10);
  const source = openSync("/dev/urandom", "r");
  readSync(source, bytes);
  closeSync(source);
  return bytes.toString("hex");
}
