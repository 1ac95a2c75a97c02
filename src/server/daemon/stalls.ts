// Measures how long the host's main thread has been kept from all other work, for `tiller host status`.

const TICK_MS = 100;
const MINUTE_MS = 60_000;
const RECENT_MINUTES = 10;

export class StallMeter {
  /** Maps each recent minute to its longest stall. */
  readonly #longest = new Map<number, number>();
  #tickedAt = performance.now();

  constructor() {
    setInterval(() => this.#tick(), TICK_MS).unref();
  }

  /**
   * The longest stall of the last `RECENT_MINUTES`. It is how late a tick came, so the stall was up to a tick longer.
   */
  get longestMs(): number {
    return Math.round(Math.max(0, ...this.#longest.values()));
  }

  #tick(): void {
    const now = performance.now();
    const minute = Math.floor(now / MINUTE_MS);
    this.#longest.set(minute, Math.max(this.#longest.get(minute) ?? 0, now - this.#tickedAt - TICK_MS));
    this.#tickedAt = now;
    for (const old of this.#longest.keys()) if (old <= minute - RECENT_MINUTES) this.#longest.delete(old);
  }
}
