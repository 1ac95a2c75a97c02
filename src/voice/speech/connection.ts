// Keeps a speech model connected for as long as a call lasts.

import { messageOf } from "../../base/failure.ts";
import type { Cancel, Clock } from "../../system/clock.ts";
import type { OpenSpeechModel, SpeechEvent, SpeechModel, SpeechSetup } from "./speech.ts";

const OPEN_LIMIT_MS = 15_000;
const MAX_FAILURES = 8;
const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 8000;
/** A connection that lasts this long resets the count of failures, however it ends. */
const STEADY_MS = 20_000;

export class SpeechConnection {
  /** `speech` is undefined until the connection is ready, and again after it closes. */
  speech: SpeechModel | undefined;
  readonly #open: OpenSpeechModel;
  readonly #setup: SpeechSetup;
  readonly #clock: Clock;
  readonly #emit: (event: SpeechEvent) => void;
  #current: SpeechModel | undefined;
  #cancel: Cancel | undefined;
  #failures = 0;
  #readyAt = Infinity;

  constructor(open: OpenSpeechModel, setup: SpeechSetup, clock: Clock, emit: (event: SpeechEvent) => void) {
    this.#open = open;
    this.#setup = setup;
    this.#clock = clock;
    this.#emit = emit;
  }

  connect(): void {
    const timeOut = () => this.drop(`The speech model did not answer in ${OPEN_LIMIT_MS / 1000} s.`);
    this.#cancel = this.#clock.after(OPEN_LIMIT_MS, timeOut);
    try {
      this.#current = this.#open(this.#setup, (event) => this.#onEvent(event));
    } catch (error) {
      this.drop(messageOf(error), true);
    }
  }

  /** Closes the connection, and reconnects after a pause. It gives up on a fatal error, or after `MAX_FAILURES`. */
  drop(message: string, isFatal = false): void {
    this.#failures = this.#clock.now() - this.#readyAt >= STEADY_MS ? 1 : this.#failures + 1;
    this.close();
    const givesUp = isFatal || this.#failures > MAX_FAILURES;
    const pauseMs = Math.min(FIRST_PAUSE_MS * 2 ** (this.#failures - 1), LONGEST_PAUSE_MS);
    if (!givesUp) this.#cancel = this.#clock.after(pauseMs, () => this.connect());
    const tries = givesUp && !isFatal ? ` Gave up after ${this.#failures} tries.` : "";
    this.#emit({ type: "closed", message: message + tries, isFatal: givesUp });
  }

  close(): void {
    this.#cancel?.();
    this.#current?.close();
    this.#current = this.speech = undefined;
    this.#readyAt = Infinity;
  }

  #onEvent(event: SpeechEvent): void {
    if (event.type === "closed") {
      this.drop(event.message, event.isFatal);
      return;
    }
    if (event.type === "ready") {
      this.#cancel?.();
      this.speech = this.#current;
      this.#readyAt = this.#clock.now();
    }
    if (event.type === "response.ended" && event.status === "completed") this.#failures = 0;
    this.#emit(event);
  }
}
