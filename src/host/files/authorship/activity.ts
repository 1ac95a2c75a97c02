// Works out from a thread's log when the thread could change files.
import { resolve } from "node:path";
import type { EventOf, ThreadEvent, ToolCall } from "../../../thread/events.ts";

export interface Interval {
  from: number;
  to: number;
}

/**
 * A window is a time in which the thread could write. In an `edit` window it wrote only the files in `names`, and in a
 * `call` window any file. In a `maybe` window, a job or an outside agent worked unobserved. A change in an `unlikely`
 * window does not count as the agent's, but the person is warned of it.
 */
export interface Window extends Interval {
  kind: "edit" | "call" | "maybe" | "unlikely";
  /** The files that the call names: absolute paths, and a command's words, which may be relative to any folder. */
  names: string[];
  /** True if the work goes on while the turn waits for a person. */
  isBackground?: boolean;
}

/** `windowsOf` reads only these events. */
export const ACTIVITY_EVENTS: ThreadEvent["type"][] = [
  ...(["tool.requested", "tool.prepared", "tool.settled", "request.opened", "request.closed"] as const),
  ...(["snapshot.started", "snapshot.ended", "subagent.started", "turn.ended"] as const),
];

/** An outside agent's call is usually in the log within this time of its start. */
const LATE_MS = 2000;
const MAX_WORDS = 48;
const MAX_SCANNED_CHARACTERS = 4000;
const WORD = /'([^'\n]*)'|"([^"\n]*)"|([^\s;&|<>()'"`=]+)/g;

export const canChangeFiles = ({ kind }: ToolCall) => kind === "edit" || kind === "execute" || kind === "other";

/** Returns the words of a command that could be paths. */
export function wordsOf({ kind, title }: ToolCall): string[] {
  const matches = kind === "execute" ? [...title.slice(0, MAX_SCANNED_CHARACTERS).matchAll(WORD)] : [];
  const words = matches.map(([, single, double, bare]) => single ?? double ?? bare ?? "");
  return [...new Set(words.filter((word) => /^[^-$\0][^*\0]*$/.test(word)))].slice(0, MAX_WORDS);
}

/** Returns a thread's windows. `jobs` says when background jobs ran; without it, each runs until its turn ends. */
export function windowsOf(events: ThreadEvent[], cwd: string, jobs?: Interval[]): Window[] {
  const windows: Window[] = (jobs ?? []).map((job) => ({ ...job, kind: "maybe", names: [], isBackground: true }));
  const calls = new Map<string, { call: EventOf<"tool.requested">; window?: Window }>();
  let untilTurnEnds: Window[] = [];
  let driver: string | undefined;
  let lastEnd = 0;
  const open = (from: number, kind: Window["kind"], names: string[] = [], to = Infinity) => {
    const window: Window = { from, to, kind, names };
    windows.push(window);
    return window;
  };
  const namesIn = (call: ToolCall) => [
    ...(call.paths ?? []),
    ...wordsOf(call).flatMap((word) => [word, resolve(cwd, word)]),
  ];

  for (const event of events) {
    const { at } = event;
    const entry = "operation" in event ? calls.get(event.operation ?? "") : undefined;
    switch (event.type) {
      case "snapshot.started":
        [driver, lastEnd] = [event.driver, at];
        // An empty window marks the snapshot, so that the time until the first call counts like the time between calls.
        if (driver) open(at, "edit", [], at);
        // ACP does not oblige an agent to report its calls.
        if (driver === "acp") untilTurnEnds.push(open(at, "maybe"));
        break;
      case "tool.requested": {
        const isOutside = driver !== undefined && event.call !== undefined && canChangeFiles(event);
        calls.set(event.operation, { call: event, window: isOutside ? open(at, "call", namesIn(event)) : undefined });
        if (!isOutside || !event.unguarded) break;
        open(Math.max(lastEnd, at - LATE_MS), "maybe", namesIn(event), at);
        open(lastEnd, "unlikely", [], at);
        break;
      }
      case "tool.prepared": {
        // A `replay` call changes nothing. A `rejoin` call runs a subagent, whose own log says when it worked.
        if (!entry || event.recovery === "replay" || event.recovery === "rejoin") break;
        const written = event.files?.map(({ path }) => path);
        if (entry.window) entry.window.isBackground = entry.call.kind === "execute";
        else if (written) entry.window = open(at, "edit", written);
        else if (driver === undefined || canChangeFiles(entry.call))
          entry.window = open(at, "call", namesIn(entry.call));
        break;
      }
      case "request.opened":
        if (entry?.window) entry.window.isBackground = false;
        break;
      case "tool.settled":
        lastEnd = at;
        if (!entry?.window) break;
        entry.window.to = at;
        if (entry.call.input.run_in_background === true || (!jobs && entry.call.input.background === true))
          untilTurnEnds.push(Object.assign(open(at, "maybe"), { isBackground: true }));
        break;
      case "snapshot.ended":
      case "turn.ended":
        if (event.type === "snapshot.ended" && event.next) break;
        for (const window of untilTurnEnds) window.to = at;
        [untilTurnEnds, driver] = [[], undefined];
        break;
    }
  }
  return waitsOf(events).reduce((rest, wait) => rest.flatMap((window) => without(window, wait)), windows);
}

/** Returns when the turn waited for a person: from the snapshot before a request, to the first event after it. */
function waitsOf(events: ThreadEvent[]): Interval[] {
  const waits: Interval[] = [];
  const requests = new Set<string>();
  let current: Interval | undefined;
  let cutAt: number | undefined;
  for (const event of events) {
    if (event.type === "request.opened") {
      requests.add(event.request);
      if (current === undefined) {
        current = { from: cutAt ?? event.at, to: Infinity };
        waits.push(current);
      }
    } else if (event.type === "request.closed") requests.delete(event.request);
    else if (current && requests.size === 0) {
      current.to = event.at;
      current = undefined;
    }
    cutAt = event.type === "snapshot.ended" ? event.next?.at : undefined;
  }
  return waits;
}

function without(window: Window, wait: Interval): Window[] {
  if (window.to <= wait.from || window.from >= wait.to) return [window];
  const during = { from: Math.max(window.from, wait.from), to: Math.min(window.to, wait.to) };
  const parts: Window[] = [
    { ...window, to: wait.from },
    { ...window, from: wait.to },
  ];
  if (window.isBackground) parts.push({ ...during, kind: "unlikely", names: [] });
  return parts.filter(({ from, to }) => from < to);
}
