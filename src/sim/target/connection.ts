// JSON-RPC with the target. Not the SDK's connection, which hides what is looked for: junk, second answers, order.

import type { Environment } from "../../base/environment.ts";
import { isRecord, type Json, type JsonObject, parseObject } from "../../base/json.ts";
import { oneLine } from "../../frontends/cli/display/output.ts";
import { TargetProcess } from "./agent-process.ts";
import { misfitOf, type SchemaName } from "./schema.ts";
import type { TargetStory } from "./trace.ts";

const METHOD_NOT_FOUND = { code: -32601, message: "Method not found" };
const QUOTED_CHARACTERS = 120;

export type RpcOutcome = { result: JsonObject; error?: undefined } | { result?: undefined; error: string };

export interface Listener {
  onUpdate(update: JsonObject): void;
  onPermission(request: JsonObject): object;
}

export class TargetConnection {
  readonly process: TargetProcess;
  readonly #story: TargetStory;
  readonly #listener: Listener;
  /** Kept after the answer, to see a second one. */
  readonly #asked = new Map<Json | undefined, { shape: SchemaName | undefined; onAnswer(answer: RpcOutcome): void }>();

  constructor(command: string, env: Environment, story: TargetStory, listener: Listener) {
    this.#story = story;
    this.#listener = listener;
    this.process = new TargetProcess(command, env, (line) => this.#receive(line));
  }

  /** Settles with the first answer, if one ever comes. `onEach` is told of every one, in the order of the frames. */
  request(
    method: string,
    params: object,
    shape?: SchemaName,
    onEach?: (answer: RpcOutcome) => void,
  ): Promise<RpcOutcome> {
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
    if (frame?.jsonrpc !== "2.0") this.#misfit("A line on stdout is not JSON-RPC", line);
    if (frame === undefined) return;
    const { id, method, params, result, error } = frame;
    const check = (shape: SchemaName | undefined, value: Json | undefined): JsonObject => {
      const misfit = shape && misfitOf(shape, value);
      if (misfit) this.#misfit(misfit, line);
      return isRecord(value) ? value : {};
    };
    if (method === "session/update") {
      const { update } = check("SessionNotification", params);
      if (isRecord(update)) this.#listener.onUpdate(update);
    } else if (method === "session/request_permission") {
      this.#send({ id, result: this.#listener.onPermission(check("RequestPermissionRequest", params)) });
    } else if (method !== undefined) {
      if (id !== undefined) this.#send({ id, error: METHOD_NOT_FOUND });
    } else {
      const asked = this.#asked.get(id);
      if (asked === undefined) this.#misfit("An answer is to no request", line);
      else if (error === undefined) asked.onAnswer({ result: check(asked.shape, result) });
      else asked.onAnswer({ error: String(check("Error", error).message) });
    }
  }

  #misfit(complaint: string, line: string): void {
    const { slips } = this.#story;
    if (slips.misfit !== undefined) return;
    slips.misfit = `${complaint}, in: ${oneLine(line, QUOTED_CHARACTERS)}`;
    this.#story.tell("agent", `sends ${line}`);
  }
}
