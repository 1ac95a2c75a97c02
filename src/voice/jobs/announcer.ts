// Which news is due in a call, and which the person has heard.

import { type Announcement, announcementOf } from "./announcements.ts";
import type { VoiceJobs } from "./jobs.ts";

const MAX_TRIES = 3;

const handlesIn = ({ request, jobs }: Announcement) => (request ? [request, ...jobs] : jobs);

export class Announcer {
  /** The request whose question was the last to be played to its end. */
  asked: string | undefined;
  readonly #jobs: VoiceJobs;
  /** How often each has been begun. What a page cannot play waits for the next call. */
  readonly #tries = new Map<string, number>();

  constructor(jobs: VoiceJobs) {
    this.#jobs = jobs;
  }

  get due(): Announcement | undefined {
    const isFresh = ({ handle }: { handle: string }) => (this.#tries.get(handle) ?? 0) < MAX_TRIES;
    const { requests, results } = this.#jobs;
    // While one question is open, another would leave it unclear what a yes is for.
    const isAsking = requests.some(({ handle }) => handle === this.asked);
    return announcementOf(isAsking ? [] : requests.filter(isFresh), results.filter(isFresh));
  }

  begun(news: Announcement): void {
    for (const handle of handlesIn(news)) this.#tries.set(handle, (this.#tries.get(handle) ?? 0) + 1);
  }

  /** The person chose to talk over it, which says nothing about the page. */
  cutOff(news: Announcement): void {
    for (const handle of handlesIn(news)) this.#tries.delete(handle);
  }

  /** Once the person has been asked something else, a yes may be for that. */
  spoke(words: string): void {
    if (/[?？]/.test(words)) this.asked = undefined;
  }

  askAgain(request: string): void {
    if (request !== this.asked) this.#tries.delete(request);
  }

  giveUp(news: Announcement): void {
    for (const handle of handlesIn(news)) this.#tries.set(handle, MAX_TRIES);
  }

  /** Throws if that cannot be stored. This call does not repeat it even then. */
  played(news: Announcement): void {
    this.asked = news.request ?? this.asked;
    this.giveUp(news);
    if (news.jobs.length > 0) this.#jobs.ledger.markAnnounced(news.jobs);
  }
}
