// Gathers evidence about a span from the logs of its thread, its subagents, and other threads in the same folders.
import type { Store } from "../../../store/store.ts";
import type { SpanMark } from "../../../thread/folder-events.ts";
import type { ThreadState } from "../../../thread/state.ts";
import type { Evidence } from "../../../workspace/authorship/port.ts";
import { ACTIVITY_EVENTS, type Interval, type Window, windowsOf } from "./activity.ts";
import { judge, type ThreadActivity } from "./judge.ts";

/** What the host saw while a span was open. It has these observations only if it began the span itself. */
export interface Observations {
  states: Evidence["states"];
  jobs: Interval[];
}

/** Describes a crash that left a span open. The dead host was last known to be alive at `aliveAt`. */
export interface Outage {
  aliveAt: number;
  /** The next host was started at once, so nobody had time to do much in between. */
  isBrief: boolean;
}

/** A host may have lived this long after its last heartbeat. It is a little more than the time between heartbeats. */
const MAX_UNRECORDED_LIFE_MS = 6000;
const WITHOUT_RESULTS = { output: "", images: undefined, diff: undefined };

export function evidenceFor(
  store: Store,
  state: ThreadState,
  since: SpanMark,
  seen?: Observations,
  outage?: Outage,
): Evidence {
  let workers: { own: ThreadActivity; neighbours: ThreadActivity[] } | undefined;
  return {
    since,
    states: seen?.states ?? new Map(),
    judge(path, period) {
      // The logs are read only on first use, since many turns, such as those that only run tests, change no file.
      workers ??= workersIn(store, state, since, seen, outage);
      const author = judge(workers.own, workers.neighbours, path, period);
      const isUnobserved = seen === undefined && workers.own.windows.length > 1;
      return author === "agent" && isUnobserved ? "probably agent" : author;
    },
  };
}

function workersIn(store: Store, state: ThreadState, since: SpanMark, seen?: Observations, outage?: Outage) {
  const family = new Set<string>();
  const windowsIn = (id: string, jobs?: Interval[]): Window[] => {
    family.add(id);
    const events = store.eventsSince(id, ACTIVITY_EVENTS, since.at, WITHOUT_RESULTS);
    const children = events.flatMap((event) =>
      event.type === "subagent.started" && !family.has(event.thread) ? event.thread : [],
    );
    return [...windowsOf(events, state.cwd, jobs), ...children.flatMap((child) => windowsIn(child, jobs && []))];
  };
  const windows = windowsIn(state.id, seen?.jobs).filter(({ to }) => to >= since.at);
  const neighbours = store
    .neighbours(state, since.at)
    .filter(({ id }) => !family.has(id))
    .map(({ id, cwd }) => ({
      folder: cwd,
      windows: windowsOf(store.eventsSince(id, ACTIVITY_EVENTS, since.at, WITHOUT_RESULTS), cwd),
    }));
  const own = { folder: state.cwd, windows: outage ? windows.flatMap((window) => upToCrash(window, outage)) : windows };
  return { own, neighbours };
}

/** Ends a window at the crash. While the host may already have been dead, only the files that it names count. */
function upToCrash(window: Window, { aliveAt, isBrief }: Outage): Window[] {
  const to = Math.min(window.to, aliveAt + MAX_UNRECORDED_LIFE_MS);
  // A window that begins after the crash is a subagent's, under the new host.
  if (window.from >= to) return [window];
  if (isBrief || to <= aliveAt || window.kind === "edit" || window.kind === "unlikely") return [{ ...window, to }];
  const tail = { from: Math.max(window.from, aliveAt), to, names: window.names };
  const parts: Window[] = [
    { ...window, to: aliveAt },
    { ...tail, kind: "edit" },
    { ...tail, kind: "unlikely" },
  ];
  return parts.filter((part) => part.from < part.to);
}
