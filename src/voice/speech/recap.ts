// No vendor can resume a conversation, so each new connection is given a recap of the jobs and the call so far.

import { describe } from "../jobs/announcements.ts";
import type { JobRequest } from "../jobs/jobs.ts";
import type { JobLedger } from "../jobs/ledger.ts";
import { quote } from "../words.ts";

const KEPT_LINES = 16;
const NAMED_JOBS = 8;
const LINE_CHARACTERS = 600;

export class Recap {
  #lines: string[] = [];

  add(who: string, text: string): void {
    if (text !== "") this.#lines = [...this.#lines, `${who}: ${quote(text, LINE_CHARACTERS)}`].slice(-KEPT_LINES);
  }

  toText(ledger: JobLedger, requests: JobRequest[]): string | undefined {
    const jobs = ledger.jobs
      .slice(-NAMED_JOBS)
      .map(({ handle, thread, task }) => `${handle} in ${ledger.sessionOf(thread)}: ${quote(task, LINE_CHARACTERS)}`);
    const open = requests.map(
      (request) => `${request.handle} for ${request.job}: ${describe(request, LINE_CHARACTERS)}`,
    );
    const parts = Object.entries({
      "Jobs that have been handed off already": jobs,
      "Open requests": open,
      "This call so far": this.#lines,
    });
    const known = parts
      .filter(([, lines]) => lines.length > 0)
      .map(([title, lines]) => `${title}:\n${lines.join("\n")}`);
    return known.length > 0 ? `[BACKEND] For your knowledge; repeat none of it.\n${known.join("\n")}` : undefined;
  }
}
