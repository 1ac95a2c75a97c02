import type { ListChange, ThreadSummary } from "../../../api/api.ts";
import { messageOf } from "../../../base/failure.ts";
import { api, connection, pause } from "./host.ts";
import { announce } from "./notifications.ts";
import { persistentStore, ValueStore } from "./store.ts";

const LISTED_THREADS = 300;
const REMEMBERED_THREADS = 500;

export const threads = new ValueStore<ThreadSummary[] | undefined>(undefined);
/** Rises with each change to any thread, also to an archived one. */
export const listVersion = new ValueStore(0);
export const listProblem = new ValueStore<string | undefined>(undefined);
/** When the person last looked at each thread. What had ended before this browser first came counts as seen. */
export const seen = persistentStore<{ since: number; at: Record<string, number> }>("seen", {
  since: Date.now(),
  at: {},
});

const otherTabs = new BroadcastChannel("tiller threads");

export function isUnseen({ id, state, updatedAt, outcome }: ThreadSummary): boolean {
  const { since, at } = seen.get();
  return state === "idle" && outcome !== undefined && updatedAt > (at[id] ?? since);
}

export function needsPerson(thread: ThreadSummary): boolean {
  return thread.state === "waiting" || (thread.outcome === "failed" && isUnseen(thread));
}

export function markSeen(thread: string, time: number): void {
  const { since, at } = seen.get();
  const others = Object.entries(at).filter(([id]) => id !== thread);
  if ((at[thread] ?? 0) < time)
    seen.set({ since, at: Object.fromEntries([...others.slice(-REMEMBERED_THREADS), [thread, time]]) });
}

export function followThreads(): void {
  seen.set(seen.get());
  otherTabs.onmessage = ({ data }) => take(data);
  if (!("locks" in navigator)) {
    void listen(new AbortController().signal);
    return;
  }
  let isLeader = false;
  let waiting = new AbortController();
  const lead = (steal: boolean) => {
    waiting.abort();
    waiting = new AbortController();
    const lost = new AbortController();
    let hasLed = false;
    const work = () => {
      isLeader = hasLed = true;
      return listen(lost.signal);
    };
    navigator.locks.request("tiller threads", steal ? { steal } : { signal: waiting.signal }, work).catch(() => {
      lost.abort();
      if (!hasLed) return;
      isLeader = false;
      lead(false);
    });
  };
  // The tab in use takes over, since a phone freezes the others.
  addEventListener("focus", () => isLeader || lead(true));
  lead(true);
}

async function listen(signal: AbortSignal): Promise<void> {
  for (let failures = 0; !signal.aborted && connection.get() !== "signed-out"; await pause(failures++)) {
    try {
      for await (const changes of api.watch(signal)) {
        failures = 0;
        show(
          changes.length > 0
            ? changed(threads.get() ?? [], changes)
            : await api.list({ limit: LISTED_THREADS, subagents: false }),
        );
      }
    } catch (error) {
      listProblem.set(messageOf(error));
    }
  }
}

function changed(list: ThreadSummary[], changes: ListChange[]): ThreadSummary[] {
  const ids = new Set(changes.map((change) => ("thread" in change ? change.thread.id : change.removed)));
  const fresh = changes
    .flatMap((change) => ("thread" in change ? change.thread : []))
    .filter(({ archived, parent }) => !archived && !parent);
  return [...fresh, ...list.filter(({ id }) => !ids.has(id))].toSorted((a, b) => b.updatedAt - a.updatedAt);
}

function show(list: ThreadSummary[]): void {
  const before = new Map(threads.get()?.map((thread) => [thread.id, thread]));
  for (const thread of list) {
    const was = before.get(thread.id)?.state;
    if (was !== undefined && was !== thread.state && thread.state !== "running") announce(thread);
  }
  listProblem.set(undefined);
  take(list);
  otherTabs.postMessage(list);
}

function take(list: ThreadSummary[]): void {
  threads.set(list);
  listVersion.set(listVersion.get() + 1);
}

export function projectOf({ worktree, cwd }: ThreadSummary): string {
  return worktree?.origin ?? cwd;
}
