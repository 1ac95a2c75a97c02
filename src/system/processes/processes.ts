import { type ChildProcess, type StdioOptions, spawn } from "node:child_process";
import { closeSync, readdirSync, readFileSync } from "node:fs";
import { Socket } from "node:net";
import { setTimeout as delay } from "node:timers/promises";
import { type Environment, MARK_VARIABLE } from "../../base/environment.ts";
import { isOutOfDescriptors, requireDescriptors } from "../files/descriptors.ts";
import { killMarked, signalIfAlive, signalMarked } from "./marks.ts";
import { readOutput, type Streams } from "./output.ts";
import { openPipe } from "./pipes.ts";
import type { Spawner } from "./spawner.ts";

export interface ProcessSpec {
  command: readonly [string, ...string[]];
  cwd: string;
  env: Environment;
  /** Names the thread that the process works for. */
  owner: string;
  /** If true, the process gets a pipe as its stdin. Otherwise it has no input. */
  takesInput?: boolean;
  /** The process can read these bytes from descriptor 3. */
  sideInput?: Uint8Array;
  /** Receives output. If it returns a promise, that stream pauses until the promise settles or the process exits. */
  onOutput(chunk: Buffer, stream: "stdout" | "stderr"): unknown;
}

export interface Exit {
  code: number | null;
  signal: string | null;
}

export interface Child {
  /** Settles after the last `onOutput`. Rejects when the program cannot be started. */
  exited: Promise<Exit>;
  input?: { write(text: string): void; end(): void };
  /** Ends the process and every process that it started. */
  end(): Promise<void>;
}

export interface Processes {
  /** Starts a process, with no terminal. */
  start(spec: ProcessSpec): Child;
  /** Ends every process that works for a thread, including those left behind by finished commands. */
  endAll(owner: string): Promise<void>;
}

/** Receives the live process groups, so that they can be ended even if this process is killed. */
export type GroupObserver = (groups: number[]) => void;

/** A process gets this long to clean up before it is killed. Git, for example, must remove its lock. */
const TERM_GRACE_MS = 500;
const EXIT_POLL_MS = 20;
const GROUP_POLL_MS = 500;

interface Started {
  streams: Streams;
  input?: Child["input"];
  exit: Promise<Exit>;
}

export class RealProcesses implements Processes {
  readonly #mark: string;
  readonly #observe: GroupObserver;
  /** Maps each live process group to its mark. A group's id cannot be reused while it has a member. */
  readonly #groups = new Map<number, string>();
  readonly #spawner: Spawner | undefined;
  /** Holds the marks of the processes that the spawner has been asked for but has not started yet. */
  readonly #pending = new Map<Promise<void>, string>();
  #started = 0;

  constructor(mark: string, observe: GroupObserver = () => {}, spawner?: Spawner) {
    this.#mark = mark;
    this.#observe = observe;
    this.#spawner = spawner;
  }

  start(spec: ProcessSpec): Child {
    const mark = `${this.#mark}${spec.owner}.${++this.#started}.`;
    const marked = { ...spec, env: { ...spec.env, [MARK_VARIABLE]: mark } };
    const end = () => this.#end(mark);
    try {
      requireDescriptors();
      const { streams, input, exit } = this.#delegate(marked, mark) ?? this.#fork(marked, mark);
      return { exited: readOutput(streams, spec.onOutput, exit), input, end };
    } catch (error) {
      return { exited: Promise.reject(error), end };
    }
  }

