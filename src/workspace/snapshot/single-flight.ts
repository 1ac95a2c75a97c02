// Only one snapshot of a folder runs at a time, and all callers that arrive meanwhile share the next one.
import type { GitContext, Snapshot } from "../workspace.ts";

interface Waiter {
  context: GitContext;
  resolve(snapshot: Snapshot): void;
  reject(reason: unknown): void;
}

/** Takes the snapshot for all waiting callers. The context's signal aborts once all of them have given up. */
type Take = (context: GitContext, threads: string[]) => Promise<Snapshot>;

export class SingleFlight {
  /** For each key with a snapshot running, the callers that wait for the next snapshot. */
  readonly #waiting = new Map<string, Waiter[]>();

  /** Waits for a snapshot that starts after this call. Callers with one key share it, so their `take` must be alike. */
  async join(key: string, context: GitContext, take: Take): Promise<Snapshot> {
    const { signal } = context;
    signal?.throwIfAborted();
    const { promise, resolve, reject } = Promise.withResolvers<Snapshot>();
    const waiting = this.#waiting.get(key);
    if (waiting) waiting.push({ context, resolve, reject });
    else void this.#serve(key, [{ context, resolve, reject }], take);
    const leave = () => reject(signal?.reason);
    signal?.addEventListener("abort", leave);
    return promise.finally(() => signal?.removeEventListener("abort", leave));
  }

  async #serve(key: string, first: Waiter[], take: Take): Promise<void> {
    const next: Waiter[] = [];
    this.#waiting.set(key, next);
    for (let waiters = first; waiters.length > 0; waiters = next.splice(0)) {
      await runOnce(waiters.filter(isWaiting), take);
    }
    this.#waiting.delete(key);
  }
}

const isWaiting = ({ context }: Waiter) => !context.signal?.aborted;

async function runOnce(waiters: Waiter[], take: Take): Promise<void> {
  if (waiters[0] === undefined) return;
  const abort = new AbortController();
  const check = () => waiters.some(isWaiting) || abort.abort();
  for (const { context } of waiters) context.signal?.addEventListener("abort", check);
  try {
    const threads = new Set(waiters.map(({ context }) => context.thread));
    const snapshot = await take({ ...waiters[0].context, signal: abort.signal }, [...threads]);
    for (const waiter of waiters) waiter.resolve(snapshot);
  } catch (error) {
    for (const waiter of waiters) waiter.reject(error);
  } finally {
    for (const { context } of waiters) context.signal?.removeEventListener("abort", check);
  }
}
