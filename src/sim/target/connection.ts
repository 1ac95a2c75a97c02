// Speaks JSON-RPC with the target. The SDK's connection is not used, because it hides what the properties look for:
// invalid lines, duplicate answers and the order of frames.

import type { Environment } from "../../base/environment.ts";
import { isRecord, type Json, type JsonObject, parseObject } from "../../base/json.ts";
import { oneLine } from "../../frontends/cli/display/output.ts";
import { TargetProcess } from "./agent-process.ts";
import { findSchemaError, type SchemaName } from "./schema.ts";
import type { EditorScreen } from "./screen.ts";
import type { TargetTrace } from "./trace.ts";

const METHOD_NOT_FOUND = { code: -32601, message: "Method not found" };
const QUOTED_CHARACTERS = 120;

export type RpcOutcome = { result: JsonObject; error?: undefined } | { result?: undefined; error: string };
type OnAnswer = (answer: RpcOutcome) => void;

export class TargetConnection {
  readonly process: TargetProcess;
  readonly #trace: TargetTrace;
  readonly #screen: EditorScreen;
  /** A request stays here after its answer, so that a second answer can be detected. */
  readonly #asked = new Map<Json | undefined, { shape: SchemaName | undefined; onAnswer: OnAnswer }>();

  constructor(command: string, env: Environment, trace: TargetTrace, screen: EditorScreen) {
    this.#trace = trace;
    this.#screen = screen;
    this.process = new TargetProcess(command, env, (line) => this.#receive(line));
  }

  /** Sends a request, and resolves with its first answer. `onEach` gets every answer, including duplicates. */
  request(method: string, params: object, shape?: SchemaName, onEach?: OnAnswer): Promise<RpcOutcome> {
    const id = this.#asked.size + 1;
    return new Promise((resolve) => {
      const onAnswer = (answer: RpcOutcome) => {
        onEach?.(answer);
        resolve(answer);
      };
      this.#asked.set(id, { shape, onAnswer });
      this.#send({ id, method, params });
    });
  }

  notify(method: string, params: object): void {
    this.#send({ method, params });
  }

  #send(frame: object): void {
    this.process.send(JSON.stringify({ jsonrpc: "2.0", ...frame }));
  }

  #receive(line: string): void {
    const frame = parseObject(line);
    if (frame?.jsonrpc !== "2.0") this.#recordInvalidFrame("A line on stdout is not JSON-RPC", line);
    if (frame === undefined) return;
    const { id, method, params, result, error } = frame;
    const check = (shape: SchemaName | undefined, value: Json | undefined): JsonObject => {
      const invalid = shape && findSchemaError(shape, value);
      if (invalid) this.#recordInvalidFrame(invalid, line);
      return isRecord(value) ? value : {};
    };
    if (method === "session/update") {
      const { update } = check("SessionNotification", params);
      if (isRecord(update)) this.#screen.onUpdate(update);
    } else if (method === "session/request_permission") {
      this.#send({ id, result: this.#screen.onPermission(check("RequestPermissionRequest", params)) });
    } else if (method !== undefined) {
      if (id !== undefined) this.#send({ id, error: METHOD_NOT_FOUND });
    } else {
      const asked = this.#asked.get(id);
      if (asked === undefined) this.#recordInvalidFrame("An answer is to no request", line);
      else if (error === undefined) asked.onAnswer({ result: check(asked.shape, result) });
      else asked.onAnswer({ error: String(check("Error", error).message) });
    }
  }

  #recordInvalidFrame(complaint: string, line: string): void {
    const { badFrames } = this.#trace;
    if (badFrames.invalid !== undefined) return;
    badFrames.invalid = `${complaint}, in: ${oneLine(line, QUOTED_CHARACTERS)}`;
    this.#trace.log("agent", `sends ${line}`);
  }
}
