// Commands that go on in the background. They end as any process of their thread does: with a stop, or with the host.

import { StringDecoder } from "node:string_decoder";
import { type Clock, sleep, within } from "../../system/clock.ts";
import type { Child, Exit } from "../../system/processes/processes.ts";
import type { SandboxLaunch } from "../../system/sandbox/walls.ts";
import type { System } from "../../system/system.ts";
import { KILLED_EXIT_WAIT_MS } from "../limits.ts";
import { OutputCapture } from "../output/capture.ts";

export const MAX_RUNNING_JOBS = 8;
const MAX_ENDED_JOBS = 16;
/** Of one job's output between two reads: its start and its end. */
export const MAX_UNREAD_BYTES = 1_000_000;
/** Between reads of output that is being dropped, so that a flood costs little. */
const FLOOD_PAUSE_MS = 5;
const MAX_KEY_CHARACTERS = 1024;

/** One thread's background commands. */
export class BackgroundJobs {
  readonly #jobs = new Map<string, BackgroundJob>();

  /** While it is, the thread stays in memory. */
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

/** The call that reports on a command, through which the person can be told or asked. */
export interface JobReader {
  operation: string;
  notify?(text: string): Promise<void>;
  permit(access: { type: "edit"; path: string; named: string }): Promise<string | undefined>;
}

export interface JobSpec {
  launch: SandboxLaunch;
  /** What the model should know besides the output, whenever a call reports on the command. */
  notes?(failedWith: string | undefined, reader: JobReader): Promise<string[]>;
  limitSeconds?: number;
}

/** The part of a tool's context that a job needs. */
interface Starter {
  system: System;
  thread: string;
  unsafeTail?(text: string): number;
}

export class BackgroundJob {
  /** Random, so that no later host gives it to another job. */
  readonly id: string;
  readonly notes: JobSpec["notes"];
  /** Rejects when the program cannot be started. */
  readonly exited: Promise<void>;
  exit: Exit | undefined;
  /** Set when its time limit ended it. */
  timedOutAfter: number | undefined;
  /** For the call that is waiting for it. */
  watcher: ((chunk: Buffer) => void) | undefined;
  readonly #child: Child;
  readonly #clock: Clock;
  readonly #decoder = new StringDecoder("utf8");
  readonly #unsafeTail: Starter["unsafeTail"];
  #unread = new OutputCapture(MAX_UNREAD_BYTES);
  /** What may be the start of a key, which no read may cut in two. */
  #held = "";

  constructor({ launch, notes, limitSeconds }: JobSpec, context: Starter) {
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
    const cancel = limitSeconds === undefined ? undefined : clock.after(limitSeconds * 1000, timeOut);
    this.exited = this.#child.exited.finally(cancel).then((exit) => {
      this.#unread.add(Buffer.from(this.#held + this.#decoder.end()));
      this.exit = exit;
    });
  }

  /** What it has printed since the last read. */
  read(): OutputCapture {
    const unread = this.#unread;
    this.#unread = new OutputCapture(MAX_UNREAD_BYTES);
    return unread;
  }

  /** The same, and left to be read. */
  peek(): OutputCapture {
    return this.#unread;
  }

  /** Also ends what it left behind, if it has exited. */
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
