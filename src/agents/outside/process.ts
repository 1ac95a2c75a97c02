// An outside agent's process: lines of JSON each way, handled strictly in order, and a clear word when it fails.

import { StringDecoder } from "node:string_decoder";
import { stripVTControlCharacters } from "node:util";
import type { McpServer } from "../../api/api.ts";
import { codeOf, Failure, messageOf } from "../../base/failure.ts";
import type { JsonObject } from "../../base/json.ts";
import { type AgentSpec, adviceFor } from "../../config/agents.ts";
import { within } from "../../system/clock.ts";
import { frameIn, Lines } from "../../system/processes/frames.ts";
import type { Child, Exit, ProcessSpec } from "../../system/processes/processes.ts";
import type { AgentEnvironment } from "../driver.ts";
import { EXIT_LIMIT_MS, MAX_FRAME_BYTES, MAX_STDERR_CHARACTERS } from "./limits.ts";
import type { Restrained } from "./restraint.ts";

export interface AgentLaunch extends Omit<AgentEnvironment, "settings"> {
  spec: AgentSpec;
  restraint: Restrained;
  mcpServers: McpServer[];
  /** The one to resume. */
  conversation?: string;
  /** It is started only to be asked what it offers. */
  isProbe?: boolean;
}

/** The process ended by itself. A turn can go on with another. */
export class AgentDied extends Failure {}

export class AgentProcess {
  /** Why it is over, once it is. */
  failure: Error | undefined;
  /** It is called in order with the frames. */
  onStderrLine: ((line: string) => unknown) | undefined;
  readonly #launch: AgentLaunch;
  /** Everything that waits for it, to be told when it is over. */
  readonly #waiting = new Set<(error: Error) => void>();
  readonly #replies = new Map<unknown, (frame: JsonObject) => void>();
  readonly #errands: Child[] = [];
  readonly #cleanUps: (() => Promise<void>)[] = [];
  #child: Child | undefined;
  #closed: Promise<void> | undefined;
  #handled: Promise<void> = Promise.resolve();
  readonly #lines = new Lines(MAX_FRAME_BYTES);
  #stderr = "";
  readonly #decoder = new StringDecoder();
  #lastId = 0;

  constructor(launch: AgentLaunch) {
    this.#launch = launch;
  }

