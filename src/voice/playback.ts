// The responses that the page is playing. Only the page knows when one has been heard to its end.
import { PLAYBACK_RATE } from "../api/voice.ts";
import type { Clock } from "../system/clock.ts";
import type { Utterance } from "./hearing.ts";
import type { Announcement } from "./jobs/announcements.ts";

/** A response to the person. `round` counts those that follow receipts. */
export interface SpokenReply {
  utterance: Utterance;
  round: number;
  mayAct: boolean;
}

/** From when it is asked for until it has been played. One that came unasked has neither purpose. */
export interface SpeechResponse {
  id: string;
  reply?: SpokenReply;
  news?: Announcement;
  words: string;
  needsVoice?: boolean;
  soundBytes: number;
  soundSince?: number;
  isCut?: boolean;
}

const ECHO_TAIL_MS = 700;
const GRACE_MS = 4000;
const SPOKEN_MS_PER_CHARACTER = 120;
const BYTES_PER_MS = (PLAYBACK_RATE * 2) / 1000;

export const isAudible = ({ soundBytes, needsVoice }: SpeechResponse) => soundBytes > 0 || needsVoice === true;

export class Playback {
  /** Whole responses that are not known to have been played. */
  playing: SpeechResponse[] = [];
  /** The last to end, and when it fell silent. */
  last: { response: SpeechResponse; at: number } | undefined;
  readonly #clock: Clock;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** For how long after the last one arrived the page may take. */
  get patienceMs(): number {
    const lengthOf = ({ soundBytes, words }: SpeechResponse) =>
      soundBytes > 0 ? soundBytes / BYTES_PER_MS : words.length * SPOKEN_MS_PER_CHARACTER;
    return this.playing.reduce((sum, response) => sum + lengthOf(response), GRACE_MS);
  }

  /** The words that the microphone may be picking up now. */
  inTheAir(arriving: SpeechResponse | undefined): string | undefined {
    const { last } = this;
    const fading = last && this.#clock.now() - last.at < ECHO_TAIL_MS ? [last.response] : [];
    const audible = [...fading, ...this.playing, ...(arriving ? [arriving] : [])].filter(isAudible);
    return audible.length > 0 ? audible.map(({ words }) => words).join(" ") : undefined;
  }

  finish(response: SpeechResponse): void {
    this.playing = this.playing.filter((other) => other !== response);
    if (this.last?.response === response) this.last.at = this.#clock.now();
  }
}
