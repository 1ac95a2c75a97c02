// Writes the log of a new thread from events that exist already, as a fork and an import do. The log may be far larger
// than the host's memory, so it is stored in parts. The thread appears with the last part, whole or not at all.
import { charactersOf } from "../../base/json.ts";
import type { Pacer } from "../../system/pacer.ts";
import type { ThreadEvent } from "../../thread/events.ts";
import { fold } from "../../thread/fold.ts";
import { Draft } from "../../thread/rules/draft.ts";
import { isWritingAfter } from "../../thread/rules/fork.ts";
import { EMPTY_THREAD } from "../../thread/state.ts";
import type { Services } from "../services.ts";
import type { Threads } from "../threads.ts";

const PART_EVENTS = 400;
const PART_CHARACTERS = 1024 * 1024;

export class LogCopy implements AsyncDisposable {
  /** Holds the state so far, and the events that are not stored yet. After emitting into it, await `store`. */
  readonly draft: Draft;
  /** True if the log so far stops while a rewind, an undo or an apply is writing files. */
  isWriting = false;
  readonly #services: Services;
  readonly #threads: Threads;
  readonly #pacer: Pacer;
  readonly #id: string;
  #characters = 0;
  #counted = 0;
  #hasStagedParts = false;

  constructor(services: Services, threads: Threads, id: string, pacer = threads.pacer()) {
    this.#services = services;
    this.#threads = threads;
    this.#pacer = pacer;
    this.#id = id;
    const facts = { now: services.system.clock.now(), previews: [], settlementOf: () => undefined };
    this.draft = new Draft({ ...EMPTY_THREAD, id }, facts);
  }

  add(event: ThreadEvent): Promise<void> {
    this.isWriting = isWritingAfter(this.isWriting, event);
    this.draft.emit(event);
    return this.store();
  }

  /** Stores the draft's events once they make a part, and lets other work run. */
  async store(): Promise<void> {
    const { events } = this.draft;
    // The latest event is held back, so that the commit which makes the thread appear is never empty.
    for (; this.#counted < events.length - 1; this.#counted++) this.#characters += charactersOf(events[this.#counted]);
    await this.#pacer.pace();
    if (this.#counted >= PART_EVENTS || this.#characters >= PART_CHARACTERS) await this.#stage();
  }

  /** Replaces events that were added before, and folds the state again. */
  async replace(replacements: ThreadEvent[]): Promise<void> {
    if (replacements.length === 0) return;
    const { store } = this.#services;
    const { draft } = this;
    for (const event of replacements) {
      const unstored = draft.events.findIndex(({ seq }) => seq === event.seq);
      if (unstored >= 0) draft.events[unstored] = event;
      else store.restage(this.#id, event);
    }
    let state = EMPTY_THREAD;
    await this.#pacer.each(store.events(this.#id), (event) => {
      state = fold(state, event);
    });
    draft.state = draft.events.reduce(fold, state);
  }

  /** Returns an event that was added before. */
  event(seq: number): ThreadEvent | undefined {
    return this.draft.events.find((event) => event.seq === seq) ?? this.#services.store.event(this.#id, seq);
  }

  /** Commits the rest of the log and what `finish` adds to it. A `key` that was used before gives its first reply. */
  async publish<T>(finish: (draft: Draft) => T, key?: string): Promise<T> {
    using loaded = this.#threads.use({ ...EMPTY_THREAD, id: this.#id });
    const reply = await loaded.thread.commit((draft) => {
      draft.isCopy = true;
      draft.state = this.draft.state;
      draft.events.push(...this.draft.events);
      return finish(draft);
    }, key);
    if (loaded.thread.state.seq > 0) this.#hasStagedParts = false;
    return reply;
  }

  /** Deletes the parts of a log that was not published. If that fails, the next host does it. */
  async [Symbol.asyncDispose](): Promise<void> {
    if (!this.#hasStagedParts) return;
    const { store, system } = this.#services;
    await Promise.try(() => this.#pacer.each(store.remove(this.#id, system.clock.now()))).catch(() => {});
  }

  async #stage(): Promise<void> {
    const { state, events } = this.draft;
    this.#services.store.stage(state, events.slice(0, this.#counted));
    this.#hasStagedParts = true;
    events.splice(0, this.#counted);
    [this.#counted, this.#characters] = [0, 0];
    await this.#pacer.pace();
  }
}
