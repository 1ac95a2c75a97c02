// Takes calls. There is one at a time, so that each result is spoken once; dictation does not count.
import type { Api } from "../api/api.ts";
import type { CallOptions } from "../api/voice.ts";
import { Call } from "./call.ts";
import { Ledger, type Shelf } from "./jobs/ledger.ts";
import type { Page } from "./panel.ts";
import { type Means, speechFor } from "./speech/backends.ts";

export class Switchboard {
  readonly #api: Api;
  readonly #ledger: Ledger;
  #call: Call | undefined;

  constructor(api: Api, shelf: Shelf) {
    this.#api = api;
    this.#ledger = new Ledger(shelf);
  }

  /** Throws when voice is not set up. */
  take(means: Means, options: CallOptions, page: Page): Call {
    const { clock, newId } = means.system;
    const setting = { api: this.#api, ledger: this.#ledger, clock, newId, open: speechFor(means) };
    if (options.isDictation) return new Call(setting, options, page);
    this.#call?.end("The call has moved to another page.");
    this.#call = new Call(setting, options, page);
    return this.#call;
  }
}
