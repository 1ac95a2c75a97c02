// No vendor can resume a conversation, so each new connection is given a recap of the jobs and the call so far.

import { describe } from "../jobs/announcements.ts";
import type { VoiceJobs } from "../jobs/jobs.ts";
import { quote } from "../words.ts";

const KEPT_LINES = 16;
const NAMED_JOBS = 8;
const LINE_CHARACTERS = 600;

const section = (title: string, lines: string[]) => (lines.length > 0 ? [`${title}:`, ...lines] : []);

export class Recap {
  #lines: string[] = [];

  add(who: string, text: string): void {
    if (text !== "") this.#lines = [...this.#lines, `${who}: ${quote(text, LINE_CHARACTERS)}`].slice(-KEPT_LINES);
  }

  toText({ ledger, requests }: VoiceJobs): string | undefined {
    const jobs = ledger.jobs
      .slice(-NAMED_JOBS)
      .map(({ handle, thread, task }) => `${handle} in ${ledger.sessionOf(thread)}: ${quote(task, LINE_CHARACTERS)}`);
    const open = requests.map((asked) => `${asked.handle} for ${asked.job}: ${describe(asked, LINE_CHARACTERS)}`);
    const known = [
      ...section("Jobs that have been handed off already", jobs),
      ...section("Open requests", open),
      ...section("This call so far", this.#lines),
    ];
    return known.length > 0 ? `[BACKEND] For your knowledge; repeat none of it.\n${known.join("\n")}` : undefined;
  }
}
