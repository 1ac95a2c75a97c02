// Decides which announcement is due in a call, and records which ones the person has heard.

import { type Announcement, announcementOf } from "./announcements.ts";
import type { VoiceJobs } from "./jobs.ts";

const MAX_TRIES = 3;

const handlesIn = ({ request, jobs }: Announcement) => (request ? [request, ...jobs] : jobs);

export class Announcer {
  /** This is the last request whose question was played to its end. */
  asked: string | undefined;
  readonly #jobs: VoiceJobs;
  /** This counts the attempts to announce each handle. After too many, the handle waits for the next call. */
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

  /** The person talked over the announcement. Playback did not fail, so the attempts are not counted. */
  cutOff(announcement: Announcement): void {
    for (const handle of handlesIn(announcement)) this.#tries.delete(handle);
  }

  /** If the model has asked another question, a yes may be meant for that one, so it no longer answers the request. */
  noteSpoken(words: string): void {
    if (/[?？]/.test(words)) this.asked = undefined;
  }

  askAgain(request: string): void {
    if (request !== this.asked) this.#tries.delete(request);
  }

  giveUp(announcement: Announcement): void {
    for (const handle of handlesIn(announcement)) this.#tries.set(handle, MAX_TRIES);
  }

  /** Throws if the ledger cannot be written. Even then, this voice call does not repeat the announcement. */
  played(announcement: Announcement): void {
    this.asked = announcement.request ?? this.asked;
    this.giveUp(announcement);
    if (announcement.jobs.length > 0) this.#jobs.ledger.markAnnounced(announcement.jobs);
  }
}
