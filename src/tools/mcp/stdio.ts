// Replaces the SDK's stdio transport, because neither a stop nor the watchdog could find the process that it starts.

import { StringDecoder } from "node:string_decoder";
import { type JSONRPCMessage, parseJSONRPCMessage, type Transport } from "@modelcontextprotocol/client";
import { codeOf, messageOf } from "../../base/failure.ts";
import { within } from "../../system/clock.ts";
import { frameIn, Lines } from "../../system/processes/frames.ts";
import type { Child } from "../../system/processes/processes.ts";
import type { System } from "../../system/system.ts";
import { KEPT_STDERR_CHARACTERS, MAX_FRAME_BYTES, SHUTDOWN_LIMIT_MS } from "./limits.ts";
import type { StdioServerSpec } from "./spec.ts";

const FRAME_KEYS = ["id", "method", "params", "result", "error"];

export const FRAME_TOO_LARGE = `it sent a frame of over ${MAX_FRAME_BYTES / 2 ** 20} MiB, the limit.`;

export class StdioTransport implements Transport {
  onmessage: Transport["onmessage"];
  onclose: Transport["onclose"];
  /** Holds the end of the server's stderr, and of any lines on its stdout that were not frames. */
  lastOutput = "";
  readonly #launch: StdioServerSpec;
  readonly #system: System;
  readonly #onLost: (why: string) => void;
  readonly #decoder = new StringDecoder();
  #child: Child | undefined;
  #closed: Promise<void> | undefined;
  readonly #lines = new Lines(MAX_FRAME_BYTES);

  constructor(launch: StdioServerSpec, system: System, onLost: (why: string) => void) {
    this.#launch = launch;
    this.#system = system;
    this.#onLost = (why) => this.#closed ?? onLost(why);
  }

  async start(): Promise<void> {
    const { command, cwd, env } = this.#launch;
    if ((await this.#system.files.stat(cwd))?.kind !== "folder") throw new Error(`its folder, ${cwd}, is not there.`);
    if (this.#closed) throw new Error("it was closed.");
    this.#child = this.#system.processes.start({
      command,
      cwd,
      env: { ...env, PWD: cwd },
      owner: "mcp",
      takesInput: true,
      onOutput: (chunk, stream) =>
        stream === "stdout" ? this.#receive(chunk) : this.#keep(this.#decoder.write(chunk)),
    });
    this.#child.exited.then(
      ({ code, signal }) => this.#onLost(signal ? `it was killed by ${signal}.` : `it exited with code ${code}.`),
      (error) => this.#onLost(unstartable(command[0], error)),
    );
  }

  async send(message: JSONRPCMessage): Promise<void> {
    if (this.#closed === undefined) this.#child?.input?.write(`${JSON.stringify(message)}\n`);
  }

  /** Ends the server and every process that it started. Its stdin is closed first, to give it a moment to clean up. */
  close(): Promise<void> {
    this.#closed ??= Promise.resolve().then(async () => {
      this.onclose?.();
      const child = this.#child;
      child?.input?.end();
      if (child) await within(this.#system.clock, SHUTDOWN_LIMIT_MS, child.exited).catch(() => {});
      await child?.end();
    });
    return this.#closed;
  }

  #receive(chunk: Buffer): void {
    for (const line of this.#lines.endedBy(chunk)) {
      if (this.#closed) return;
      const message = messageIn(line);
      if (message) this.onmessage?.(message);
      else this.#keep(`${line}\n`);
    }
    if (this.#lines.isOverLimit && this.#closed === undefined) this.#onLost(FRAME_TOO_LARGE);
  }

  #keep(text: string): void {
    this.lastOutput = (this.lastOutput + text.slice(-KEPT_STDERR_CHARACTERS)).slice(-KEPT_STDERR_CHARACTERS);
  }
}

/** Parses a line, without extra or null fields. The SDK drops a reply with `"error": null`, so its call would hang. */
function messageIn(line: string): JSONRPCMessage | undefined {
  const frame = frameIn(line);
  if (frame?.jsonrpc === undefined) return undefined;
  const fields = Object.entries(frame).filter(([key, value]) => FRAME_KEYS.includes(key) && value !== null);
  try {
    return parseJSONRPCMessage({ jsonrpc: "2.0", ...Object.fromEntries(fields) });
  } catch {
    return undefined;
  }
}

function unstartable(program: string, error: unknown): string {
  if (codeOf(error) !== "ENOENT") return `it cannot be started (${messageOf(error)}).`;
  const [first, second] = program.split(/\s+/);
  // Quote only the first word. `program` may be a whole command line, whose arguments could contain a key.
  return second === undefined
    ? `the program "${program}" was not found.`
    : `the program "${first} …" was not found. Its arguments belong in "args".`;
}
