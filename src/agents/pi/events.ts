// pi's events, as reports.
import * as z from "zod";
import type { JsonObject } from "../../base/json.ts";
import type { Ending } from "../../thread/events.ts";
import { endingFor, explain, failed } from "../outside/errors.ts";
import { type AgentLink, COMPLETED } from "../outside/protocol.ts";
import { block, contentOf, count, jsonObject, listOf, maybe, text } from "../outside/tolerant.ts";
import { callSchema, piCall } from "./tools.ts";

const part = z.looseObject({ type: text, text, thinking: text, id: text, name: text });
/** It says zero for a model whose price it does not know. */
const cost = maybe(z.object({ total: count })).transform((stated) => stated?.total || undefined);
const messageSchema = z.object({
  role: text,
  content: z.union([z.string().transform((words) => [part.parse({ type: "text", text: words })]), listOf(part)]),
  stopReason: text,
  errorMessage: text,
  usage: maybe(z.object({ input: count, output: count, cacheRead: count, cacheWrite: count, cost })),
});
const streamSchema = z.object({
  type: text,
  delta: text,
  contentIndex: count,
  id: text,
  toolName: text,
  toolCall: maybe(part),
  partial: maybe(z.object({ content: z.array(maybe(part)) })),
});
const result = z.object({
  content: listOf(block),
  structuredContent: maybe(z.object({ exit_code: maybe(z.number()) })),
});
const executionSchema = z.object({
  toolCallId: z.string().min(1),
  toolName: text,
  args: jsonObject.catch({}),
  partialResult: maybe(result),
  result: maybe(result),
  isError: maybe(z.boolean()),
});
const retrySchema = z.object({ attempt: count, delayMs: count, errorMessage: text });

export class PiEvents {
  /** How the turn would end if pi settled now. Its last event says nothing of errors. */
  ending: Ending = COMPLETED;
  contextWindow: number | undefined;
  readonly #link: AgentLink;
  readonly #onEcho: (text: string) => Promise<void>;
  /** The calls that are streaming, by their place in the message. */
  readonly #streaming = new Map<number, { id: string; name: string }>();

  /** `onEcho` is told of each message of the person's as pi puts it before the model. */
  constructor(link: AgentLink, onEcho: (text: string) => Promise<void>) {
    this.#link = link;
    this.#onEcho = onEcho;
  }

  async take(frame: JsonObject): Promise<void> {
    const { recorder, spec } = this.#link;
    switch (frame.type) {
      case "message_update":
        return this.#stream(streamSchema.safeParse(frame.assistantMessageEvent).data);
      case "message_end":
        return this.#message(messageSchema.safeParse(frame.message).data);
      case "tool_execution_start":
      case "tool_execution_update":
      case "tool_execution_end":
        return this.#execution(frame.type, executionSchema.safeParse(frame).data);
      case "auto_retry_start": {
        const { attempt, delayMs, errorMessage } = retrySchema.parse(frame);
        return recorder.retry(attempt, delayMs, explain(spec, errorMessage));
      }
      case "compaction_start":
        return recorder.notice(`${spec.agent} is compacting its conversation.`);
      case "extension_error":
        if (frame.event === "command") this.ending = failed(explain(spec, text.parse(frame.error)));
        return recorder.notice(`An extension of ${spec.agent} failed: ${text.parse(frame.error)}`, true);
    }
  }

  #stream(event: z.infer<typeof streamSchema> | undefined): void {
    const { recorder } = this.#link;
    if (event?.type === "text_delta") recorder.stream("text", event.delta);
    if (event?.type === "thinking_delta") recorder.stream("reasoning", event.delta);
    if (event?.type !== "toolcall_start" && event?.type !== "toolcall_delta") return;
    const { contentIndex: index, id, toolName: name } = event;
    const call =
      (id ? { id, name } : undefined) ?? event.toolCall ?? event.partial?.content[index] ?? this.#streaming.get(index);
    if (!call?.id) return;
    this.#streaming.set(index, call);
    recorder.streamArguments(call.name, call.id, event.delta);
  }

  async #message(message: z.infer<typeof messageSchema> | undefined): Promise<void> {
    const { recorder, spec } = this.#link;
    if (message?.role === "user") return this.#onEcho(message.content.map((item) => item.text).join(""));
    if (message?.role !== "assistant") return;
    const { content, stopReason, errorMessage, usage } = message;
    this.#streaming.clear();
    if (stopReason === "error" || stopReason === "aborted") {
      this.ending = stopReason === "error" ? failed(explain(spec, errorMessage)) : endingFor(spec, "cancelled");
      return;
    }
    const finish = stopReason === "length" ? "length" : "stop";
    this.ending = endingFor(spec, finish);
    for (const item of content) {
      const call = item.type === "toolCall" ? callSchema.safeParse(item).data : undefined;
      if (call) await recorder.calls.request(call.id, piCall(call.name, call.arguments));
      if (item.type === "text") await recorder.say("text", item.text);
      if (item.type === "thinking") await recorder.say("reasoning", item.thinking);
    }
    const tokens = usage && { ...usage, input: usage.input + usage.cacheRead + usage.cacheWrite };
    const context =
      tokens && this.contextWindow ? { used: tokens.input + tokens.output, size: this.contextWindow } : undefined;
    await recorder.endStep({ finish, usage: tokens, context });
  }

  async #execution(type: string, event: z.infer<typeof executionSchema> | undefined): Promise<void> {
    if (event === undefined) return;
    const { calls, turn } = this.#link.recorder;
    const { toolCallId: id, partialResult, result: outcome } = event;
    if (type === "tool_execution_start") {
      await calls.request(id, piCall(event.toolName, event.args));
      if (turn?.mode() === "full") await calls.start(id);
    } else if (type === "tool_execution_update") calls.progress(id, contentOf(partialResult?.content ?? []).text);
    else {
      const { text: output, images } = contentOf(outcome?.content ?? []);
      const stated = /exited with code (\d+)\s*$/.exec(event.isError ? output : "")?.[1];
      const exitCode = outcome?.structuredContent?.exit_code ?? (stated ? Number(stated) : undefined);
      await calls.settle(id, { status: event.isError ? "error" : "ok", output, images, exitCode });
    }
  }
}
