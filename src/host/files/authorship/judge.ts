// Decides who made a change, from when it was made and who was at work then.
import { TICK_MS } from "../../../workspace/authorship/periods.ts";
import type { Author, Period } from "../../../workspace/authorship/port.ts";
import type { Window } from "./activity.ts";

export interface ThreadActivity {
  folder: string;
  windows: Window[];
}

/** Ranks how well a window explains a change. A call that names the file explains it best. */
const CLAIMS = { none: 0, maybe: 1, call: 2, named: 3 };
/** While a command runs for longer than this, the person may well go on with their own work. */
const LONG_CALL_MS = 10_000;

export function judge(own: ThreadActivity, neighbours: ThreadActivity[], path: string, period: Period): Author {
  const during = own.windows.filter((window) => overlaps(window, period.from, period.to));
  const mine = bestClaim({ ...own, windows: during }, path, period);
  const theirs = Math.max(CLAIMS.none, ...neighbours.map((neighbour) => bestClaim(neighbour, path, period)));
  if (mine > theirs) return isCertain(own.windows, during, mine, period) ? "agent" : "probably agent";
  // Only the last change to a file has a time, so an earlier call may have changed it too.
  const earlier = own.windows.filter((window) => overlaps(window, period.after + 0.5, period.to));
  const hadChance = earlier.some(({ kind, names }) => kind !== "edit" || names.includes(path));
  return mine > CLAIMS.none || hadChance ? "probably other" : "other";
}

/** Says whether only the agent can have made the change. `during` are the windows in which it happened. */
function isCertain(windows: Window[], during: Window[], claim: number, { after, from, to, isExact }: Period): boolean {
  // Another window ended after the file was last seen. The person may have edited the file between the windows.
  if (isExact && windows.some((window) => after < window.to && window.to < from)) return false;
  if (claim !== CLAIMS.call) return claim === CLAIMS.named;
  const calls = during.filter(({ kind }) => kind === "call");
  if (calls.some((call) => to - call.from > LONG_CALL_MS)) return false;
  return isExact || (calls.length === 1 && calls.every((call) => to - TICK_MS <= call.to));
}

const overlaps = (window: Window, from: number, to: number) => window.from < to && from <= window.to;

function bestClaim({ folder, windows }: ThreadActivity, path: string, { from, to, isExact }: Period): number {
  let best = CLAIMS.none;
  for (const window of windows) {
    if (window.kind === "unlikely" || !overlaps(window, from, to)) continue;
    if (window.names.some((name) => isNamedBy(name, path, folder, isExact))) return CLAIMS.named;
    if (window.kind !== "edit" && path.startsWith(`${folder}/`)) best = Math.max(best, CLAIMS[window.kind]);
  }
  return best;
}

/**
 * Says whether a name in a call covers `path`. A folder covers its files only if it lies below the thread's folder. A
 * relative name may follow a `cd`, or be mere text, so it counts only if the change's time is exact.
 */
function isNamedBy(name: string, path: string, folder: string, isExact: boolean): boolean {
  if (!name.startsWith("/")) return isExact && path.startsWith(`${folder}/`) && path.endsWith(`/${name}`);
  return path === name || (name.startsWith(`${folder}/`) && path.startsWith(`${name}/`));
}
