// Keeps a speech model connected for as long as a call lasts.

import { messageOf } from "../../base/failure.ts";
import type { Cancel, Clock } from "../../system/clock.ts";
import type { OpenSpeechModel, SpeechEvent, SpeechModel, SpeechSetup } from "./speech.ts";

const OPEN_LIMIT_MS = 15_000;
const MAX_FAILURES = 8;
const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 8000;
/** A connection that lasts this long was no failure, however it ends. */
const STEADY_MS = 20_000;

export class SpeechConnection {
  /** Only while it is ready. */
  speech: SpeechModel | undefined;
  readonly #open: OpenSpeechModel;
  readonly #briefing: SpeechSetup;
  readonly #clock: Clock;
  readonly #tell: (event: SpeechEvent) => void;
  #current: SpeechModel | undefined;
  #cancel: Cancel | undefined;
  #failures = 0;
  #readyAt = Infinity;

  constructor(open: OpenSpeechModel, briefing: SpeechSetup, clock: Clock, tell: (event: SpeechEvent) => void) {
    this.#open = open;
    this.#briefing = briefing;
    this.#clock = clock;
    this.#tell = tell;
  }

  connect(): void {
    this.#cancel = this.#clock.after(OPEN_LIMIT_MS, () =>
      this.drop(`The speech model did not answer in ${OPEN_LIMIT_MS / 1000} s.`),
    );
    try {
      this.#current = this.#open(this.#briefing, (event) => this.#take(event));
    } catch (error) {
      this.drop(messageOf(error), true);
    }
  }

  /** Gives up this connection, and opens another unless that is hopeless. */
  drop(message: string, isFatal = false): void {
    this.#failures = this.#clock.now() - this.#readyAt >= STEADY_MS ? 1 : this.#failures + 1;
    this.close();
    const givesUp = isFatal || this.#failures > MAX_FAILURES;
    if (!givesUp)
      this.#cancel = this.#clock.after(Math.min(FIRST_PAUSE_MS * 2 ** (this.#failures - 1), LONGEST_PAUSE_MS), () =>
        this.connect(),
      );
    this.#tell({
      type: "closed",
      message: givesUp && !isFatal ? `${message} Gave up after ${this.#failures} tries.` : message,
      isFatal: givesUp,
    });
  }

  close(): void {
    this.#cancel?.();
    this.#current?.close();
    this.#current = this.speech = undefined;
    this.#readyAt = Infinity;
  }

  #take(event: SpeechEvent): void {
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
    this.#tell(event);
  }
}
