// Answers Claude Code's control requests. A hook sends every call to Tiller, whatever Claude Code's own settings allow.
import * as z from "zod";
import type { JsonObject } from "../../base/json.ts";
import { denial } from "../../tools/permissions/gate.ts";
import { askQuestions, fillForm, questionsSchema } from "../outside/questions.ts";
import type { Recorder } from "../outside/recorder.ts";
import { anything, count, jsonObject, maybe, text } from "../outside/tolerant.ts";
import { claudeCall } from "./tools.ts";

const CHANGE_HOOK = "settings";
export const HOOKS = {
  PreToolUse: [{ hookCallbackIds: ["gate"], onFailure: "block" }],
  // Claude Code would reload a project's settings when they change, as in a checkout. This hook blocks that, so the
  // change waits for the next turn's check of trust.
  ConfigChange: [{ hookCallbackIds: [CHANGE_HOOK], onFailure: "block" }],
};

const hookSchema = z.object({
  tool_use_id: text,
  tool_name: text,
  tool_input: jsonObject.catch({}),
  context_window: maybe(z.object({ context_window_size: count })),
});
const requestSchema = z.object({
  subtype: text,
  callback_id: text,
  tool_use_id: text,
  tool_name: text,
  input: jsonObject.catch({}),
  decision_reason_type: text,
  mcp_server_name: text,
  message: text,
  requested_schema: anything.optional(),
});

export function contextWindowIn(request: JsonObject): number | undefined {
  return hookSchema.safeParse(request.input).data?.context_window?.context_window_size;
}

/** Records a control request's call. Returns a function that answers, or undefined for an unknown kind of request. */
export async function prepareAnswer(
  recorder: Recorder,
  given: JsonObject,
  withdrawn: AbortSignal,
): Promise<(() => Promise<object>) | undefined> {
  const request = requestSchema.parse(given);
  const { calls } = recorder;
  switch (request.subtype) {
    case "hook_callback": {
      const isProjects = !["user_settings", "policy_settings"].includes(text.parse(request.input.source));
      if (request.callback_id === CHANGE_HOOK) return async () => (isProjects ? { decision: "block" } : {});
      const { tool_use_id: id, tool_name: tool, tool_input: input } = hookSchema.parse(request.input);
      await calls.request(id, claudeCall(tool, input));
      return async () => {
        // A hook has a time limit, so it cannot wait for a person. "ask" leads to `can_use_tool`, which has no limit.
        const isAllowed = (await calls.isCovered(id)) && (await calls.permit(id, { withdrawn })).isAllowed;
        return { hookSpecificOutput: { hookEventName: "PreToolUse", permissionDecision: isAllowed ? "allow" : "ask" } };
      };
    }
    case "can_use_tool": {
      const { tool_use_id: id, tool_name: tool, input } = request;
      await calls.request(id, claudeCall(tool, input));
      if (tool === "AskUserQuestion") return () => answerQuestions(recorder, input, withdrawn);
      return async () => {
        const permission = await calls.permit(id, { withdrawn, insists: request.decision_reason_type !== "hook" });
        return permission.isAllowed
          ? { behavior: "allow", updatedInput: input }
          : { behavior: "deny", message: permission.words };
      };
    }
    case "elicitation":
      return () =>
        fillForm(recorder, `${request.mcp_server_name}: ${request.message}`, request.requested_schema, withdrawn);
    default:
      return undefined;
  }
}

async function answerQuestions(recorder: Recorder, input: JsonObject, withdrawn: AbortSignal): Promise<object> {
  const questions = questionsSchema.parse(input.questions);
  const given = await askQuestions(recorder, questions, withdrawn);
  if (given === undefined) return { behavior: "deny", message: denial("The person gave no answer.") };
  const answers = Object.fromEntries(questions.map(({ question }, index) => [question, given[index]]));
  return { behavior: "allow", updatedInput: { ...input, answers } };
}
