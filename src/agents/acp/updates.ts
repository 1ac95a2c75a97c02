// Turns what an ACP agent sends during one prompt into reports.

import * as z from "zod";
import type { Failure } from "../../base/failure.ts";
import type { JsonObject } from "../../base/json.ts";
import type { StepSummary, Usage } from "../../thread/events.ts";
import { askQuestions, questionsSchema } from "../outside/questions.ts";
import type { Recorder } from "../outside/recorder.ts";
import { block, contentOf, count, listOf, maybe, planEntries, text } from "../outside/tolerant.ts";
import { AcpCalls, callSchema } from "./calls.ts";
import type { Preset } from "./presets.ts";

export const usageSchema = z
  .object({
    inputTokens: count,
    outputTokens: count,
    totalTokens: count,
    cachedReadTokens: count,
    cachedWriteTokens: count,
  })
  .transform((given): Usage => {
    const { inputTokens, outputTokens: output, cachedReadTokens: cacheRead, cachedWriteTokens: cacheWrite } = given;
    // Only some agents include cached tokens in `inputTokens`. If the sum fits in the total, they are not included.
    const isApart = inputTokens + cacheRead + cacheWrite + output <= given.totalTokens;
    return { input: inputTokens + (isApart ? cacheRead + cacheWrite : 0), output, cacheRead, cacheWrite };
  });

const chunkSchema = z.object({
  messageId: maybe(z.string()),
  content: block,
  _meta: maybe(z.object({ usage: maybe(usageSchema) })),
});
const contextSchema = z.object({ used: z.number(), size: z.number().positive() });
/** Parses the running total of cost in a `usage_update`. */
export const totalSchema = z.object({ amount: z.number().nonnegative(), currency: z.literal("USD") });
const permissionSchema = z.object({
  toolCall: callSchema,
  options: listOf(z.object({ optionId: z.string(), kind: text })),
});

export const CANCELLED = { outcome: { outcome: "cancelled" } };

export class AcpUpdates {
  readonly #recorder: Recorder;
  readonly #calls: AcpCalls;
  readonly #guardedFiles: RegExp | undefined;
  #currentItem = "";
  #context: StepSummary["context"];
  #hasCounted = false;
  #failures = 0;

  constructor(recorder: Recorder, { guardedFiles }: Preset) {
    this.#guardedFiles = guardedFiles;
    this.#recorder = recorder;
    this.#calls = new AcpCalls(recorder);
  }

  async take(update: JsonObject): Promise<void> {
    const recorder = this.#recorder;
    if (update.sessionUpdate === "tool_call") this.#failures = 0;
    switch (update.sessionUpdate) {
      case "agent_message_chunk":
        return this.#chunk("text", update);
      case "agent_thought_chunk":
        return this.#chunk("reasoning", update);
      case "tool_call":
      case "tool_call_update": {
        const call = callSchema.safeParse(update).data;
        return call && this.#calls.take(call, update.sessionUpdate === "tool_call");
      }
      case "plan":
        await recorder.flushStreamed();
        return recorder.plan(planEntries.parse(update.entries));
      case "usage_update": {
        this.#context = contextSchema.safeParse(update).data;
        const total = totalSchema.safeParse(update.cost).data;
        return total && recorder.meter.reach(total.amount);
      }
      case "notice":
        return recorder.notice([text.parse(update.title), text.parse(update.description)].filter(Boolean).join(": "));
    }
  }

  /** Notes a model error from the agent's log. Only a later error proves a retry, so the first records nothing. */
  async modelFailed(failure: Failure): Promise<void> {
    if (++this.#failures > 1) await this.#recorder.retry(this.#failures - 1, 0, failure);
  }

  /** Ends the prompt's last step. `usage` covers the whole prompt, so it is ignored if steps reported their own. */
  async end(usage: Usage | undefined, finish: StepSummary["finish"]): Promise<void> {
    await this.#recorder.endStep({ usage: this.#hasCounted ? undefined : usage, context: this.#context, finish });
  }

  /**
   * Records the call in a permission request, and returns a function that produces the answer. `tell` sends the
   * person's reason for a denial to the agent.
   */
  async permission(params: JsonObject, tell: (words: string) => void): Promise<() => Promise<object>> {
    const { toolCall, options = [] } = permissionSchema.safeParse(params).data ?? {};
    if (toolCall === undefined) return async () => CANCELLED;
    // Tiller never picks an "always" option, since the agent would then stop asking, even after a change of mode.
    const choose = (kind: string) => {
      const optionId = options.find((option) => option.kind === kind)?.optionId;
      return optionId === undefined ? CANCELLED : { outcome: { outcome: "selected", optionId } };
    };
    const { reads, ...shown } = await this.#calls.recordRequest(toolCall);
    const request = { ...shown, insists: reads.some((path) => this.#guardedFiles?.test(path)) };
    const questions =
      toolCall._meta?.toolName === "ask_user_question" ? questionsSchema.parse(toolCall.rawInput?.questions) : [];
    return async () => {
      // Qwen Code sends its questions for the person as a permission request.
      if (questions.length > 0) {
        const answers = await askQuestions(this.#recorder, questions);
        return answers ? { ...choose("allow_once"), answers: { ...answers } } : choose("reject_once");
      }
      const permission = await this.#recorder.calls.permit(toolCall.toolCallId, request);
      if (permission.isAllowed) return choose("allow_once");
      this.#calls.close(toolCall.toolCallId);
      if (permission.note) tell(permission.words);
      return choose("reject_once");
    };
  }

  async #chunk(kind: "text" | "reasoning", update: JsonObject): Promise<void> {
    const recorder = this.#recorder;
    const chunk = chunkSchema.safeParse(update).data;
    if (chunk === undefined) return;
    const { text: words, images } = contentOf([chunk.content]);
    // ACP does not mark the end of a text or of reasoning, so each is committed when the next one starts.
    const item = `${kind} ${chunk.messageId}`;
    if (words !== "" && item !== this.#currentItem) {
      this.#currentItem = item;
      await recorder.flushStreamed();
    }
    recorder.stream(kind, words);
    if (images.length > 0) await recorder.recordText("text", undefined, images);
    if (chunk._meta?.usage === undefined) return;
    this.#hasCounted = true;
    await recorder.endStep({ usage: chunk._meta.usage, context: this.#context });
  }
}
