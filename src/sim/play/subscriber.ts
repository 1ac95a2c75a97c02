// Subscribes to the thread and folds its events, as the simulated person's front end would.

import { messageOf } from "../../base/failure.ts";
import { sleep } from "../../system/clock.ts";
import type { ThreadEvent } from "../../thread/events.ts";
import { fold } from "../../thread/fold.ts";
import { EMPTY_THREAD } from "../../thread/state.ts";
import { isEvent, type Update } from "../../thread/view/previews.ts";
import { isStorageFailure, type Testbed } from "./testbed.ts";
import type { Trace } from "./trace.ts";

const RESUBSCRIBE_MS = 250;

export class Subscriber {
  state = EMPTY_THREAD;
  readonly #testbed: Testbed;
  readonly #trace: Trace;
  readonly #onEvent: (event: ThreadEvent) => void;
  #waiters: (() => void)[] = [];
  #connection = new AbortController();
  #preview = "";
  #isClosed = false;

  constructor(testbed: Testbed, trace: Trace, thread: string, onEvent: (event: ThreadEvent) => void) {
    this.#testbed = testbed;
    this.#trace = trace;
    this.#onEvent = onEvent;
    this.#follow(thread).catch((error) => this.#isClosed || trace.hostFaults.push(messageOf(error)));
  }

  async until(holds: () => boolean): Promise<void> {
    while (!holds()) await new Promise<void>((resolve) => this.#waiters.push(resolve));
  }

  reconnect(): void {
    this.#connection.abort();
  }

  close(): void {
    this.#isClosed = true;
    this.#connection.abort();
  }

  async #follow(thread: string): Promise<void> {
    const { api, clock } = this.#testbed;
    while (!this.#isClosed) {
      this.#connection = new AbortController();
      this.#preview = "";
      const { signal } = this.#connection;
      try {
        for await (const updates of api.subscribe(thread, { after: this.state.seq, follow: true, signal })) {
          for (const update of updates) this.#take(update);
          for (const wake of this.#waiters.splice(0)) wake();
        }
        if (!signal.aborted) throw new Error("The subscription ended by itself.");
      } catch (error) {
        if (!isStorageFailure(error)) throw error;
        await this.#testbed.mendStorage();
        await sleep(clock, RESUBSCRIBE_MS);
      }
    }
  }

  #take(update: Update): void {
    if (isEvent(update)) {
      this.state = fold(this.state, update);
      this.#trace.seen.push(update);
      this.#trace.log("host", update);
      this.#testbed.observe(update);
      this.#onEvent(update);
    } else if (update.item === "text") {
      this.#preview = update.type === "preview" ? this.#preview + update.text : "";
      this.#trace.previews.push(this.#preview);
    }
  }
}
