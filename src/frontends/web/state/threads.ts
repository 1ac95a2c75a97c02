// Keeps the list of threads up to date, and remembers which results the person has seen.
import type { ListChange, ThreadSummary } from "../../../api/api.ts";
import { isNews } from "../../../thread/view/news.ts";
import { notifyOnce } from "./notifications.ts";
import { refetch } from "./query.ts";
import { subscribe } from "./socket.ts";
import { persistentStore, ValueStore } from "./store.ts";

const LISTED_THREADS = 300;
const REMEMBERED_THREADS = 500;

export const threads = new ValueStore<ThreadSummary[] | undefined>(undefined);
export const listProblem = new ValueStore<string | undefined>(undefined);
type Seen = { since: number; at: Record<string, number> };
/** `at` says when each thread was last looked at. What ended before `since`, the first visit, counts as seen. */
export const seen = persistentStore<Seen>("seen", { since: Date.now(), at: {} });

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
  // Setting the value saves it, so that `since` stays the time of the browser's first visit.
  seen.set(seen.get());
  subscribe(
    () => ({ type: "list", limit: LISTED_THREADS }),
    (message) => {
      if (message.type === "threads") showList(message.threads);
      else if (message.type === "changes") showList(applyChanges(threads.get() ?? [], message.changes));
      else if (message.type === "failed") listProblem.set(message.reason.message);
    },
  );
}

function applyChanges(list: ThreadSummary[], changes: ListChange[]): ThreadSummary[] {
  const ids = new Set(changes.map((change) => ("thread" in change ? change.thread.id : change.removed)));
  const fresh = changes
    .flatMap((change) => ("thread" in change ? change.thread : []))
    .filter(({ archived, parent }) => !archived && !parent);
  return [...fresh, ...list.filter(({ id }) => !ids.has(id))].toSorted((a, b) => b.updatedAt - a.updatedAt);
}

function showList(list: ThreadSummary[]): void {
  const earlierStates = new Map(threads.get()?.map(({ id, state }) => [id, state]));
  for (const thread of list) {
    const before = earlierStates.get(thread.id);
    if (before !== undefined && isNews(before, thread)) notifyOnce(thread);
  }
  listProblem.set(undefined);
  threads.set(list);
  // The change may be to an archived thread, which this list leaves out.
  void refetch("archived");
}

export function projectOf({ worktree, cwd }: ThreadSummary): string {
  return worktree?.origin ?? cwd;
}
