import { readdirSync, readFileSync } from "node:fs";
import { signalIfAlive } from "./marks.ts";

/**
 * Whether a process group has a member that is more than a zombie. Each sandboxed command leaves one, and in a
 * container there may be nobody to collect it.
 */
export function isGroupAlive(group: number): boolean {
  if (!signalIfAlive(-group, 0)) return false;
  if (process.platform !== "linux") return true;
  const pids = readdirSync("/proc").map(Number).filter(Number.isInteger);
  // Members are mostly a little younger than their leader, so a live group is soon found.
  const likeliestFirst = [...pids.filter((pid) => pid >= group), ...pids.filter((pid) => pid < group)];
  return likeliestFirst.some((pid) => liveGroupOf(pid) === group);
}

function liveGroupOf(pid: number): number | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "latin1");
    const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    const [state, group, threads] = [fields[0], Number(fields[2]), Number(fields[17])];
    // A process whose first thread has left looks like a zombie too.
    return state === "Z" && threads <= 1 ? undefined : group;
  } catch {
    return undefined;
  }
}
