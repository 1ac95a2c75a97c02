import type { Approval, Delivery, Ending, EventBody, ReceiptStatus, Target, ToolCall, TurnOptions } from "./events.ts";

/** What a person can do to a thread. A repeated `key` gets the first reply again and changes nothing. */
export type Command = { key: string } & (
  | { type: "send"; text: string; delivery?: Delivery; target?: Target; options?: TurnOptions }
  | { type: "stop"; clear?: boolean }
  | { type: "resume"; target?: Target }
  | { type: "approve"; request?: string }
  | { type: "deny"; request?: string; note?: string }
  | { type: "queue.edit"; message: string; text: string }
  | { type: "queue.move"; message: string; position: number }
  | { type: "queue.drop"; message: string }
);

export type CommandOf<Type extends Command["type"]> = Extract<Command, { type: Type }>;

/** The key of a `send` is its message's id. */
export interface Receipt {
  message: string;
  /** The turn that it started or joined, or the one that it will start. */
  turn: string;
  status: ReceiptStatus;
}

export interface Replies {
  send: Receipt;
  stop: { stopped: boolean; held: number; dropped: number };
  resume: { resumed: boolean; released: number };
  approve: { request: string };
  deny: { request: string };
  "queue.edit": { message: string };
  "queue.move": { message: string };
  "queue.drop": { message: string };
}

export type Reply = Replies[Command["type"]];

type Verbatim =
  | "thread.configured"
  | "message.delivered"
  | "agent.text"
  | "agent.reasoning"
  | "step.ended"
  | "step.retried"
  | "tool.prepared"
  | "tool.settled"
  | "notice";

/** What a running turn says happened. The rules add ids, and refuse what no longer applies. */
export type Report =
  | Extract<EventBody, { type: Verbatim }>
  | ({ type: "tool.requested" } & ToolCall)
  // A call that needs no approval and can never be repeated: requested and prepared at once.
  | ({ type: "tool.started" } & ToolCall)
  | ({ type: "request.opened" } & Approval)
  | ({ type: "turn.ended" } & Ending);
