// Speaks JSON-RPC over an agent's process, for Codex and ACP agents.

import * as z from "zod";
import type { Environment } from "../../base/environment.ts";
import type { Failure } from "../../base/failure.ts";
import { isRecord, type JsonObject } from "../../base/json.ts";
import type { AgentProcess } from "./process.ts";
import { maybe } from "./tolerant.ts";

export const CLIENT_INFO = { name: "tiller", version: "1" };
const METHOD_NOT_FOUND = -32601;

const errorSchema = z.object({ code: maybe(z.number()), message: maybe(z.string()), data: z.unknown().optional() });

export interface Incoming {
  method: string;
  params: JsonObject;
  /** A request has an id, and a notification has none. */
  id?: string | number;
}

export class Rpc {
  readonly #process: AgentProcess;
  readonly #classifyError: (words: string, code?: number) => Failure;

  /** `classifyError` turns an error response from the agent into a `Failure`. */
  constructor(process: AgentProcess, classifyError: (words: string, code?: number) => Failure) {
    this.#process = process;
    this.#classifyError = classifyError;
  }

  start(args: string[], onIncoming: (incoming: Incoming) => unknown, moreEnv?: Environment): void {
    const onFrame = (frame: JsonObject) => {
      const { method, params, id } = frame;
      if (typeof method !== "string") return this.#process.takeReply(id, frame);
      const isRequest = typeof id === "string" || typeof id === "number";
      return onIncoming({ method, params: isRecord(params) ? params : {}, id: isRequest ? id : undefined });
    };
    this.#process.start(args, onFrame, moreEnv);
  }

  async request<T>(method: string, params: object, schema: z.ZodType<T>): Promise<T> {
    const { result, error } = await this.#process.ask((id) => ({ jsonrpc: "2.0", id, method, params }));
    if (error) {
      const { code, message = "", data } = errorSchema.safeParse(error).data ?? {};
      const details = isRecord(data) ? (data.details ?? data.message) : data;
      const words = typeof details === "string" && !message.includes(details) ? `${message}: ${details}` : message;
      throw this.#classifyError(words.replace(/^Internal error: /, "") || JSON.stringify(error), code);
    }
    const parsed = schema.safeParse(result ?? {});
    if (!parsed.success)
      throw this.#process.fault(`gave an answer to ${method} that cannot be understood. Update it, or Tiller.`);
    return parsed.data;
  }

  notify(method: string, params: object): void {
    this.#process.send({ jsonrpc: "2.0", method, params });
  }

  /** Answers a request once `work` is done, without holding up the frames behind it. */
  answer({ id }: Incoming, work: () => Promise<object>): void {
    this.#process.runDetached(async () => this.#process.send({ jsonrpc: "2.0", id, result: await work() }));
  }

  /** Rejects an unknown request, whose sender would otherwise wait for ever. A notification needs no answer. */
  refuse({ id, method }: Incoming): void {
    const error = { code: METHOD_NOT_FOUND, message: `Tiller does not handle ${method}.` };
    if (id !== undefined) this.#process.send({ jsonrpc: "2.0", id, error });
  }
}
