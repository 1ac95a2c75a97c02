// Reads figures about the benchmark's processes from /proc. They are recognised by their throw-away HOME.
import { readdirSync, readFileSync } from "node:fs";

function proc(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "latin1");
  } catch {
    return "";
  }
}

export function processesOf(home: string, holding = ""): number[] {
  const isOurs = (environment: string) => environment.includes(`\0HOME=${home}\0`) && environment.includes(holding);
  return readdirSync("/proc")
    .map(Number)
    .filter((pid) => pid > 0 && isOurs(`\0${proc(pid, "environ")}`));
}

/** `VmHWM` is a process's peak resident memory, and `VmRSS` is its current one. */
export function megabytes(pid: number, figure: "VmHWM" | "VmRSS"): number {
  return Number(new RegExp(`${figure}:\\s*(\\d+)`).exec(proc(pid, "status"))?.[1] ?? 0) / 1024;
}

export const peakOfAll = (home: string) => processesOf(home).reduce((sum, pid) => sum + megabytes(pid, "VmHWM"), 0);

export const descriptorsOf = (pid: number) => readdirSync(`/proc/${pid}/fd`).length;
