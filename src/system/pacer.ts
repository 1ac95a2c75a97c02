import { type Clock, sleep } from "./clock.ts";

const SLICE_MS = 10;
/** A stop or a commit takes many turns of the event loop. A real pause lets them all pass, where one turn would not. */
const PAUSE_MS = { least: 2, most: 50 };

/** Long work waits at most this long for urgent work, or a steady run of stops would starve it. */
const MAX_GIVEN_WAY_MS = 500;

/** Counts the urgent work under way in each host. A host is known by its clock. */
const urgent = new WeakMap<Clock, number>();

/** Makes every pacer give way until the result is disposed. */
export function withPriority(clock: Clock): Disposable {
  const add = (count: number) => void urgent.set(clock, (urgent.get(clock) ?? 0) + count);
  add(1);
  return { [Symbol.dispose]: () => add(-1) };
}

/**
 * Cuts long work on the main thread into slices, so that other threads' streams and commands never wait for all of it.
 */
export class Pacer {
  readonly #clock: Clock;
  readonly #signal: AbortSignal | undefined;
  #sliceEndsAt: number;

  /** Once `signal` has aborted, the next pause throws its reason. */
  constructor(clock: Clock, signal?: AbortSignal) {
    this.#clock = clock;
    this.#signal = signal;
    this.#sliceEndsAt = clock.elapsed() + SLICE_MS;
  }

  /** Await this after each small piece of work. It pauses only when the slice is used up. */
  async pace(): Promise<void> {
    this.#signal?.throwIfAborted();
    const overrunMs = this.#clock.elapsed() - this.#sliceEndsAt;
    if (overrunMs < 0) return;
    // A piece that took longer than a slice has kept more work waiting, which then gets more time.
    await sleep(this.#clock, Math.min(PAUSE_MS.least + overrunMs / 2, PAUSE_MS.most), this.#signal);
    for (let waitedMs = 0; urgent.get(this.#clock) && waitedMs < MAX_GIVEN_WAY_MS; waitedMs += SLICE_MS)
      await sleep(this.#clock, SLICE_MS, this.#signal);
    this.#sliceEndsAt = this.#clock.elapsed() + SLICE_MS;
  }

  /** Visits each item. For a generator that does its work between its yields, `visit` can be left out. */
  async each<T>(items: Iterable<T>, visit?: (item: T) => unknown): Promise<void> {
    for (const item of items) {
      visit?.(item);
      if (this.#clock.elapsed() >= this.#sliceEndsAt) await this.pace();
    }
  }

  async collect<T>(items: Iterable<T>): Promise<T[]> {
    const all: T[] = [];
    await this.each(items, (item) => all.push(item));
    return all;
  }
}
