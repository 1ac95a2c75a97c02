// To make the faulty agent misbehave, the model replies `MISBEHAVE <fault>`. The agent hides that reply from Tiller.
import { AGENT_FAULTS, type AgentFault } from "../scenario/kinds.ts";

export const AGENT_MODEL = "faulty";
/** A client must ignore each of these lines. They are invalid JSON, not frames, or unexpected frames. */
export const JUNK = [
  "Loaded cached credentials.",
  '{"jsonrpc":"2.0","method":"session/update","params":{"upd',
  "[1,2,3]",
  "",
  '{"jsonrpc":"2.0","id":"nobody","result":{"stopReason":"end_turn"}}',
  '{"jsonrpc":"2.0","id":"odd","method":"terminal/explode","params":7}',
  '{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"other","update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"wrong session"}}}}',
];

export function faultCommand(fault: AgentFault): string {
  return `MISBEHAVE ${fault}`;
}

export function parseFaultCommand(text: string): AgentFault | undefined {
  return AGENT_FAULTS.find((fault) => text === faultCommand(fault));
}
