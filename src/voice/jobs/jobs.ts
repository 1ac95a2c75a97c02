// Follows the jobs in their threads' logs, which alone say how each stands.

import type { Api, ThreadView } from "../../api/api.ts";
import type { JobState } from "../../api/voice.ts";
import { reasonOf } from "../../base/failure.ts";
import { SerialQueue } from "../../base/serial-queue.ts";
import type { Receipt } from "../../thread/commands.ts";
import type { ThreadEvent } from "../../thread/events.ts";
import { type Answer, answerText, foldAnswer, NO_ANSWER } from "../../thread/view/answer.ts";
import { foldMessageStatus, UNSENT } from "../../thread/view/message-status.ts";
import { isEvent } from "../../thread/view/previews.ts";
import type { JobLedger, PendingMessage, VoiceJob } from "./ledger.ts";

export interface JobStatus {
  state: JobState;
  /** Its answer, or why it did not complete. */
  result?: string;
  /** What it is doing, where that is worth knowing. */
  progress?: string;
  /** The person took it out of the queue, or deleted its thread, and so needs no word of it. */
  isWithdrawn?: true;
}

export type JobRequest = ThreadView["requests"][number] & { handle: string; job: string };

const TASK_CHARACTERS = 200;

export class VoiceJobs {
  readonly ledger: JobLedger;
  readonly #api: Api;
  readonly #onChange: (job: VoiceJob, standing: JobStatus) => void;
  readonly #readings = new Map<string, JobStatus & { seq: number; answer: Answer }>();
  /** By thread, for those with a job that waits. */
  readonly #requests = new Map<string, JobRequest[]>();
  readonly #sequence = new SerialQueue();

  constructor(api: Api, ledger: JobLedger, onChange: (job: VoiceJob, standing: JobStatus) => void) {
    this.#api = api;
    this.ledger = ledger;
    this.#onChange = onChange;
  }

  get requests(): JobRequest[] {
    return [...this.#requests.values()].flat();
  }

  /** Those that have ended, and that the person has not heard of. */
  get results(): (VoiceJob & JobStatus)[] {
    return this.ledger.jobs.flatMap((job) => {
      const standing = this.#readings.get(job.handle);
      return !job.isAnnounced && standing?.result !== undefined ? { ...job, ...standing } : [];
    });
  }

  /** Until the signal aborts. `onNews` is called after each look. */
  async follow(signal: AbortSignal, onNews: () => void): Promise<void> {
    for await (const changes of this.#api.watch(signal)) {
      const open = [...this.ledger.jobs.filter(({ isAnnounced }) => !isAnnounced), ...this.ledger.riders].map(
        ({ thread }) => thread,
      );
      // A request may outlast the job that it was first seen with.
      for (const [thread, requests] of this.#requests) if (requests.length > 0) open.push(thread);
      const changed = changes.map((change) => ("thread" in change ? change.thread.id : change.removed));
      for (const thread of new Set(open))
        if (changes.length === 0 || changed.includes(thread)) await this.refresh(thread);
      onNews();
    }
  }

  /** The message is on record before it is sent, so a crash between the two loses no job. */
  handOff(thread: string, message: string, text: string): Promise<Receipt & { job: string }> {
    return this.#sequence.run(async () => {
      const { seq, turn } = await this.#api.view(thread);
      const rider = {
        thread,
        message,
        task: text.slice(0, TASK_CHARACTERS).toWellFormed(),
        after: turn && !turn.ending ? turn.seq - 1 : seq,
      };
      this.ledger.addRider(rider);
      try {
        const receipt = await this.#api.command(thread, { type: "send", key: message, text });
        return { ...receipt, job: this.#jobFor(rider, receipt.turn, receipt.status === "queued") };
      } finally {
        await this.#refresh(thread);
      }
    });
  }

  refresh(thread: string): Promise<void> {
    return this.#sequence.run(() => this.#refresh(thread));
  }

  standingOf(job: VoiceJob): Promise<JobStatus> {
    return this.#sequence.run(async () => this.#read(job, await this.#api.view(job.thread)));
  }

  #jobFor({ thread, after, task, message }: PendingMessage, turn: string, isQueued = false): string {
    return this.ledger.jobOf({ thread, turn, after, task, message: isQueued ? message : undefined });
  }

