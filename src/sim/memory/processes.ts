// Simulates the processes that scenarios start: a few shell commands, ripgrep, and the faulty agent.

import { join } from "node:path";
import { type Clock, sleep } from "../../system/clock.ts";
import type { Child, Exit, Processes, ProcessSpec } from "../../system/processes/processes.ts";
import type { System } from "../../system/system.ts";
import { FaultyAgent } from "../agent/agent.ts";
import { PID_FILE } from "../scenario/project.ts";
import type { MemoryFiles } from "./files.ts";
import { killableSystem } from "./killable.ts";

export const RIPGREP = "rg";
export const FAULTY_AGENT = "faulty-agent";

const START_MS = 1;
const AGENT_LIFETIME_MS = 365 * 86_400_000;
/** Every third process ignores SIGTERM, and lives on for this long, until the simulated SIGKILL. */
const KILL_DELAY_MS = 500;

export class MemoryProcesses implements Processes {
  readonly #clock: Clock;
  readonly #files: MemoryFiles;
  readonly #atPoint: (what: string) => void;
  readonly #system: () => System;
  readonly #alive = new Map<number, { owner: string; killed: AbortController }>();
  #lastPid = 100;

  /** `atPoint` is called after each side effect, and may crash the host and kill every process. */
  constructor(clock: Clock, files: MemoryFiles, atPoint: (what: string) => void, system: () => System) {
    this.#system = system;
    this.#clock = clock;
    this.#files = files;
    this.#atPoint = atPoint;
  }

  start(spec: ProcessSpec): Child {
    const pid = ++this.#lastPid;
    const killed = new AbortController();
    // A child's `owner` begins with its parent's, so `endAll` finds all descendants, as it does with real processes.
    const owner = `${spec.owner}.${pid}`;
    this.#alive.set(pid, { owner, killed });
    const own = { ...spec, owner };
    const agent = spec.command[0] === FAULTY_AGENT ? this.#startAgent(own, pid, killed.signal) : undefined;
    const lifetime = agent && sleep(this.#clock, AGENT_LIFETIME_MS, killed.signal).then(() => 0);
    const exited = (lifetime ?? this.#run(own, killed.signal))
      .then(
        (code): Exit => ({ code, signal: null }),
        () => ({ code: null, signal: "SIGKILL" }),
      )
      .finally(() => this.#alive.delete(pid));
    // The agent does not exit when its input is closed.
    const input = agent && { write: (text: string) => agent.receive(text), end() {} };
    return { exited, input, end: () => this.endAll(owner) };
  }

  async endAll(owner: string): Promise<void> {
    const isOwned = (pid: number) => `${this.#alive.get(pid)?.owner}.`.startsWith(`${owner}.`);
    const victims = () => [...this.#alive.keys()].filter(isOwned);
    for (const pid of victims()) if (pid % 3 !== 0) this.#kill(pid);
    if (victims().length > 0) await sleep(this.#clock, KILL_DELAY_MS);
    for (const pid of victims()) this.#kill(pid);
  }

  isAlive(pid: number): boolean {
    return this.#alive.has(pid);
  }

  /** Kills every process, as the real watcher does when the host dies. */
  killAll(): void {
    for (const pid of [...this.#alive.keys()]) this.#kill(pid);
  }

  #kill(pid: number): void {
    this.#alive.get(pid)?.killed.abort();
    this.#alive.delete(pid);
  }

  #startAgent({ command, cwd, env, owner, onOutput }: ProcessSpec, pid: number, killed: AbortSignal): FaultyAgent {
    const files = this.#files;
    const processes: Processes = { start: (spec) => this.start({ ...spec, owner }), endAll: () => this.endAll(owner) };
    const system = killableSystem({ ...this.#system(), processes }, killed);
    const write = (text: string) => void (killed.aborted || onOutput(Buffer.from(text), "stdout"));
    const pids = join(cwd, PID_FILE);
    files.put(pids, `${files.text(pids)}${pid}\n`);
    return new FaultyAgent({ system, cwd, env, write, die: () => this.#kill(pid) }, command.slice(1));
  }

  async #run({ command, cwd, env, owner, onOutput }: ProcessSpec, killed: AbortSignal): Promise<number> {
    const print = (text: string) => onOutput(Buffer.from(text), "stdout");
    await sleep(this.#clock, START_MS, killed);
    if (command[0] === RIPGREP) return this.#search(command, cwd, print);

    let lastJob = 0;
    for (const part of String(command.at(-1)).split(/(?<= &) |; /)) {
      killed.throwIfAborted();
      const [name, ...words] = part
        .split(" ")
        .map((word) => (word === "$!" ? String(lastJob) : word.startsWith("$") ? (env[word.slice(1)] ?? "") : word));
      if (name === "exit") return Number(words[0]);
      if (name === "sleep" && words.at(-1) === "&") {
        lastJob = ++this.#lastPid;
        this.#alive.set(lastJob, { owner, killed: new AbortController() });
      } else if (name === "sleep") await sleep(this.#clock, Number(words[0]) * 1000, killed);
      else if (name === "echo" && words.at(-2) === ">>") {
        const path = join(cwd, String(words.at(-1)));
        this.#files.put(path, `${this.#files.text(path)}${words.slice(0, -2).join(" ")}\n`);
        this.#atPoint(`after a command wrote to ${words.at(-1)}`);
      } else if (name === "echo") print(`${words.join(" ")}\n`);
      else if (name !== "exec") {
        print(`${name}: command not found\n`);
        return 127;
      }
    }
    return 0;
  }

  #search(command: readonly string[], cwd: string, print: (text: string) => void): number {
    const target = join(cwd, String(command.at(-1)));
    const paths = target.endsWith("/") ? this.#files.under(target.slice(0, -1)) : [target];
    const pattern = command[command.indexOf("--regexp") + 1] ?? "";
    const records = paths.flatMap((path) => {
      const name = `.${path.slice(cwd.length)}\0`;
      if (command.includes("--files")) return [name];
      const lines = this.#files.text(path).split("\n");
      return lines.flatMap((line, index) => (line.includes(pattern) ? [`${name}${index + 1}:${line}\n`] : []));
    });
    print(records.join(""));
    return records.length > 0 ? 0 : 1;
  }
}
