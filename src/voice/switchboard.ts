// Takes calls. There is one at a time, so that each result is spoken once; dictation does not count.
import type { Api } from "../api/api.ts";
import type { CallOptions } from "../api/voice.ts";
import { VoiceCall } from "./call.ts";
import { JobLedger, type LedgerStorage } from "./jobs/ledger.ts";
import type { PageSocket } from "./panel.ts";
import { type BackendContext, speechFor } from "./speech/backends.ts";

export class Switchboard {
  readonly #api: Api;
  readonly #ledger: JobLedger;
  #call: VoiceCall | undefined;

  constructor(api: Api, shelf: LedgerStorage) {
    this.#api = api;
    this.#ledger = new JobLedger(shelf);
  }

  /** Throws when voice is not set up. */
  take(means: BackendContext, options: CallOptions, page: PageSocket): VoiceCall {
    const { clock, newId } = means.system;
    const setting = { api: this.#api, ledger: this.#ledger, clock, newId, open: speechFor(means) };
    if (options.isDictation) return new VoiceCall(setting, options, page);
    this.#call?.end("The call has moved to another page.");
    this.#call = new VoiceCall(setting, options, page);
    return this.#call;
  }
}
