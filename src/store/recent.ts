import type { ThreadEvent } from "../thread/events.ts";

const MAX_THREADS = 256;
const MAX_EVENTS = 16;
const MAX_EVENT_CHARACTERS = 8192;

/**
 * Caches the end of each busy thread's log, which its agent and subscribers all read just after it is written. The
 * cache is given only committed events, as the JSON that was stored.
 */
export class RecentEvents {
  readonly #tails = new Map<string, ThreadEvent[]>();

  /** A text is undefined for an event that is too large to keep. */
  add(thread: string, texts: (string | undefined)[]): void {
    const tail = this.#tails.get(thread) ?? [];
    this.#tails.delete(thread);
    for (const text of texts.slice(-MAX_EVENTS)) {
      // A cached tail must have no gaps, so an event that is too large to keep empties the tail.
      if (text === undefined || text.length > MAX_EVENT_CHARACTERS) tail.length = 0;
      else tail.push(JSON.parse(text));
    }
    this.#tails.set(thread, tail.slice(-MAX_EVENTS));
    const [oldest] = this.#tails.keys();
    if (oldest !== undefined && this.#tails.size > MAX_THREADS) this.forget(oldest);
  }

  /** Returns the cached events after `seq`, or undefined if the event at `seq + 1` is not cached. */
  after(thread: string, seq: number): ThreadEvent[] | undefined {
    const tail = this.#tails.get(thread) ?? [];
    const index = seq + 1 - (tail[0]?.seq ?? Infinity);
    return index >= 0 && index < tail.length ? tail.slice(index) : undefined;
  }

  forget(thread: string): void {
    this.#tails.delete(thread);
  }
}
