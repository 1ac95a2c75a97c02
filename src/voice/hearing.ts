// What the person has said in a call, and whether it can stand as their answer to a request.

import { Failure } from "../base/failure.ts";
import { type Clock, within } from "../system/clock.ts";
import type { Announcement } from "./jobs/announcements.ts";
import { isClearYes, isEcho } from "./words.ts";

export interface Utterance {
  id: string;
  /** Its final words, or "" if there are none. */
  words: PromiseWithResolvers<string>;
  text?: string;
  /** The request whose question was the last to be played to its end before the person began. */
  follows?: string;
  /** What was playing when they began. */
  over?: string;
  cutOff?: Announcement;
  /** The receipts of what it has set off, by the call. */
  deeds: Map<string, Record<string, unknown>>;
}

/** A transcript can come after the response to it. */
const WORDS_LIMIT_MS = 4000;
const KEPT_UTTERANCES = 20;

export class Hearing {
  readonly #clock: Clock;
  readonly #utterances = new Map<string, Utterance>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** The moment counts only for one that is new. */
  utterance(id: string, moment: Pick<Utterance, "follows" | "over"> = {}): Utterance {
    const known = this.#utterances.get(id) ?? {
      id,
      words: Promise.withResolvers<string>(),
      deeds: new Map(),
      ...moment,
    };
    const [oldest] = this.#utterances.set(id, known).keys();
    if (oldest !== undefined && this.#utterances.size > KEPT_UTTERANCES) this.#utterances.delete(oldest);
    return known;
  }

  async wordsOf({ words }: Utterance): Promise<string> {
    return (await within(this.#clock, WORDS_LIMIT_MS, words.promise)) ?? "";
  }

  async isOwnVoice(utterance: Utterance): Promise<boolean> {
    return utterance.over !== undefined && isEcho(await this.wordsOf(utterance), utterance.over);
  }

  /** Whatever the speech model makes of them, the words themselves must be the answer. */
  async answerIn(utterance: Utterance | undefined, request: string, mustBeYes: boolean): Promise<string> {
    const refusal = (why: string) =>
      new Failure("usage", `Not allowed: ${why}. The request is still open, and is on the screen.`);
    if (utterance?.follows !== request) throw refusal("this request was not the last question that the person heard");
    const words = await this.wordsOf(utterance);
    if (words === "" || (mustBeYes && !isClearYes(words))) throw refusal("the person's words were not a plain yes");
    // They may have been taking it back.
    if ([...this.#utterances.values()].at(-1) !== utterance) throw refusal("the person spoke on");
    return words;
  }
}