  /** The next frame waits for `onFrame`, and the agent waits too once its pipe is full. So it must not wait for the agent. */
  start(args: string[], onFrame: (frame: JsonObject) => unknown, moreEnv = {}): void {
    if (this.failure) throw this.failure;
    const { system, spec, cwd, env, restraint } = this.#launch;
    this.#child = system.processes.start({
      ...restraint.enclose({
        command: [...spec.command, ...args, ...(restraint.args ?? [])],
        cwd,
        env: { ...env, ...restraint.env, PWD: cwd, ...moreEnv },
      }),
      owner: spec.agent,
      takesInput: true,
      onOutput: (chunk, stream) => {
        const take = () => (stream === "stderr" ? this.#takeStderr(chunk) : this.#take(chunk, onFrame));
        this.#handled = this.#handled.then(take).catch((error) => this.fail(error));
        return this.#handled;
      },
    });
    this.#child.exited.then(
      (exit) => this.#handled.then(() => this.fail(this.#death(exit))),
      (error) => this.fail(this.#unstartable(error)),
    );
  }

  /** What another command of the agent's program prints. It ends with this process. */
  async outputOf(command: ProcessSpec["command"]): Promise<string> {
    if (this.failure) throw this.failure;
    const { system, spec, cwd, restraint } = this.#launch;
    const env = { ...this.#launch.env, ...restraint.env };
    const chunks: Buffer[] = [];
    let size = 0;
    const onOutput = (chunk: Buffer, stream: string) => {
      size += chunk.length;
      if (stream === "stderr") this.#keep(String(chunk));
      else if (size <= MAX_FRAME_BYTES) chunks.push(chunk);
    };
    const child = system.processes.start({ command, cwd, env, owner: spec.agent, onOutput });
    this.#errands.push(child);
    await this.unlessOver(child.exited.catch((error) => Promise.reject(this.#unstartable(error))));
    return String(Buffer.concat(chunks));
  }

  send(frame: object): void {
    if (this.failure === undefined) this.#child?.input?.write(`${JSON.stringify(frame)}\n`);
  }

  /** Sends a frame with a fresh id, and waits for `takeReply` to be given its answer. */
  ask(frameWith: (id: string) => object): Promise<JsonObject> {
    const id = `t${++this.#lastId}`;
    this.send(frameWith(id));
    return this.unlessOver(new Promise((resolve) => this.#replies.set(id, resolve)));
  }

  takeReply(id: unknown, frame: JsonObject): void {
    this.#replies.get(id)?.(frame);
    this.#replies.delete(id);
  }

  /** Rejects as soon as the process is over. */
  unlessOver<T>(work: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.failure) reject(this.failure);
      else this.#waiting.add(reject);
      work.then(resolve, reject).finally(() => this.#waiting.delete(reject));
    });
  }

  /** For work that a frame starts and must not hold up the next, such as waiting for a person. */
  aside(work: () => Promise<unknown>): void {
    work().catch((error) => this.fail(error));
  }

  /** For what reaches Tiller by another way than the frames, and must not overtake those that have arrived. */
  inOrder(work: () => Promise<void>): Promise<void> {
    this.#handled = this.#handled.then(work).catch((error) => this.fail(error));
    return this.unlessOver(this.#handled);
  }

  /** For something that must not outlive the process. */
  atClose(cleanUp: () => Promise<void>): void {
    if (this.#closed) void cleanUp();
    else this.#cleanUps.push(cleanUp);
  }

  /** A failure of the agent's, with whatever it last wrote that was not a frame. */
  fault(what: string): Failure {
    const { agent } = this.#launch.spec;
    const stderr = stripVTControlCharacters(this.#stderr).trim().toWellFormed();
    return new Failure("agent_failed", `${agent} ${what}${stderr ? ` Its last output:\n${stderr}` : ""}`);
  }

  fail(error: unknown): void {
    if (this.failure) return;
    this.failure = error instanceof Error ? error : new Error(String(error));
    for (const reject of this.#waiting) reject(this.failure);
    this.#waiting.clear();
    void this.close();
  }

  /** Ends it and all that it started. The end of its input gives it a moment to save its conversation. */
  close(): Promise<void> {
    this.#closed ??= Promise.resolve().then(async () => {
      const child = this.#child;
      child?.input?.end();
      if (child) await within(this.#launch.system.clock, EXIT_LIMIT_MS, child.exited).catch(() => {});
      await Promise.all([child, ...this.#errands].map((started) => started?.end()));
      await Promise.all(this.#cleanUps.map((cleanUp) => cleanUp()));
    });
    if (this.failure === undefined)
      this.fail(new Failure("agent_failed", `${this.#launch.spec.agent} has been released.`));
    return this.#closed;
  }

  async #take(chunk: Buffer, onFrame: (frame: JsonObject) => unknown): Promise<void> {
    for (const line of this.#lines.endedBy(chunk)) {
      if (this.failure) return;
      const frame = frameIn(line);
      if (frame) await onFrame(frame);
      else this.#keep(`${line}\n`);
    }
    if (!this.#lines.isOverLimit || this.failure) return;
    throw this.fault(
      `sent a frame of over ${MAX_FRAME_BYTES / 2 ** 20} MiB, the limit. Ask it for less output at once.`,
    );
  }

  async #takeStderr(chunk: Buffer): Promise<void> {
    const text = this.#decoder.write(chunk);
    const lines = this.onStderrLine ? (this.#stderr.slice(this.#stderr.lastIndexOf("\n") + 1) + text).split("\n") : [];
    this.#keep(text);
    for (const line of lines.slice(0, -1)) await this.onStderrLine?.(line.slice(0, MAX_STDERR_CHARACTERS));
  }

  #keep(text: string): void {
    const all = this.#stderr + text;
    // From a line's start, so that no part of a key is left that would not be known for one.
    this.#stderr =
      all.length > MAX_STDERR_CHARACTERS ? all.slice(-MAX_STDERR_CHARACTERS).replace(/^.*\n(?=.)|^\S{0,200}/, "") : all;
  }

  #death({ code, signal }: Exit): Failure {
    const { message } = this.fault(signal ? `was killed by ${signal}.` : `exited with code ${code}.`);
    return new AgentDied("agent_failed", message);
  }

  #unstartable(error: unknown): Failure {
    const { spec } = this.#launch;
    const [program] = spec.command;
    if (codeOf(error) !== "ENOENT")
      return this.fault(`cannot be started (${messageOf(error)}). ${adviceFor(spec).install}`);
    const message = `${spec.agent} cannot be started: the program "${program}" was not found. ${adviceFor(spec).install}`;
    return new Failure("agent_missing", message, { command: program });
  }
}
