// Finds processes by their mark, an environment variable that names their owner. A process can leave its process group,
// but it keeps its environment.

import { execFile } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { MARK_VARIABLE } from "../../base/environment.ts";
import { isOutOfDescriptors, withDescriptor } from "../files/descriptors.ts";

// Killing is repeated, since a process may start another during the search.
const MAX_KILL_PASSES = 50;
const READERS = 64;
const MAX_PROCESS_LIST_BYTES = 256 * 1024 * 1024;

export function signalIfAlive(pid: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(pid, signal);
  } catch {
    return false;
  }
}

/** Tells whether a process is running. A zombie counts as dead, since a container may have no process that reaps it. */
export function isAlive(pid: number): boolean {
  try {
    return !/\) Z [^)]*$/.test(readFileSync(`/proc/${pid}/stat`, "latin1"));
  } catch {
    return signalIfAlive(pid, 0);
  }
}

export async function killMarked(prefix: string): Promise<void> {
  for (let pass = 0; pass < MAX_KILL_PASSES; pass++) {
    if ((await signalMarked(prefix, "SIGKILL")) === 0) return;
  }
}

/**
 * Signals the processes whose mark starts with `prefix`, and returns their number. Each is signalled as soon as its
 * mark is read, so that its pid has no time to be reused.
 */
export async function signalMarked(prefix: string, signal: NodeJS.Signals | 0): Promise<number> {
  let count = 0;
  await forEachEnvironment((pid, environment) => {
    if (pid !== process.pid && environment.includes(`${MARK_VARIABLE}=${prefix}`) && signalIfAlive(pid, signal))
      count++;
  });
  return count;
}

/** Tells whether a watchdog is alive for a host whose mark has this prefix. */
export async function hasWatchdog(prefix: string): Promise<boolean> {
  return (await signalMarked(watchdogMark(prefix), 0)) > 0;
}

/** Returns a watchdog's mark. No host's mark has this prefix, so killing a host's leftovers never kills a watchdog. */
export function watchdogMark(mark: string): string {
  return `watcher.${mark}`;
}

async function forEachEnvironment(visit: (pid: number, environment: string) => void): Promise<void> {
  if (process.platform !== "linux") {
    const args = ["-axwwE", "-o", "pid=,command="];
    const list = await new Promise<string>((resolve) =>
      execFile("/bin/ps", args, { maxBuffer: MAX_PROCESS_LIST_BYTES }, (_, out) => resolve(out)),
    );
    for (const [line, pid] of list.matchAll(/^ *(\d+) .*$/gm)) visit(Number(pid), line);
    return;
  }
  const pids = (await withDescriptor(() => readdirSync("/proc"))).filter((name) => /^\d+$/.test(name));
  const unread: string[] = [];
  const reader = async () => {
    for (let pid = pids.pop(); pid !== undefined; pid = pids.pop()) {
      const environment = await readFile(`/proc/${pid}/environ`, "latin1").catch(unlessOutOfDescriptors);
      if (environment === undefined) return void unread.push(pid);
      visit(Number(pid), environment);
    }
  };
  // Read in parallel, since each read takes several passes of the event loop, and those are slow in a busy host.
  await Promise.all(Array.from({ length: READERS }, reader));
  for (const pid of [...unread, ...pids]) visit(Number(pid), await withDescriptor(() => readEnvironment(pid)));
}

/** A process that has exited, or belongs to another user, counts as having no environment. */
function unlessOutOfDescriptors(error: unknown): "" | undefined {
  return isOutOfDescriptors(error) ? undefined : "";
}

function readEnvironment(pid: string): string {
  try {
    return readFileSync(`/proc/${pid}/environ`, "latin1");
  } catch (error) {
    if (isOutOfDescriptors(error)) throw error;
    return "";
  }
}