  async #refresh(thread: string): Promise<void> {
    const view = await this.#api
      .view(thread)
      .catch((error) => (reasonOf(error).code === "unknown_thread" ? undefined : Promise.reject(error)));
    for (const rider of this.ledger.riders.filter((entry) => entry.thread === thread)) {
      if (view === undefined || (await this.#hasArrived(rider))) this.ledger.dropRider(rider.message);
    }
    const jobs = this.ledger.jobs.filter((job) => job.thread === thread && !job.isAnnounced);
    for (const job of jobs) {
      const standing: JobStatus = view ? await this.#read(job, view) : { state: "interrupted", isWithdrawn: true };
      if (standing.isWithdrawn) this.ledger.markAnnounced([job.handle]);
      this.#onChange(job, standing);
    }
    // A message that was handed off may wait behind a turn that is nobody's job.
    const job = jobs.find(({ turn }) => turn === view?.turn?.id) ?? jobs.at(-1);
    const requests = job ? (view?.requests ?? []) : [];
    this.#requests.set(
      thread,
      requests.map((request) => ({
        ...request,
        job: job?.handle ?? "",
        handle: this.ledger.requestOf(thread, request.request),
      })),
    );
  }

  /** Gives a job to each turn that the message has joined, is to start, or was read in. Says whether that is final. */
  async #hasArrived(rider: PendingMessage): Promise<boolean> {
    let status = UNSENT;
    for await (const event of this.#events(rider.thread, rider.after)) {
      const before = status;
      status = foldMessageStatus(rider.message, before, event);
      if (status.kind === "unread" && before.kind === "unsent") this.#jobFor(rider, status.turn, status.isQueued);
      if (status.kind === "read") this.#jobFor(rider, status.turn);
      if (status.kind === "read" || status.kind === "dropped") return true;
    }
    return status.kind === "unsent";
  }

  async #read(job: VoiceJob, view: ThreadView): Promise<JobStatus> {
    const reading = this.#readings.get(job.handle) ?? { state: "queued", seq: job.after, answer: NO_ANSWER };
    this.#readings.set(job.handle, reading);
    for await (const event of reading.result === undefined ? this.#events(job.thread, reading.seq) : []) {
      reading.seq = event.seq;
      if (event.type === "message.dropped" && event.message === job.message) {
        Object.assign(reading, { state: "interrupted", result: "It was taken out of the queue.", isWithdrawn: true });
      }
      if (event.type === "turn.started" && event.turn === job.turn) reading.state = "running";
      if (reading.state === "queued") continue;
      reading.answer = foldAnswer(reading.answer, event);
      if (event.type === "plan.updated")
        reading.progress = event.entries.find(({ status }) => status === "in_progress")?.text;
      if (event.type === "turn.paused") reading.progress = "It waits for quota.";
      if (event.type === "turn.continued") reading.progress = undefined;
      if (event.type === "turn.ended") {
        reading.state = event.outcome;
        reading.result = event.reason?.message ?? answerText(reading.answer);
      }
      if (reading.result !== undefined) break;
    }
    const { state, result, progress, isWithdrawn } = reading;
    return {
      state: state === "running" && view.state === "waiting" ? "waiting" : state,
      result,
      progress,
      isWithdrawn,
    };
  }

  async *#events(thread: string, after: number): AsyncIterable<ThreadEvent> {
    for await (const updates of this.#api.subscribe(thread, { after, follow: false })) yield* updates.filter(isEvent);
  }
}
