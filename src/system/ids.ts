import { closeSync, openSync, readSync } from "node:fs";

/** 80 random bits in hex. Read from the kernel, since loading `node:crypto` would slow every command's start. */
export function randomId(): string {
  const bytes = Buffer.alloc(10);
  const source = openSync("/dev/urandom", "r");
  readSync(source, bytes);
  closeSync(source);
  return bytes.toString("hex");
}
