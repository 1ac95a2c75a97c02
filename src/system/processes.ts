import { type ChildProcess, type StdioOptions, spawn } from "node:child_process";
import { closeSync } from "node:fs";
import { Socket } from "node:net";
import { setTimeout as delay, setImmediate as nextLoop } from "node:timers/promises";
import type { Environment } from "./environment.ts";
import { MARK_VARIABLE } from "./environment.ts";
import { isGroupAlive } from "./groups.ts";
import { killMarked, signalIfAlive, signalMarked } from "./marks.ts";
import { openPipe } from "./pipes.ts";

export interface ProcessSpec {
  command: readonly [string, ...string[]];
  cwd: string;
  env: Environment;
  /** The thread that it works for. */
  owner: string;
  /** Gives it a pipe to read. Otherwise it has no input. */
  takesInput?: boolean;
  /** What it can read on descriptor 3. */
  sideInput?: Uint8Array;
  /** When it returns a promise, that stream is not read again until the promise settles or the process exits. */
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
  /** Ends it and everything that it started. */
  end(): Promise<void>;
}

export interface Processes {
  /** The child has no terminal. */
  start(spec: ProcessSpec): Child;
  /** Ends every process that works for a thread, including those left behind by finished commands. */
  endAll(owner: string): Promise<void>;
}

/** Told which process groups exist, so that they can be ended even if this process is killed. */
export type GroupObserver = (groups: number[]) => void;

/** How long a process has to tidy up, such as git removing its lock, before it is killed. */
const TERM_GRACE_MS = 500;
const EXIT_POLL_MS = 20;
const GROUP_POLL_MS = 500;
const MAX_DRAIN_ROUNDS = 64;
/** Between reads of output that nobody wants, so that a flood in the background costs little. */
const DISCARD_PAUSE_MS = 10;

export class RealProcesses implements Processes {
  readonly #mark: string;
  readonly #observe: GroupObserver;
  /** Live process groups and their marks. A group's id cannot be reused while it has a member. */
  readonly #groups = new Map<number, string>();
  #started = 0;

  constructor(mark: string, observe: GroupObserver = () => {}) {
    this.#mark = mark;
    this.#observe = observe;
  }

  start({ command: [program, ...args], cwd, env, owner, takesInput, sideInput, onOutput }: ProcessSpec): Child {
    let input: Child["input"];
    const mark = `${this.#mark}${owner}.${++this.#started}.`;
    const exited = new Promise<Exit>((resolve, reject) => {
      const pipe = openPipe();
      let child: ChildProcess;
      try {
        const stdio: StdioOptions = [takesInput ? "pipe" : "ignore", pipe?.writeEnd ?? "pipe", "pipe"];
        if (sideInput) stdio.push("pipe");
        child = spawn(program, args, { cwd, env: { ...env, [MARK_VARIABLE]: mark }, detached: true, stdio });
      } finally {
        if (pipe) closeSync(pipe.writeEnd);
      }
      const streams = { stdout: pipe?.reader ?? child.stdout, stderr: child.stderr };
      child.on("error", reject);
      // A child that has stopped reading is about to be seen to exit.
      input = child.stdin?.on("error", () => {});
      const { pid } = child;
      if (pid === undefined) return;
      const side = child.stdio[3];
      if (sideInput && side instanceof Socket) side.on("error", () => {}).end(sideInput, () => side.destroy());
      this.#groups.set(pid, mark);
      this.#observe([...this.#groups.keys()]);

      let chunks = 0;
      let hasExited = false;
      for (const name of ["stdout", "stderr"] as const) {
        streams[name]?.on("data", (chunk: Buffer) => {
          chunks++;
          const handled = onOutput(chunk, name);
          if (hasExited || !(handled instanceof Promise)) return;
          streams[name]?.pause();
          void handled.finally(() => streams[name]?.resume());
        });
      }
      // Wait for exit, not for EOF: a background child can hold the pipe open for ever.
      child.on("exit", async (code, signal) => {
        hasExited = true;
        for (const stream of Object.values(streams)) stream?.resume();
        this.#forgetWhenEmpty(pid);
        for (let round = 0, before = -1; chunks !== before && round < MAX_DRAIN_ROUNDS; round++) {
          before = chunks;
          // The first resumes in this turn of the event loop; only the second follows a fresh poll of the pipes.
          await nextLoop();
          await nextLoop();
        }
        for (const stream of Object.values(streams)) {
          // Still read, or that background child would block on a full pipe or die on a closed one.
          stream?.removeAllListeners("data").on("data", () => {
            stream.pause();
            setTimeout(() => stream.resume(), DISCARD_PAUSE_MS).unref();
          });
          if (stream instanceof Socket) stream.unref();
        }
        resolve({ code, signal });
      });
    });
    return { exited, input, end: () => this.#end(mark) };
  }

  /** Whether a command, or something that it left in the background, is still running. */
  get hasLeftovers(): boolean {
    return this.#groups.size > 0;
  }

  endAll(owner: string): Promise<void> {
    return this.#end(`${this.#mark}${owner}.`);
  }

  async close(): Promise<void> {
    if (this.#started > 0) await this.#end(this.#mark);
  }

  async #end(prefix: string): Promise<void> {
    const groups = () => [...this.#groups].flatMap(([group, mark]) => (mark.startsWith(prefix) ? group : []));
    const signalled = groups().filter((group) => signalIfAlive(-group, "SIGTERM"));
    let areLeft = signalled.length + (await signalMarked(prefix, "SIGTERM")) > 0;
    for (const deadline = Date.now() + TERM_GRACE_MS; areLeft && Date.now() < deadline; ) {
      await delay(EXIT_POLL_MS);
      areLeft = groups().some(isGroupAlive) || (await signalMarked(prefix, 0)) > 0;
    }
    // Also those that seem to hold only zombies: a member may have been born behind the search.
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
