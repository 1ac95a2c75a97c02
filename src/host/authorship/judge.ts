// Whose change it is, from when it was made and who was at work then.
import { TICK_MS } from "../../workspace/authorship/periods.ts";
import type { Author, Period } from "../../workspace/authorship/port.ts";
import type { Window } from "./activity.ts";

export interface Worker {
  folder: string;
  windows: Window[];
}

/** How well a window explains a change. A call that names the file explains it best. */
const CLAIMS = { none: 0, maybe: 1, call: 2, named: 3 };

export function judge(own: Worker, neighbours: Worker[], path: string, period: Period): Author {
  const during = own.windows.filter((window) => overlaps(window, period.from, period.to));
  const mine = bestClaim({ ...own, windows: during }, path, period);
  const theirs = Math.max(CLAIMS.none, ...neighbours.map((neighbour) => bestClaim(neighbour, path, period)));
  if (mine > theirs) {
    const calls = during.filter(({ kind }) => kind === "call");
    const isInOneCall = calls.length === 1 && calls.every(({ to }) => period.to - TICK_MS <= to);
    return mine === CLAIMS.named || (mine === CLAIMS.call && (period.isExact || isInOneCall))
      ? "agent"
      : "probably agent";
  }
  // Only the last change to a file has a time, so an earlier command may have changed it too.
  const hadChance = own.windows.some(
    (window) => window.kind !== "edit" && overlaps(window, period.after + 0.5, period.to),
  );
  return mine > CLAIMS.none || hadChance ? "probably other" : "other";
}

const overlaps = (window: Window, from: number, to: number) => window.from < to && from <= window.to;

function bestClaim({ folder, windows }: Worker, path: string, { from, to, isExact }: Period): number {
  let best = CLAIMS.none;
  for (const window of windows) {
    if (window.kind === "unlikely" || !overlaps(window, from, to)) continue;
    if (window.names.some((name) => isNamedBy(name, path, folder, isExact))) return CLAIMS.named;
    if (window.kind !== "edit" && path.startsWith(`${folder}/`)) best = Math.max(best, CLAIMS[window.kind]);
  }
  return best;
}

/**
 * A folder names all that is in it, unless it is the thread's own or lies above that. A bare word may be a name
 * after a `cd`, or mere text, so it counts only if the time is exact.
 */
function isNamedBy(name: string, path: string, folder: string, isExact: boolean): boolean {
  if (!name.startsWith("/")) return isExact && path.startsWith(`${folder}/`) && path.endsWith(`/${name}`);
  return path === name || (name.startsWith(`${folder}/`) && path.startsWith(`${name}/`));
}
