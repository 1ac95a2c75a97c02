// Tells listeners when a thread's line in the list changes. One that is slow gets only the latest of each thread.
import type { ListChange } from "../../api/api.ts";
import { activityOf, type ThreadState } from "../../thread/state.ts";
import { summaryOf } from "./views.ts";

export class Feed {
  readonly #listeners = new Set<(id: string, state: ThreadState | undefined) => void>();
  readonly #closed = new AbortController();

  changed(before: ThreadState, state: ThreadState): void {
    if (this.#listeners.size === 0 || lineOf(before) === lineOf(state)) return;
    for (const listener of this.#listeners) listener(state.id, state);
  }

  removed(id: string): void {
    for (const listener of this.#listeners) listener(id, undefined);
  }

  close(): void {
    this.#closed.abort();
  }

  async *watch(given?: AbortSignal): AsyncIterable<ListChange[]> {
    const signal = AbortSignal.any([this.#closed.signal, ...(given ? [given] : [])]);
    const news = new Map<string, ThreadState | undefined>();
    let woken = Promise.withResolvers<void>();
    const wake = () => woken.resolve();
    const listener = (id: string, state: ThreadState | undefined) => {
      news.set(id, state);
      wake();
    };
    this.#listeners.add(listener);
    signal.addEventListener("abort", wake);
    try {
      yield [];
      while (!signal.aborted) {
        await woken.promise;
        woken = Promise.withResolvers();
        const batch = [...news].map(([id, state]) => (state ? { thread: summaryOf(state) } : { removed: id }));
        news.clear();
        if (batch.length > 0) yield batch;
      }
    } finally {
      this.#listeners.delete(listener);
      signal.removeEventListener("abort", wake);
    }
  }
}

/** Steps within a turn leave it as it is. */
function lineOf(state: ThreadState): string {
  const { cwd, title, target, inbox, isArchived, turn, last } = state;
  return JSON.stringify([
    cwd,
    title,
    target,
    inbox.length,
    isArchived,
    activityOf(state),
    turn?.id,
    turn?.pausedUntil,
    turn?.requests.map(({ id }) => id),
    last?.id,
  ]);
}
