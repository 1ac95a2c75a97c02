// What Codex asks of its client.

import * as z from "zod";
import type { JsonObject } from "../../base/json.ts";
import type { AgentLink } from "../outside/protocol.ts";
import { askQuestions, fillForm, questionsSchema } from "../outside/questions.ts";
import { anything, jsonObject, maybe, text } from "../outside/tolerant.ts";
import type { CodexGate } from "./gate.ts";
import { withoutShell } from "./items.ts";

const paramsSchema = z.object({
  itemId: text,
  reason: maybe(z.string()),
  command: maybe(z.string()),
  cwd: maybe(z.string()),
  approvalId: maybe(z.string()),
  questions: questionsSchema,
  permissions: jsonObject.catch({}),
  serverName: text,
  message: text,
  requestedSchema: anything.optional(),
  _meta: maybe(z.object({ codex_approval_kind: text, tool_params: maybe(jsonObject) })),
});

export interface CodexRequestContext {
  link: AgentLink;
  gate: CodexGate | undefined;
  withdrawn: AbortSignal;
  /** What an open item would change. */
  patchOf(item: string): string | undefined;
  /** A decline carries no words, so the person's reason goes its own way. */
  tell(words: string): Promise<unknown>;
}

/** Nothing for a request that Tiller does not know. */
export function answerer(
  method: string,
  given: JsonObject,
  asking: CodexRequestContext,
): (() => Promise<object>) | undefined {
  const { link, withdrawn } = asking;
  const { recorder } = link;
  const params = paramsSchema.parse(given);
  const { itemId, reason: why } = params;
  const permit = (title: string, reason: string, input?: JsonObject) =>
    recorder.calls.permitUnnamed({ kind: "approval", title, why: reason, input }, withdrawn);
  switch (method) {
    case "item/commandExecution/requestApproval":
    case "item/fileChange/requestApproval":
      return async () => {
        const command = params.command && withoutShell(params.command);
        // A request with an id of its own is about something that the command goes on to do.
        if (command && !params.approvalId && asking.gate?.hasAllowed(itemId, params.cwd)) return { decision: "accept" };
        // A command that another one starts is asked about without an item of its own.
        if (command)
          await recorder.calls.request(itemId, { tool: "shell", kind: "execute", title: command, input: { command } });
        const permission = await recorder.calls.permit(itemId, {
          why,
          command,
          diff: asking.patchOf(itemId),
          withdrawn,
        });
        if (!permission.isAllowed && permission.note) await asking.tell(permission.words);
        return { decision: permission.isAllowed ? "accept" : "decline" };
      };
    case "item/permissions/requestApproval":
      return async () => {
        const isGranted = await permit("Wider permissions", why ?? "the agent asks", params.permissions);
        return { permissions: isGranted ? params.permissions : {}, scope: "turn" };
      };
    case "item/tool/requestUserInput":
      return async () => {
        const answers = (await askQuestions(recorder, params.questions, withdrawn)) ?? [];
        return {
          answers: Object.fromEntries(
            answers.map((answer, index) => [params.questions[index]?.id, { answers: [answer] }]),
          ),
        };
      };
    case "mcpServer/elicitation/request":
      return async () => {
        const { message, serverName, requestedSchema, _meta: meta } = params;
        if (!meta?.codex_approval_kind)
          return fillForm(recorder, `${serverName}: ${message}`, requestedSchema, withdrawn);
        // The gate has been asked about the call already.
        const hasPassed = asking.gate !== undefined && meta.codex_approval_kind === "mcp_tool_call";
        const isAllowed = hasPassed || (await permit(message, "it is a tool of an MCP server", meta.tool_params));
        return isAllowed ? { action: "accept", content: {} } : { action: "decline" };
      };
    default:
      return undefined;
  }
}
