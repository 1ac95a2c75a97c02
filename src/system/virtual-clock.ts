import type { Cancel, Clock } from "./clock.ts";

interface Timer {
  at: number;
  action: () => void;
}

/** Lets every promise chain that can make progress do so. */
const drain = () => new Promise((resolve) => setImmediate(resolve));

/** This clock moves only when it is told to. The simulator and the tests of deadlines use it. */
export class VirtualClock implements Clock {
  #now: number;
  /** Timers are sorted by time. Those with equal times keep the order in which they were set. */
  readonly #timers: Timer[] = [];

  constructor(start = Date.UTC(2030, 0, 1)) {
    this.#now = start;
  }

  now(): number {
    return this.#now;
  }

  elapsed(): number {
    return this.#now;
  }

  after(delayMs: number, action: () => void): Cancel {
    const timer = { at: this.#now + Math.max(0, delayMs), action };
    this.#timers.splice(this.#timers.findLastIndex(({ at }) => at <= timer.at) + 1, 0, timer);
    return () => {
      const index = this.#timers.indexOf(timer);
      if (index >= 0) this.#timers.splice(index, 1);
    };
  }

  /** Fires timers in order until `done()` is true or `limitMs` have passed. Returns whether `done()` became true. */
  async runUntil(done: () => boolean, limitMs: number): Promise<boolean> {
    const deadline = this.#now + limitMs;
    for (await drain(); !done(); await drain()) {
      const timer = this.#timers[0];
      if (timer === undefined || timer.at > deadline) {
        this.#now = deadline;
        return false;
      }
      this.#timers.shift();
      this.#now = timer.at;
      timer.action();
    }
    return true;
  }

  async advance(byMs: number): Promise<void> {
    await this.runUntil(() => false, byMs);
  }
}
