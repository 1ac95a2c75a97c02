// Runs the tool calls of one response. Each gets exactly one receipt, which is the tool's result.

import type { Panel } from "./panel.ts";
import type { SpokenReply } from "./playback.ts";
import type { SpeechConnection } from "./speech/connection.ts";
import type { Recap } from "./speech/recap.ts";
import { NOT_FROM_SPEECH, type SpeechCall } from "./speech/speech.ts";
import { runTool, type VoiceToolContext, type VoiceToolResult } from "./tools.ts";

export const MAX_FOLLOW_UPS = 4;

/**
 * Runs the calls and sends their receipts. Returns the reply in which the model is to report them, if one is needed.
 */
export async function answerCalls(
  calls: SpeechCall[],
  reply: SpokenReply | undefined,
  context: VoiceToolContext,
  { connection, recap, panel }: { connection: SpeechConnection; recap: Recap; panel: Panel },
): Promise<SpokenReply | undefined> {
  const { speech } = connection;
  let [needsReply, hasAgentText] = [false, false];
  for (const call of calls) {
    const receipt: VoiceToolResult | undefined = reply ? await runTool(call, reply, context) : NOT_FROM_SPEECH;
    const text = receipt ? JSON.stringify(receipt) : "";
    if (connection.speech === speech) speech?.answerCall(call.id, text);
    else if (text) connection.speech?.addContext(`[BACKEND] The receipt of your call of ${call.name}: ${text}`);
    recap.add(`The receipt of ${call.name}`, text);
    if (receipt?.status === "error" || receipt?.status === "rejected") panel.problem(String(receipt.note));
    needsReply ||= receipt !== undefined;
    hasAgentText ||= receipt?.result !== undefined || receipt?.pending_permission !== undefined;
  }
  if (reply === undefined) return undefined;
  // Once the model has read an agent's text, its next calls may come from that text and not from the person. After a
  // reconnection, they could repeat the work. In both cases only read-only tools remain.
  reply.mayAct &&= !hasAgentText && connection.speech === speech;
  return needsReply && reply.followUps < MAX_FOLLOW_UPS ? { ...reply, followUps: reply.followUps + 1 } : undefined;
}
