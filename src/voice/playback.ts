// Tracks the responses that the page is playing. Only the page knows when one has been played to its end.
import { PLAYBACK_RATE } from "../api/voice.ts";
import type { Clock } from "../system/clock.ts";
import type { Utterance } from "./hearing.ts";
import type { Announcement } from "./jobs/announcements.ts";

/** A reply answers something that the person said. */
export interface SpokenReply {
  utterance: Utterance;
  /** `followUps` counts how often the model has been asked again after tool results. */
  followUps: number;
  /**
   * If `mayAct` is false, only read-only tools may run. It becomes false once the model has read an agent's text, which
   * could steer it, or when a reconnection could repeat work.
   */
  mayAct: boolean;
}

/** One response of the speech model. If the model began it unasked, it may have neither `reply` nor `announcement`. */
export interface SpeechResponse {
  id: string;
  reply?: SpokenReply;
  announcement?: Announcement;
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
  /** These responses are complete, and the page has not yet reported them as played. */
  playing: SpeechResponse[] = [];
  /** `last` is the response that ended most recently, with the time at which its sound stopped. */
  last: { response: SpeechResponse; at: number } | undefined;
  readonly #clock: Clock;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Returns how long to wait for the page's `played` frames, counted from the end of the last response. */
  get timeoutMs(): number {
    const lengthOf = ({ soundBytes, words }: SpeechResponse) =>
      soundBytes > 0 ? soundBytes / BYTES_PER_MS : words.length * SPOKEN_MS_PER_CHARACTER;
    return this.playing.reduce((sum, response) => sum + lengthOf(response), GRACE_MS);
  }

  /** Returns the words that the microphone may be picking up from the loudspeaker now. */
  audibleWords(arriving: SpeechResponse | undefined): string | undefined {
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
