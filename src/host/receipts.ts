// Keeps the replies to requests that belong to no thread's log, so that a client which lost one can ask again.
import type { Store } from "../store/store.ts";

const MEMO = "receipts";
/** A client repeats a request within seconds, so a few receipts are enough. */
const MAX_RECEIPTS = 50;

export class Receipt<Reply> {
  readonly #store: Store;
  readonly #key: string | undefined;

  /** Without a `key`, nothing is kept. */
  constructor(store: Store, method: string, key: string | undefined) {
    this.#store = store;
    this.#key = key && `${method} ${key}`;
  }

  get earlier(): Reply | undefined {
    return this.#all().find(([key]) => key === this.#key)?.[1];
  }

  keep(reply: Reply): Reply {
    if (this.#key === undefined) return reply;
    const others = this.#all().filter(([key]) => key !== this.#key);
    try {
      this.#store.saveMemo(MEMO, [...others, [this.#key, reply]].slice(-MAX_RECEIPTS));
    } catch {
      // The request may be what frees a full disk, so it must not fail for want of a receipt.
    }
    return reply;
  }

  #all(): [key: string, reply: Reply][] {
    return this.#store.memo(MEMO) ?? [];
  }
}
