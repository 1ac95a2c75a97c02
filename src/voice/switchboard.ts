// Accepts voice calls. Only one runs at a time, so that each result is spoken once. Dictation is not limited.
import type { Api } from "../api/api.ts";
import type { CallOptions } from "../api/voice.ts";
import { VoiceCall } from "./call.ts";
import { JobLedger, type LedgerStorage } from "./jobs/ledger.ts";
import type { PageSocket } from "./panel.ts";
import { type BackendContext, speechModelFor } from "./speech/backends.ts";

export class Switchboard {
  readonly #api: Api;
  readonly #ledger: JobLedger;
  #call: VoiceCall | undefined;

  constructor(api: Api, storage: LedgerStorage) {
    this.#api = api;
    this.#ledger = new JobLedger(storage);
  }

  /** Starts a call, and ends the previous one. A dictation leaves other calls alone. Throws if voice is not set up. */
  take(context: BackendContext, options: CallOptions, page: PageSocket): VoiceCall {
    const { clock, newId } = context.system;
    const dependencies = { api: this.#api, ledger: this.#ledger, clock, newId, open: speechModelFor(context) };
    if (options.isDictation) return new VoiceCall(dependencies, options, page);
    this.#call?.end("The call has moved to another page.");
    this.#call = new VoiceCall(dependencies, options, page);
    return this.#call;
  }
}
