// Snapshots of one folder take turns, and all who ask while one is being taken share the next.
import type { Errand, Snapshot } from "../workspace.ts";

interface Guest {
  errand: Errand;
  resolve(snapshot: Snapshot): void;
  reject(reason: unknown): void;
}

/** The errand's signal aborts once nobody waits any longer. */
type Take = (errand: Errand, threads: string[]) => Promise<Snapshot>;

export class Rounds {
  /** For each key with a round under way: who waits for the next. */
  readonly #waiting = new Map<string, Guest[]>();

  /** For one key, every `take` must do the same. */
  async join(key: string, errand: Errand, take: Take): Promise<Snapshot> {
    const { signal } = errand;
    signal?.throwIfAborted();
    const { promise, resolve, reject } = Promise.withResolvers<Snapshot>();
    const waiting = this.#waiting.get(key);
    if (waiting) waiting.push({ errand, resolve, reject });
    else void this.#serve(key, [{ errand, resolve, reject }], take);
    const leave = () => reject(signal?.reason);
    signal?.addEventListener("abort", leave);
    return promise.finally(() => signal?.removeEventListener("abort", leave));
  }

  async #serve(key: string, first: Guest[], take: Take): Promise<void> {
    const next: Guest[] = [];
    this.#waiting.set(key, next);
    for (let guests = first; guests.length > 0; guests = next.splice(0)) {
      await round(guests.filter(isWaiting), take);
    }
    this.#waiting.delete(key);
  }
}

const isWaiting = ({ errand }: Guest) => !errand.signal?.aborted;

async function round(guests: Guest[], take: Take): Promise<void> {
  if (guests[0] === undefined) return;
  const abort = new AbortController();
  const check = () => guests.some(isWaiting) || abort.abort();
  for (const { errand } of guests) errand.signal?.addEventListener("abort", check);
  try {
    const threads = new Set(guests.map(({ errand }) => errand.thread));
    const snapshot = await take({ ...guests[0].errand, signal: abort.signal }, [...threads]);
    for (const guest of guests) guest.resolve(snapshot);
  } catch (error) {
    for (const guest of guests) guest.reject(error);
  } finally {
    for (const { errand } of guests) errand.signal?.removeEventListener("abort", check);
  }
}
