// A fork blocks the whole host, for longer the more memory it has. So a busy host has a small process fork for it.
import { type ChildProcess, spawn } from "node:child_process";
import { type Environment, MARK_VARIABLE } from "../../base/environment.ts";

export interface SpawnRequest {
  command: readonly [string, ...string[]];
  cwd: string;
  env: Environment;
  /** The child's stdout and stderr are opened from these paths. */
  outputs: string[];
}

export interface SpawnListener {
  onStart(pid: number): void;
  onError(error: Error): void;
  onExit(code: number | null, signal: string | null): void;
  /** Called if the spawner dies. The child may or may not have started, and no more news of it will come. */
  onLost(): void;
}

type SpawnerMessage = {
  id: number;
  pid?: number;
  error?: { code: string; message: string };
  exit?: [number | null, string | null];
};

const SCRIPT = `
const { spawn } = require("node:child_process");
const { closeSync, constants, openSync } = require("node:fs");
process.on("disconnect", () => process.exit());
process.on("message", ({ id, command: [program, ...args], cwd, env, outputs }) => {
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
  readonly #listeners = new Map<number, SpawnListener>();
  #process: ChildProcess | undefined;
  #isReady = false;
  #lastId = 0;
  #cost = { since: 0, ms: 0 };
  #idle: NodeJS.Timeout | undefined;

  /** `mark` is the host's mark (see marks.ts). The spawner gets it too, so that it is ended with the host. */
  constructor(mark: string) {
    this.#mark = mark;
  }

  get isReady(): boolean {
    return this.#isReady;
  }

  /** Records how long one of the host's own forks took, and how many children were running then. */
  recordFork(costMs: number, running: number): void {
    const now = performance.now();
    if (now - this.#cost.since > BUSY.withinMs) this.#cost = { since: now, ms: 0 };
    this.#cost.ms += costMs;
    const isBusy = this.#cost.ms > BUSY.costMs && running >= BUSY.running;
    if (isBusy && this.#process === undefined && process.platform === "linux") this.#start();
  }

  request(request: SpawnRequest, listener: SpawnListener): void {
    this.#listeners.set(++this.#lastId, listener);
    this.#process?.channel?.ref();
    this.#process?.send({ id: this.#lastId, ...request });
  }

  #start(): void {
    const child = spawn(process.execPath, ["--max-semi-space-size=1", "-e", SCRIPT], {
      cwd: "/",
      env: { [MARK_VARIABLE]: `${this.#mark}spawner.` },
      detached: true,
      stdio: ["ignore", "ignore", "ignore", "ipc"],
    });
    this.#process = child;
    child.on("message", (message: SpawnerMessage) => this.#receive(message));
    child.on("error", () => {}).on("disconnect", () => this.#onDisconnect());
    child.unref();
    child.channel?.unref();
  }

  #receive({ id, pid, error, exit }: SpawnerMessage): void {
    const listener = this.#listeners.get(id);
    this.#isReady = true;
    if (error || exit) this.#listeners.delete(id);
    if (pid) listener?.onStart(pid);
    if (error) listener?.onError(Object.assign(new Error(error.message), error));
    if (exit) listener?.onExit(...exit);
    clearTimeout(this.#idle);
    if (this.#listeners.size > 0) return;
    this.#process?.channel?.unref();
    this.#idle = setTimeout(() => {
      if (this.#listeners.size > 0) return;
      this.#isReady = false;
      this.#process?.disconnect();
    }, IDLE_MS).unref();
  }

  #onDisconnect(): void {
    this.#process = undefined;
    this.#isReady = false;
    for (const listener of this.#listeners.values()) listener.onLost();
    this.#listeners.clear();
  }
}
