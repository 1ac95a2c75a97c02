// How the simulator tells its faulty agent what to do wrong: as a reply of the model's, which the agent keeps to itself.
import { AGENT_FAULTS, type AgentFault } from "../scenario/kinds.ts";

export const AGENT_MODEL = "faulty";
/** Each is harmless: not JSON, not a frame, or a frame that nobody knows or asked for. */
export const JUNK = [
  "Loaded cached credentials.",
  '{"jsonrpc":"2.0","method":"session/update","params":{"upd',
  "[1,2,3]",
  "",
  '{"jsonrpc":"2.0","id":"nobody","result":{"stopReason":"end_turn"}}',
  '{"jsonrpc":"2.0","id":"odd","method":"terminal/explode","params":7}',
  '{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"other","update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"wrong session"}}}}',
];

export function orderFor(fault: AgentFault): string {
  return `MISBEHAVE ${fault}`;
}

export function faultIn(text: string): AgentFault | undefined {
  return AGENT_FAULTS.find((fault) => text === orderFor(fault));
}
