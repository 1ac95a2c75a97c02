// A job is a turn that a voice call has handed work to. Its status is always read from its thread's log.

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
  /** `result` is the turn's answer, or the reason why the turn did not complete. */
  result?: string;
  /** `progress` is the plan's current step, or a note that the turn waits for quota. */
  progress?: string;
  /** `isWithdrawn` means that the person took the job out of the queue or deleted its thread. It is not announced. */
  isWithdrawn?: true;
}

export type JobRequest = ThreadView["requests"][number] & { handle: string; job: string };

const TASK_CHARACTERS = 200;
const DROPPED: JobStatus = { state: "interrupted", result: "It was taken out of the queue.", isWithdrawn: true };

export class VoiceJobs {
  readonly ledger: JobLedger;
  readonly #api: Api;
  readonly #onChange: (job: VoiceJob, jobStatus: JobStatus) => void;
  readonly #projections = new Map<string, JobStatus & { seq: number; answer: Answer }>();
  /** Maps each thread that has a job to its open requests. */
  readonly #requests = new Map<string, JobRequest[]>();
  readonly #queue = new SerialQueue();

  constructor(api: Api, ledger: JobLedger, onChange: (job: VoiceJob, jobStatus: JobStatus) => void) {
    this.#api = api;
    this.ledger = ledger;
    this.#onChange = onChange;
  }

  get requests(): JobRequest[] {
    return [...this.#requests.values()].flat();
  }

  /** Returns the jobs that have ended and have not been announced yet. */
  get results(): (VoiceJob & JobStatus)[] {
    return this.ledger.jobs.flatMap((job) => {
      const jobStatus = this.#projections.get(job.handle);
      return !job.isAnnounced && jobStatus?.result !== undefined ? { ...job, ...jobStatus } : [];
    });
  }

  /** Follows the threads until the signal aborts. It calls `onNews` after each batch of changes. */
  async follow(signal: AbortSignal, onNews: () => void): Promise<void> {
    for await (const changes of this.#api.watch(signal)) {
      const { jobs, pendingMessages } = this.ledger;
      const open = [...jobs.filter(({ isAnnounced }) => !isAnnounced), ...pendingMessages].map(({ thread }) => thread);
      // A request can stay open after its job has been announced, so its thread is still followed.
      for (const [thread, requests] of this.#requests) if (requests.length > 0) open.push(thread);
      const changed = changes.map((change) => ("thread" in change ? change.thread.id : change.removed));
      for (const thread of new Set(open))
        if (changes.length === 0 || changed.includes(thread)) await this.refresh(thread);
      onNews();
    }
  }

  /** Sends a task to a thread. The message goes into the ledger first, so that a crash during the send loses no job. */
  handOff(thread: string, message: string, text: string): Promise<Receipt & { job: string }> {
    return this.#queue.run(async () => {
      const { seq, turn } = await this.#api.view(thread);
      const task = text.slice(0, TASK_CHARACTERS).toWellFormed();
      const pending = { thread, message, task, after: turn && !turn.ending ? turn.seq - 1 : seq };
      this.ledger.addPending(pending);
      try {
        const receipt = await this.#api.command(thread, { type: "send", key: message, text });
        return { ...receipt, job: this.#jobFor(pending, receipt.turn, receipt.status === "queued") };
      } finally {
        await this.#refresh(thread);
      }
    });
  }

  refresh(thread: string): Promise<void> {
    return this.#queue.run(() => this.#refresh(thread));
  }

  statusOf(job: VoiceJob): Promise<JobStatus> {
    return this.#queue.run(async () => this.#read(job, await this.#api.view(job.thread)));
  }

  withHandles(thread: string, requests: ThreadView["requests"], job = ""): JobRequest[] {
    return requests.map((request) => ({ ...request, job, handle: this.ledger.requestOf(thread, request.request) }));
  }

  #jobFor({ thread, after, task, message }: PendingMessage, turn: string, isQueued = false): string {
    return this.ledger.jobOf({ thread, turn, after, task, message: isQueued ? message : undefined });
  }

  async #refresh(thread: string): Promise<void> {
    const view = await this.#api
      .view(thread)
      .catch((error) => (reasonOf(error).code === "unknown_thread" ? undefined : Promise.reject(error)));
    for (const pending of this.ledger.pendingMessages.filter((entry) => entry.thread === thread)) {
      if (view === undefined || (await this.#trackMessage(pending))) this.ledger.dropPending(pending.message);
    }
    const jobs = this.ledger.jobs.filter((job) => job.thread === thread && !job.isAnnounced);
    for (const job of jobs) {
      const jobStatus: JobStatus = view ? await this.#read(job, view) : { state: "interrupted", isWithdrawn: true };
      if (jobStatus.isWithdrawn) this.ledger.markAnnounced([job.handle]);
      this.#onChange(job, jobStatus);
    }
    // A handed-off message may be queued behind a turn that has no job. That turn's requests go to the latest job.
    const job = jobs.find(({ turn }) => turn === view?.turn?.id) ?? jobs.at(-1);
    this.#requests.set(thread, job ? this.withHandles(thread, view?.requests ?? [], job.handle) : []);
  }

  /**
   * Makes a job for the turn that was expected to read the message, and for the turn that did read it. Returns true
   * once nothing more can happen: the message was read or dropped, or it never reached the log.
   */
  async #trackMessage(pending: PendingMessage): Promise<boolean> {
    let status = UNSENT;
    for await (const event of this.#events(pending.thread, pending.after)) {
      const before = status;
      status = foldMessageStatus(pending.message, before, event);
      if (status.kind === "unread" && before.kind === "unsent") this.#jobFor(pending, status.turn, status.isQueued);
      if (status.kind === "read") this.#jobFor(pending, status.turn);
      if (status.kind === "read" || status.kind === "dropped") return true;
    }
    return status.kind === "unsent";
  }

  async #read(job: VoiceJob, view: ThreadView): Promise<JobStatus> {
    const projection = this.#projections.get(job.handle) ?? { state: "queued", seq: job.after, answer: NO_ANSWER };
    this.#projections.set(job.handle, projection);
    for await (const event of projection.result === undefined ? this.#events(job.thread, projection.seq) : []) {
      projection.seq = event.seq;
      if (event.type === "message.dropped" && event.message === job.message) Object.assign(projection, DROPPED);
      if (event.type === "turn.started" && event.turn === job.turn) projection.state = "running";
      if (projection.state === "queued") continue;
      projection.answer = foldAnswer(projection.answer, event);
      if (event.type === "plan.updated")
        projection.progress = event.entries.find(({ status }) => status === "in_progress")?.text;
      if (event.type === "turn.paused") projection.progress = "It waits for quota.";
      if (event.type === "turn.continued") projection.progress = undefined;
      if (event.type === "turn.ended") {
        projection.state = event.outcome;
        projection.result = event.reason?.message ?? answerText(projection.answer);
      }
      if (projection.result !== undefined) break;
    }
    const { state, result, progress, isWithdrawn } = projection;
    const isWaiting = state === "running" && view.state === "waiting";
    return { state: isWaiting ? "waiting" : state, result, progress, isWithdrawn };
  }

  async *#events(thread: string, after: number): AsyncIterable<ThreadEvent> {
    for await (const updates of this.#api.subscribe(thread, { after, follow: false })) yield* updates.filter(isEvent);
  }
}
