// Jobs are commands that run in the background. Like any process of a thread, they end with a stop or with the host.

import { StringDecoder } from "node:string_decoder";
import { type Clock, patient, sleep, within } from "../../system/clock.ts";
import type { Child, Exit } from "../../system/processes/processes.ts";
import type { SandboxLaunch } from "../../system/sandbox/policy.ts";
import type { System } from "../../system/system.ts";
import { KILLED_EXIT_WAIT_MS } from "../limits.ts";
import { OutputCapture } from "../output/capture.ts";

export const MAX_RUNNING_JOBS = 8;
const MAX_ENDED_JOBS = 16;
/** This much of a job's output is kept between two reads. The middle of longer output is dropped. */
export const MAX_UNREAD_BYTES = 1_000_000;
/** While output is being dropped, reading pauses this long between chunks, so that a flood costs little CPU. */
const FLOOD_PAUSE_MS = 5;
const MAX_KEY_CHARACTERS = 1024;

/** Holds one thread's background commands. */
export class BackgroundJobs {
  readonly #jobs = new Map<string, BackgroundJob>();

  /** True if any job is running. The thread is not unloaded from memory during that time. */
  get isRunning(): boolean {
    return this.running.length > 0;
  }

  get running(): BackgroundJob[] {
    return [...this.#jobs.values()].filter(({ exit }) => exit === undefined);
  }

  get(id: string): BackgroundJob | undefined {
    return this.#jobs.get(id);
  }

  add(job: BackgroundJob): void {
    const ended = [...this.#jobs.values()].filter(({ exit }) => exit !== undefined);
    for (const { id } of ended.slice(0, -MAX_ENDED_JOBS)) this.#jobs.delete(id);
    this.#jobs.set(job.id, job);
  }
}

/** The tool call that reports a command's output. Notices and approval requests reach the person through that call. */
export interface JobReader {
  operation: string;
  notify?(text: string): Promise<void>;
  permit(access: { type: "edit"; path: string; named: string }): Promise<string | undefined>;
}

export interface JobSpec {
  launch: SandboxLaunch;
  /** Returns notes for the model, which are added to the output whenever a call reports on the command. */
  notes?(failedWith: string | undefined, reader: JobReader): Promise<string[]>;
  limitSeconds?: number;
}

/** The fields of `ToolContext` that a job needs. */
interface JobContext {
  system: System;
  thread: string;
  unsafeTail?(text: string): number;
}

export class BackgroundJob {
  /** The id is random, so that no later host gives it to another job. */
  readonly id: string;
  readonly notes: JobSpec["notes"];
  /** Resolves when the job exits, and rejects if the program cannot be started. */
  readonly exited: Promise<void>;
  exit: Exit | undefined;
  /** The time limit in seconds. It is set only if that limit ended the job. */
  timedOutAfter: number | undefined;
  /** Receives the output while a call is waiting for the job. */
  watcher: ((chunk: Buffer) => void) | undefined;
  readonly #child: Child;
  readonly #clock: Clock;
  readonly #decoder = new StringDecoder("utf8");
  readonly #unsafeTail: JobContext["unsafeTail"];
  #unread = new OutputCapture(MAX_UNREAD_BYTES);
  /** Output that is held back because it may begin a key. A key split across two reads would not be hidden. */
  #held = "";

  constructor({ launch, notes, limitSeconds }: JobSpec, context: JobContext) {
    const { clock, processes, newId } = context.system;
    this.id = `job-${newId().slice(0, 8)}`;
    this.notes = notes;
    this.#clock = clock;
    this.#unsafeTail = context.unsafeTail;
    this.#child = processes.start({ ...launch, owner: context.thread, onOutput: (chunk) => this.#take(chunk) });
    const timeOut = () => {
      this.timedOutAfter = limitSeconds;
      void this.end();
    };
    const cancel = limitSeconds === undefined ? undefined : patient(clock).after(limitSeconds * 1000, timeOut);
    this.exited = this.#child.exited.finally(cancel).then((exit) => {
      this.#unread.add(Buffer.from(this.#held + this.#decoder.end()));
      this.exit = exit;
    });
  }

  /** Returns the output since the last read, and clears it. */
  read(): OutputCapture {
    const unread = this.#unread;
    this.#unread = new OutputCapture(MAX_UNREAD_BYTES);
    return unread;
  }

  /** Returns the output since the last read, and keeps it. */
  peek(): OutputCapture {
    return this.#unread;
  }

  /** Ends the job. If it has already exited, this still ends the processes that it left behind. */
  async end(): Promise<void> {
    await this.#child.end();
    await within(this.#clock, KILLED_EXIT_WAIT_MS, this.exited);
  }

  #take(chunk: Buffer): Promise<void> | undefined {
    this.watcher?.(chunk);
    const text = this.#held + this.#decoder.write(chunk);
    const safe = text.length - (this.#unsafeTail?.(text.slice(-MAX_KEY_CHARACTERS)) ?? 0);
    this.#held = text.slice(safe);
    this.#unread.add(Buffer.from(text.slice(0, safe)));
    return this.#unread.isDropping ? sleep(this.#clock, FLOOD_PAUSE_MS) : undefined;
  }
}
