// Snapshots of one folder take turns, and all who ask while one is being taken share the next.
import type { GitContext, Snapshot } from "../workspace.ts";

interface Waiter {
  gitContext: GitContext;
  resolve(snapshot: Snapshot): void;
  reject(reason: unknown): void;
}

/** The context's signal aborts once nobody waits any longer. */
type Take = (gitContext: GitContext, threads: string[]) => Promise<Snapshot>;

export class SingleFlight {
  /** For each key with a round under way: who waits for the next. */
  readonly #waiting = new Map<string, Waiter[]>();

  /** For one key, every `take` must do the same. */
  async join(key: string, gitContext: GitContext, take: Take): Promise<Snapshot> {
    const { signal } = gitContext;
    signal?.throwIfAborted();
    const { promise, resolve, reject } = Promise.withResolvers<Snapshot>();
    const waiting = this.#waiting.get(key);
    if (waiting) waiting.push({ gitContext, resolve, reject });
    else void this.#serve(key, [{ gitContext, resolve, reject }], take);
    const leave = () => reject(signal?.reason);
    signal?.addEventListener("abort", leave);
    return promise.finally(() => signal?.removeEventListener("abort", leave));
  }

  async #serve(key: string, first: Waiter[], take: Take): Promise<void> {
    const next: Waiter[] = [];
    this.#waiting.set(key, next);
    for (let guests = first; guests.length > 0; guests = next.splice(0)) {
      await round(guests.filter(isWaiting), take);
    }
    this.#waiting.delete(key);
  }
}

const isWaiting = ({ gitContext }: Waiter) => !gitContext.signal?.aborted;

async function round(guests: Waiter[], take: Take): Promise<void> {
  if (guests[0] === undefined) return;
  const abort = new AbortController();
  const check = () => guests.some(isWaiting) || abort.abort();
  for (const { gitContext } of guests) gitContext.signal?.addEventListener("abort", check);
  try {
    const threads = new Set(guests.map(({ gitContext }) => gitContext.thread));
    const snapshot = await take({ ...guests[0].gitContext, signal: abort.signal }, [...threads]);
    for (const guest of guests) guest.resolve(snapshot);
  } catch (error) {
    for (const guest of guests) guest.reject(error);
  } finally {
    for (const { gitContext } of guests) gitContext.signal?.removeEventListener("abort", check);
  }
}
