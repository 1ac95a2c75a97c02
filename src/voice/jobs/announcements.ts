// Builds an announcement: the line that is spoken, and the context that only the speech model gets.
import type { Approval } from "../../thread/events.ts";
import { asSentence, gistOf, quote } from "../words.ts";
import type { JobRequest, JobStatus } from "./jobs.ts";
import type { VoiceJob } from "./ledger.ts";

export interface Announcement {
  context: string[];
  line: string;
  /** The jobs with these handles count as announced once the line has been played. */
  jobs: string[];
  request?: string;
}

const CONTEXT_CHARACTERS = 3000;
const SPOKEN_CHARACTERS = 700;
const SUBJECT_CHARACTERS = 160;
const RESULTS_AT_ONCE = 4;
const VERBS = { completed: "is done", failed: "failed", interrupted: "was interrupted" };

const spoken = (handle: string) => handle.replace("job_", "Job ");

/** Builds the next announcement. Requests go before results, one at a time, so that a yes can mean only one thing. */
export function announcementOf(requests: JobRequest[], results: (VoiceJob & JobStatus)[]): Announcement | undefined {
  const [request] = requests;
  if (request) {
    const { handle, job } = request;
    const context = [`[BACKEND] [PERMISSION ${handle}] For ${job}: ${describe(request, CONTEXT_CHARACTERS)}`];
    return { context, line: questionOf(request), jobs: [], request: handle };
  }
  if (results.length === 0) return undefined;
  const told = results.slice(0, RESULTS_AT_ONCE);
  const lines = told.map(({ handle, state, result = "" }) => {
    const verb = state === "completed" || state === "failed" ? VERBS[state] : VERBS.interrupted;
    return `${spoken(handle)} ${verb}. ${quote(gistOf(result.slice(0, 100_000)), SPOKEN_CHARACTERS)}`.trim();
  });
  const context = told.map(
    ({ handle, state, result = "" }) =>
      `[BACKEND] [${state === "completed" ? "COMPLETE" : "ERROR"} ${handle}] ${quote(result, CONTEXT_CHARACTERS)}`,
  );
  return { context, line: lines.join(" "), jobs: told.map(({ handle }) => handle) };
}

export function describe(request: JobRequest, limit: number): string {
  if (request.kind !== "question") return quote(subjectOf(request), limit);
  const options = request.options?.length ? ` The options: ${request.options.join(", ")}.` : "";
  return quote(asSentence(request.title) + options, limit);
}

function subjectOf({ title, command }: Approval): string {
  return command === undefined ? title : `run ${command}`;
}

function questionOf(request: JobRequest): string {
  if (request.kind === "question") return `${spoken(request.job)} asks: ${describe(request, SPOKEN_CHARACTERS)}`;
  const isLong = subjectOf(request).length > SUBJECT_CHARACTERS;
  const rest = isLong ? " That is only a part of it; the whole is on the screen." : "";
  // The question must not end in a word such as "okay", whose echo could be taken for a yes.
  return `${spoken(request.job)} needs permission to ${request.command === undefined ? "use " : ""}${asSentence(describe(request, SUBJECT_CHARACTERS))}${rest} What do you say?`;
}
