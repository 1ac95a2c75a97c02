// A fork blocks the whole host, for longer the more memory it has. So a busy host has a small process fork for it.
import { type ChildProcess, spawn } from "node:child_process";
import { type Environment, MARK_VARIABLE } from "../../base/environment.ts";

export interface Order {
  program: string;
  args: string[];
  cwd: string;
  env: Environment;
  /** The child's stdout and stderr are opened from these paths. */
  outputs: string[];
}

export interface Watch {
  onStart(pid: number): void;
  onError(error: Error): void;
  onExit(code: number | null, signal: string | null): void;
  /** The spawner has died, so nothing more will be known of the child, which may or may not have started. */
  onLost(): void;
}

type News = {
  id: number;
  pid?: number;
  error?: { code: string; message: string };
  exit?: [number | null, string | null];
};

const SCRIPT = `
const { spawn } = require("node:child_process");
const { closeSync, constants, openSync } = require("node:fs");
process.on("disconnect", () => process.exit());
process.on("message", ({ id, program, args, cwd, env, outputs }) => {
  const fail = ({ code, message }) => process.send({ id, error: { code, message } });
  const opened = [];
  try {
    for (const path of outputs) opened.push(openSync(path, constants.O_WRONLY));
    const child = spawn(program, args, { cwd, env, detached: true, stdio: ["ignore", ...opened] });
    child.on("error", fail).on("exit", (...exit) => process.send({ id, exit }));
    if (child.pid) process.send({ id, pid: child.pid });
  } catch (error) {
    fail(error);
  }
  opened.forEach((descriptor) => closeSync(descriptor));
});
process.send({ id: 0 });
`;

/**
 * The spawner starts once forks have cost `costMs` within `withinMs`, with at least `running` children alive. With
 * fewer, there is little other work that a fork could delay.
 */
const BUSY = { costMs: 150, withinMs: 1000, running: 6 };
const IDLE_MS = 30_000;

export class Spawner {
  readonly #mark: string;
  readonly #watches = new Map<number, Watch>();
  #process: ChildProcess | undefined;
  #isReady = false;
  #orders = 0;
  #cost = { since: 0, ms: 0 };
  #idle: NodeJS.Timeout | undefined;

  /** The spawner carries the host's mark, so that it is ended with the host. */
  constructor(mark: string) {
    this.#mark = mark;
  }

  get isReady(): boolean {
    return this.#isReady;
  }

  /** Records how long one of the host's own forks took, and how many children were running then. */
  note(costMs: number, running: number): void {
    const now = performance.now();
    if (now - this.#cost.since > BUSY.withinMs) this.#cost = { since: now, ms: 0 };
    this.#cost.ms += costMs;
    const isBusy = this.#cost.ms > BUSY.costMs && running >= BUSY.running;
    if (isBusy && this.#process === undefined && process.platform === "linux") this.#start();
  }

  order(order: Order, watch: Watch): void {
    this.#watches.set(++this.#orders, watch);
    this.#process?.channel?.ref();
    this.#process?.send({ id: this.#orders, ...order });
  }

  #start(): void {
    const child = spawn(process.execPath, ["--max-semi-space-size=1", "-e", SCRIPT], {
      cwd: "/",
      env: { [MARK_VARIABLE]: `${this.#mark}spawner.` },
      detached: true,
      stdio: ["ignore", "ignore", "ignore", "ipc"],
    });
    this.#process = child;
    child.on("message", (news: News) => this.#take(news));
    child.on("error", () => {}).on("disconnect", () => this.#lose());
    child.unref();
    child.channel?.unref();
  }

  #take({ id, pid, error, exit }: News): void {
    const watch = this.#watches.get(id);
    this.#isReady = true;
    if (error || exit) this.#watches.delete(id);
    if (pid) watch?.onStart(pid);
    if (error) watch?.onError(Object.assign(new Error(error.message), error));
    if (exit) watch?.onExit(...exit);
    clearTimeout(this.#idle);
    if (this.#watches.size > 0) return;
    this.#process?.channel?.unref();
    this.#idle = setTimeout(() => {
      if (this.#watches.size > 0) return;
      this.#isReady = false;
      this.#process?.disconnect();
    }, IDLE_MS).unref();
  }

  #lose(): void {
    this.#process = undefined;
    this.#isReady = false;
    for (const watch of this.#watches.values()) watch.onLost();
    this.#watches.clear();
  }
}
