// Runs one response's calls, and gives each exactly one receipt.

import type { Panel } from "./panel.ts";
import type { SpokenReply } from "./playback.ts";
import type { SpeechConnection } from "./speech/connection.ts";
import type { Recap } from "./speech/recap.ts";
import { NOT_THE_PERSON, type SpeechCall } from "./speech/speech.ts";
import { runTool, type VoiceToolContext } from "./tools.ts";

export const MAX_ROUNDS = 4;

/** Returns the reply that is owed to the receipts, if one is. */
export async function answerCalls(
  calls: SpeechCall[],
  reply: SpokenReply | undefined,
  { desk, line, talk, panel }: { desk: VoiceToolContext; line: SpeechConnection; talk: Recap; panel: Panel },
): Promise<SpokenReply | undefined> {
  const { speech } = line;
  let [isWorthAWord, hasQuoted] = [false, false];
  for (const call of calls) {
    const receipt: Record<string, unknown> | undefined = reply
      ? await runTool(call, desk, reply.mayAct, reply.utterance.deeds)
      : NOT_THE_PERSON;
    const text = receipt ? JSON.stringify(receipt) : "";
    if (line.speech === speech) speech?.answerCall(call.id, text);
    else if (text) line.speech?.addContext(`[BACKEND] The receipt of your call of ${call.name}: ${text}`);
    talk.add(`The receipt of ${call.name}`, text);
    if (receipt?.status === "error" || receipt?.status === "rejected") panel.problem(String(receipt.note));
    isWorthAWord ||= receipt !== undefined;
    hasQuoted ||= receipt?.result !== undefined || receipt?.pending_permission !== undefined;
  }
  if (reply === undefined) return undefined;
  // What follows an agent's words is no longer the person's doing, and a new connection could do the work twice.
  reply.mayAct &&= !hasQuoted && line.speech === speech;
  return isWorthAWord && reply.round < MAX_ROUNDS ? { ...reply, round: reply.round + 1 } : undefined;
}
