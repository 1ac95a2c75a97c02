// A host that has used up its file descriptors can neither accept a stop nor look for the processes to end. So it
// starts no process that would take the last ones, and keeps one aside for that search.
import { closeSync, openSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { codeOf } from "../../base/failure.ts";

/** Starting a process takes six for a moment. The others are left for clients and for the database. */
const NEEDED_TO_START = 12;
const RETRY_MS = 20;
const MAX_RETRIES = 50;

let spare: number | undefined;

export function isOutOfDescriptors(error: unknown): boolean {
  return codeOf(error) === "EMFILE" || codeOf(error) === "ENFILE";
}

/** Throws unless a new process would leave the host enough descriptors. */
export function requireDescriptors(): void {
  const taken: number[] = [];
  try {
    spare ??= openSync("/dev/null", "r");
    while (taken.length < NEEDED_TO_START) taken.push(openSync("/dev/null", "r"));
  } catch (error) {
    if (isOutOfDescriptors(error)) throw shortOfDescriptors();
  } finally {
    for (const descriptor of taken) closeSync(descriptor);
  }
}

export function shortOfDescriptors(): Error {
  const advice = "Try again when less is running, or start the host with a higher ulimit -n.";
  return Object.assign(new Error(`No process was started, since the host has too many open files. ${advice}`), {
    code: "EMFILE",
  });
}

/** Runs a synchronous read that needs one descriptor. If none is free, it gets the spare one. */
export async function withDescriptor<T>(read: () => T): Promise<T> {
  for (let retries = 0; ; retries++) {
    try {
      return read();
    } catch (error) {
      if (!isOutOfDescriptors(error) || retries === MAX_RETRIES) throw error;
      // The next process to start sets a spare aside again.
      if (spare === undefined) await delay(RETRY_MS);
      else closeSync(spare);
      spare = undefined;
    }
  }
}
