// Records what an editor would show of the agent's updates, and answers the agent's permission requests.
import type { RequestPermissionResponse } from "@agentclientprotocol/sdk";
import { isRecord, type JsonObject } from "../../base/json.ts";
import { EFFECT_TAG } from "../scenario/project.ts";
import type { TargetTrace, TargetTurn } from "./trace.ts";

const MAX_SHOWN_CHARACTERS = 1024 * 1024;
const MAX_CALLS_IN_TURN = 1000;
const RANKS: Record<string, number> = { pending: 0, in_progress: 1, completed: 2, failed: 2 };
/** These updates are allowed only during a turn. Others, such as titles, commands and usage, may come at any time. */
const TURN_UPDATES = new Set(["agent_message_chunk", "agent_thought_chunk", "tool_call", "tool_call_update"]);

export class EditorScreen {
  decision: "approve" | "deny" | "cancel" = "approve";
  readonly #trace: TargetTrace;

  constructor(trace: TargetTrace) {
    this.#trace = trace;
  }

  onUpdate(update: JsonObject): void {
    const trace = this.#trace;
    const turn = trace.turns.at(-1);
    const kind = String(update.sessionUpdate);
    if (turn === undefined || !TURN_UPDATES.has(kind)) return;
    const isLate = turn.prompts.every(({ answers }) => answers.length > 0);
    if (isLate && trace.badFrames.late === undefined) {
      trace.badFrames.late = `An update (${kind}) came after the answer to "${turn.prompts[0].text}".`;
      trace.log("agent", `sends a late ${kind}`);
    }
    if (kind.startsWith("tool_call")) this.#showCall(turn, update);
    else this.#showChunk(turn, kind, isRecord(update.content) ? String(update.content.text ?? "") : "");
  }

  onPermission({ toolCall, options }: JsonObject): RequestPermissionResponse {
    const { decision } = this;
    const trace = this.#trace;
    const turn = trace.turns.at(-1);
    const call = turn && isRecord(toolCall) ? callIn(turn, toolCall) : undefined;
    const offered = Array.isArray(options) ? options.filter((option) => isRecord(option)) : [];
    const verb = decision === "approve" ? "allow" : "reject";
    // An "always" option is never chosen, because the agent might save it in its real settings.
    const option = offered.find(({ kind }) => kind === `${verb}_once`);
    const chosen = decision === "cancel" ? undefined : option?.optionId;
    if (call) call.isDenied = decision !== "approve" || chosen === undefined;
    if (decision !== "cancel" && chosen !== undefined) trace.count("interactions", decision);
    trace.log("editor", `is asked for permission, and answers ${chosen === undefined ? "cancelled" : `${verb}_once`}`);
    if (chosen === undefined) return { outcome: { outcome: "cancelled" } };
    return { outcome: { outcome: "selected", optionId: String(chosen) } };
  }

  #showChunk(turn: TargetTurn, kind: string, text: string): void {
    const isMessage = kind === "agent_message_chunk";
    if (isMessage && turn.shown.length < MAX_SHOWN_CHARACTERS) turn.shown += text;
    this.#trace.logChunk(isMessage ? "says: " : "thinks: ", text);
  }

  #showCall(turn: TargetTurn, update: JsonObject): void {
    const isNew = !turn.calls.has(String(update.toolCallId));
    const call = callIn(turn, update);
    const status = String(update.status ?? call.status);
    if (!isNew && status === call.status) return;
    this.#trace.log("agent", `shows call ${update.toolCallId} as ${status}${update.title ? `: ${update.title}` : ""}`);
    if (!isNew && (RANKS[status] ?? Infinity) <= (RANKS[call.status] ?? 0)) {
      this.#trace.badFrames.backward ??= `Call ${update.toolCallId} went from ${call.status} to ${status} in "${turn.prompts[0].text}".`;
    }
    call.status = status;
  }
}

function callIn({ calls }: TargetTurn, { toolCallId, title, rawInput }: JsonObject) {
  const call = calls.get(String(toolCallId)) ?? { status: "pending", tags: new Set<string>() };
  if (calls.size < MAX_CALLS_IN_TURN) calls.set(String(toolCallId), call);
  // Only the latest tags are kept. While arguments stream, a tag may be truncated and so look like another tag.
  const tags = JSON.stringify([title, rawInput]).match(EFFECT_TAG);
  if (tags) call.tags = new Set(tags);
  return call;
}
