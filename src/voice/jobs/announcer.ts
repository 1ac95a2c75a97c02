// Decides which announcement is due in a call, and records which ones the person has heard.

import { type Announcement, announcementOf } from "./announcements.ts";
import type { VoiceJobs } from "./jobs.ts";

const MAX_TRIES = 3;

const handlesIn = ({ request, jobs }: Announcement) => (request ? [request, ...jobs] : jobs);

export class Announcer {
  /** `asked` is the handle of the last request that was read out in full. A spoken yes can answer only that request. */
  asked: string | undefined;
  readonly #jobs: VoiceJobs;
  /** Counts the attempts to announce each job or request. After `MAX_TRIES`, it waits for the next call. */
  readonly #tries = new Map<string, number>();

  constructor(jobs: VoiceJobs) {
    this.#jobs = jobs;
  }

  get due(): Announcement | undefined {
    const hasTriesLeft = ({ handle }: { handle: string }) => (this.#tries.get(handle) ?? 0) < MAX_TRIES;
    const { requests, results } = this.#jobs;
    // Only one question is asked at a time, so that it is clear what a yes is for.
    const isAsking = requests.some(({ handle }) => handle === this.asked);
    return announcementOf(isAsking ? [] : requests.filter(hasTriesLeft), results.filter(hasTriesLeft));
  }

  begun(announcement: Announcement): void {
    for (const handle of handlesIn(announcement)) this.#tries.set(handle, (this.#tries.get(handle) ?? 0) + 1);
  }

  /** Resets the count of attempts after the person has talked over an announcement, since playback did not fail. */
  cutOff(announcement: Announcement): void {
    for (const handle of handlesIn(announcement)) this.#tries.delete(handle);
  }

  /** Clears `asked` if the model's `words` hold a question, since the next yes may be meant for that question. */
  noteSpoken(words: string): void {
    if (/[?？]/.test(words)) this.asked = undefined;
  }

  askAgain(request: string): void {
    if (request !== this.asked) this.#tries.delete(request);
  }

  giveUp(announcement: Announcement): void {
    for (const handle of handlesIn(announcement)) this.#tries.set(handle, MAX_TRIES);
  }

  /**
   * Records that an announcement was played to its end. Throws if the ledger cannot be written, but even then this
   * voice call does not repeat the announcement.
   */
  played(announcement: Announcement): void {
    this.asked = announcement.request ?? this.asked;
    this.giveUp(announcement);
    if (announcement.jobs.length > 0) this.#jobs.ledger.markAnnounced(announcement.jobs);
  }
}
