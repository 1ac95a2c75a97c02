// A consumer follows the events of all threads from a durable cursor. List each new consumer in `registry.ts`.
import type { EntryType, LogEntry } from "../../store/global-log.ts";
import { sleep } from "../../system/clock.ts";
import type { Services } from "../services.ts";
import type { Threads } from "../threads.ts";

export interface Consumer {
  /** The cursor is stored under this name. A consumer with a new name starts at the end of the log. */
  name: string;
  /** The types of entry that the consumer is given. A commit with none of them does not wake the consumer. */
  types: EntryType[];
  /** How many batches `handle` may work on at once. The default of 1 keeps the entries strictly in order. */
  concurrency?: number;
  /**
   * Handles one batch. The cursor moves only afterwards, so a crash can deliver a batch twice, but never skips one.
   * An error is logged, and the batch is not delivered again: a consumer that wants retries makes them itself.
   */
  handle(entries: LogEntry[], services: Services, threads: Threads): Promise<void>;
}

/** Feeds one consumer for as long as the host is open. */
export class ConsumerRunner {
  readonly #consumer: Consumer;
  readonly #services: Services;
  readonly #threads: Threads;
  readonly #closing: AbortSignal;
  /** There is one promise for each batch in flight. It resolves once the cursor has moved past that batch. */
  readonly #inFlight: Promise<void>[] = [];
  /** All entries up to this position have been given to the consumer. */
  #delivered: number;

  constructor(consumer: Consumer, services: Services, threads: Threads, closing: AbortSignal) {
    this.#consumer = consumer;
    this.#services = services;
    this.#threads = threads;
    this.#closing = closing;
    const stored = services.store.log.cursor(consumer.name);
    this.#delivered = stored ?? services.store.log.end;
    if (stored === undefined) this.#saveCursor(this.#delivered);
  }

  wants(types: EntryType[]): boolean {
    return types.some((type) => this.#consumer.types.includes(type));
  }

  /** Delivers all that is in the log now, and resolves when the consumer has handled it. Calls may overlap. */
  async catchUp(): Promise<void> {
    const { store, system } = this.#services;
    const { types, concurrency = 1 } = this.#consumer;
    const { end } = store.log;
    // A commit calls `catchUp` before the threads in memory have their new state, so wait until they do.
    await Promise.resolve();
    while (this.#delivered < end) {
      if (this.#inFlight.length < concurrency) {
        const { entries, through } = store.log.read(this.#delivered, types);
        this.#delivered = through;
        if (entries.length > 0) this.#inFlight.push(this.#deliver(entries, through));
        if (through < end) await sleep(system.clock, 0);
      } else {
        await this.#inFlight[0];
        // A slow consumer must not keep the host from closing. The next host delivers the rest.
        if (this.#closing.aborted) break;
      }
    }
    await this.#inFlight.at(-1);
  }

  async #deliver(entries: LogEntry[], through: number): Promise<void> {
    const earlier = this.#inFlight.at(-1);
    await Promise.try(() => this.#consumer.handle(entries, this.#services, this.#threads)).catch(this.#services.log);
    await earlier;
    this.#saveCursor(through);
    void this.#inFlight.shift();
  }

  #saveCursor(position: number): void {
    try {
      this.#services.store.log.saveCursor(this.#consumer.name, position);
    } catch {
      // The disk may be full. The next save stores a later position, and until then a crash only repeats entries.
    }
  }
}
