import { readdirSync, readFileSync } from "node:fs";
import { signalIfAlive } from "./marks.ts";

/**
 * Tells whether a process group has a member that is not a zombie. Each sandboxed command leaves a zombie, and in a
 * container there may be no process that reaps it.
 */
export function isGroupAlive(group: number): boolean {
  if (!signalIfAlive(-group, 0)) return false;
  if (process.platform !== "linux") return true;
  const pids = readdirSync("/proc").map(Number).filter(Number.isInteger);
  // Members usually have slightly higher pids than their leader, so this order finds a live one quickly.
  const likeliestFirst = [...pids.filter((pid) => pid >= group), ...pids.filter((pid) => pid < group)];
  return likeliestFirst.some((pid) => liveGroupOf(pid) === group);
}

function liveGroupOf(pid: number): number | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "latin1");
    const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    const [state, group, threads] = [fields[0], Number(fields[2]), Number(fields[17])];
    // A process whose main thread has exited looks like a zombie too.
    return state === "Z" && threads <= 1 ? undefined : group;
  } catch {
    return undefined;
  }
}