  #fork({ command: [program, ...args], cwd, env, takesInput, sideInput }: ProcessSpec, mark: string): Started {
    const startedAt = performance.now();
    const pipe = openPipe();
    let child: ChildProcess;
    try {
      const stdio: StdioOptions = [takesInput ? "pipe" : "ignore", pipe?.writeEnd ?? "pipe", "pipe"];
      if (sideInput) stdio.push("pipe");
      child = spawn(program, args, { cwd, env, detached: true, stdio });
    } finally {
      if (pipe) closeSync(pipe.writeEnd);
    }
    this.#spawner?.recordFork(performance.now() - startedAt, this.#groups.size);
    const { pid } = child;
    if (pid !== undefined) this.#track(pid, mark);
    const side = child.stdio?.[3];
    if (sideInput && side instanceof Socket) side.on("error", () => {}).end(sideInput, () => side.destroy());
    const exit = new Promise<Exit>((resolve, reject) => {
      child.on("error", reject).on("exit", (code, signal) => {
        if (pid !== undefined) this.#forgetWhenEmpty(pid);
        resolve({ code, signal });
      });
    });
    // A write fails only if the child has stopped reading, and its exit is reported separately.
    const input = child.stdin?.on("error", () => {});
    return { streams: { stdout: pipe?.reader ?? child.stdout, stderr: child.stderr }, input, exit };
  }

  #delegate(spec: ProcessSpec, mark: string): Started | undefined {
    const { command, cwd, env, takesInput, sideInput } = spec;
    const spawner = this.#spawner;
    if (!spawner?.isReady || takesInput || sideInput) return undefined;
    const pipes = [openPipe(), openPipe()].filter((pipe) => pipe !== undefined);
    const [stdout, stderr] = pipes;
    const { promise: answered, resolve: answer } = Promise.withResolvers<void>();
    void answered.then(() => {
      this.#pending.delete(answered);
      for (const { writeEnd } of pipes) closeSync(writeEnd);
    });
    if (stdout === undefined || stderr === undefined) return void answer();
    this.#pending.set(answered, mark);

    const outputs = pipes.map(({ writeEnd }) => `/proc/${process.pid}/fd/${writeEnd}`);
    let group: number | undefined;
    const exit = new Promise<Exit>((resolve, reject) => {
      const onStart = (pid: number) => {
        group = pid;
        this.#track(pid, mark);
        answer();
      };
      const onExit = (code: number | null, signal: string | null) => {
        if (group !== undefined) this.#forgetWhenEmpty(group);
        resolve({ code, signal });
      };
      const onLost = () => {
        answer();
        void this.#end(mark).finally(() => onExit(null, "SIGKILL"));
      };
      spawner.request({ command, cwd, env, outputs }, { onStart, onError: reject, onExit, onLost });
    });
    return { streams: { stdout: stdout.reader, stderr: stderr.reader }, exit: exit.finally(answer) };
  }

  #track(group: number, mark: string): void {
    this.#groups.set(group, mark);
    this.#observe([...this.#groups.keys()]);
  }

  /** Tells whether a command, or a process that it left in the background, is still running. */
  get hasLeftovers(): boolean {
    return this.#groups.size + this.#pending.size > 0;
  }

  endAll(owner: string): Promise<void> {
    return this.#end(`${this.#mark}${owner}.`);
  }

  async close(): Promise<void> {
    if (this.#started > 0) await this.#end(this.#mark);
  }

  async #end(prefix: string): Promise<void> {
    for (const [answered, mark] of this.#pending) if (mark.startsWith(prefix)) await answered;
    const groups = () => [...this.#groups].flatMap(([group, mark]) => (mark.startsWith(prefix) ? group : []));
    const signalled = groups().filter((group) => signalIfAlive(-group, "SIGTERM"));
    // If the search fails, processes may be left. The groups are then still killed, which needs no descriptor.
    const areMarked = async (signal: "SIGTERM" | 0) => (await signalMarked(prefix, signal).catch(() => 1)) > 0;
    let areLeft = (await areMarked("SIGTERM")) || signalled.length > 0;
    for (const deadline = performance.now() + TERM_GRACE_MS; areLeft && performance.now() < deadline; ) {
      await delay(EXIT_POLL_MS);
      areLeft = groups().some(isGroupAlive) || (await areMarked(0));
    }
    // Also kill groups that seem to hold only zombies, since a new member may have started while /proc was read.
    for (const group of groups()) if (areLeft || signalled.includes(group)) signalIfAlive(-group, "SIGKILL");
    if (areLeft) await killMarked(prefix);
  }

  #forgetWhenEmpty(group: number, isAlive = signalIfAlive(-group, 0)): void {
    if (isAlive) {
      setTimeout(() => this.#forgetWhenEmpty(group, isGroupAlive(group)), GROUP_POLL_MS).unref();
      return;
    }
    this.#groups.delete(group);
    this.#observe([...this.#groups.keys()]);
  }
}

/**
 * Tells whether a process group has a member that is not a zombie. Each sandboxed command leaves a zombie, and in a
 * container there may be no process that reaps it.
 */
function isGroupAlive(group: number): boolean {
  if (!signalIfAlive(-group, 0)) return false;
  if (process.platform !== "linux") return true;
  try {
    const pids = readdirSync("/proc").map(Number).filter(Number.isInteger);
    // Members usually have slightly higher pids than their leader, so this order finds a live one quickly.
    const likeliestFirst = [...pids.filter((pid) => pid >= group), ...pids.filter((pid) => pid < group)];
    return likeliestFirst.some((pid) => liveGroupOf(pid) === group);
  } catch {
    // If /proc cannot be read, the group must not be forgotten, or no stop would end it.
    return true;
  }
}

function liveGroupOf(pid: number): number | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "latin1");
    const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    const [state, group, threads] = [fields[0], Number(fields[2]), Number(fields[17])];
    // A process whose main thread has exited also has state Z, but it is alive if it has other threads.
    return state === "Z" && threads <= 1 ? undefined : group;
  } catch (error) {
    if (isOutOfDescriptors(error)) throw error;
    return undefined;
  }
}
