// Runs an outside agent's process. Frames are lines of JSON, and incoming ones are handled strictly in order.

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
  /** The conversation that the agent should resume. */
  conversation?: string;
  /** True if the agent is started only to list or check its options. */
  isProbe?: boolean;
}

/** Codex and pi accept only letters, digits, `_` and `-` in an MCP server's name. */
export const plainServerName = ({ name }: McpServer) => name.replace(/[^\w-]/g, "_");

/** The process ended by itself. The turn can go on with a new process. */
export class AgentDied extends Failure {}

export class AgentProcess {
  /** `failure` is set once the process has ended or failed, and says why. */
  failure: Error | undefined;
  /** A handler for each line of stderr. It runs in order with the frames. */
  onStderrLine: ((line: string) => unknown) | undefined;
  readonly #launch: AgentLaunch;
  /** Callbacks that reject the pending promises when the process ends. */
  readonly #waiting = new Set<(error: Error) => void>();
  readonly #replies = new Map<unknown, (frame: JsonObject) => void>();
  readonly #sideProcesses: Child[] = [];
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

  /** Starts the process. `onFrame` must not wait for the agent, because no more output is read until it finishes. */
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
      (exit) => this.#handled.then(() => this.fail(this.#exitFailure(exit))),
      (error) => this.fail(this.#startFailure(error)),
    );
  }

  /** Runs another command of the agent's program, and returns its stdout. `close` ends that command too. */
  async outputOf(command: ProcessSpec["command"]): Promise<string> {
    if (this.failure) throw this.failure;
    const { system, spec, cwd, restraint } = this.#launch;
    const env = { ...this.#launch.env, ...restraint.env };
    const chunks: Buffer[] = [];
    let size = 0;
    const onOutput = (chunk: Buffer, stream: string) => {
      size += chunk.length;
      if (stream === "stderr") this.#keepStderr(String(chunk));
      else if (size <= MAX_FRAME_BYTES) chunks.push(chunk);
    };
    const child = system.processes.start({ command, cwd, env, owner: spec.agent, onOutput });
    this.#sideProcesses.push(child);
    await this.unlessEnded(child.exited.catch((error) => Promise.reject(this.#startFailure(error))));
    return String(Buffer.concat(chunks));
  }

  send(frame: object): void {
    if (this.failure === undefined) this.#child?.input?.write(`${JSON.stringify(frame)}\n`);
  }

  /** Sends a frame with a fresh id, and waits until `takeReply` receives the answer. */
  ask(frameWith: (id: string) => object): Promise<JsonObject> {
    const id = `t${++this.#lastId}`;
    this.send(frameWith(id));
    return this.unlessEnded(new Promise((resolve) => this.#replies.set(id, resolve)));
  }

  takeReply(id: unknown, frame: JsonObject): void {
    this.#replies.get(id)?.(frame);
    this.#replies.delete(id);
  }

  /** Waits for `work`, but rejects as soon as the process ends. */
  unlessEnded<T>(work: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.failure) reject(this.failure);
      else this.#waiting.add(reject);
      work.then(resolve, reject).finally(() => this.#waiting.delete(reject));
    });
  }

  /** Runs work that must not hold up later frames, such as waiting for a person. If it throws, the process fails. */
  runDetached(work: () => Promise<unknown>): void {
    work().catch((error) => this.fail(error));
  }

  /** Runs `work` after the frames received so far. Use it for messages that come another way, such as from a hook. */
  inOrder(work: () => Promise<void>): Promise<void> {
    this.#handled = this.#handled.then(work).catch((error) => this.fail(error));
    return this.unlessEnded(this.#handled);
  }

  /** Registers a clean-up for something that must not outlive the process. */
  atClose(cleanUp: () => Promise<void>): void {
    if (this.#closed) void cleanUp();
    else this.#cleanUps.push(cleanUp);
  }

  /** Builds an error that includes the agent's latest stderr, and any stdout lines that were not frames. */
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

  /** Ends the process and all that it started. Closing its input first gives it a moment to save its conversation. */
  close(): Promise<void> {
    this.#closed ??= Promise.resolve().then(async () => {
      const child = this.#child;
      child?.input?.end();
      if (child) await within(this.#launch.system.clock, EXIT_LIMIT_MS, child.exited).catch(() => {});
      await Promise.all([child, ...this.#sideProcesses].map((started) => started?.end()));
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
      else this.#keepStderr(`${line}\n`);
    }
    if (!this.#lines.isOverLimit || this.failure) return;
    const limit = `${MAX_FRAME_BYTES / 2 ** 20} MiB, the limit`;
    throw this.fault(`sent a frame of over ${limit}. Ask it for less output at once.`);
  }

  async #takeStderr(chunk: Buffer): Promise<void> {
    const text = this.#decoder.write(chunk);
    const lines = this.onStderrLine ? (this.#stderr.slice(this.#stderr.lastIndexOf("\n") + 1) + text).split("\n") : [];
    this.#keepStderr(text);
    for (const line of lines.slice(0, -1)) await this.onStderrLine?.(line.slice(0, MAX_STDERR_CHARACTERS));
  }

  #keepStderr(text: string): void {
    const all = this.#stderr + text;
    // Cut at the start of a line or a word, since half of an API key would not be recognized and hidden.
    this.#stderr =
      all.length > MAX_STDERR_CHARACTERS ? all.slice(-MAX_STDERR_CHARACTERS).replace(/^.*\n(?=.)|^\S{0,200}/, "") : all;
  }

  #exitFailure({ code, signal }: Exit): Failure {
    const { message } = this.fault(signal ? `was killed by ${signal}.` : `exited with code ${code}.`);
    return new AgentDied("agent_failed", message);
  }

  #startFailure(error: unknown): Failure {
    const { spec } = this.#launch;
    const [program] = spec.command;
    if (codeOf(error) !== "ENOENT")
      return this.fault(`cannot be started (${messageOf(error)}). ${adviceFor(spec).install}`);
    const message = `${spec.agent} cannot be started: the program "${program}" was not found. ${adviceFor(spec).install}`;
    return new Failure("agent_missing", message, { command: program });
  }
}
