// The inputs of the rules: commands from a person, and reports from a running turn. Importing them loads no zod.
import type { Reason } from "../base/failure.ts";
import type { Ending, EventBody, Request, SessionRecord, ToolCall } from "./events.ts";
import type { ClientCommand } from "./schemas/commands.ts";
import type { Replies } from "./schemas/replies.ts";

export type * from "./schemas/replies.ts";

/** Adds `prompt`, a Markdown command's expanded text. Only the host sets it; the schema drops a client's. */
type WithPrompt<C> = C extends { type: "send" | "queue.edit" } ? C & { prompt?: string } : C;

/** A person acts on a thread by a command. A repeated `key` gets the first reply again, and changes nothing. */
export type Command = WithPrompt<ClientCommand>;

export type CommandOf<Type extends Command["type"]> = Extract<Command, { type: Type }>;

/** A command without its idempotency key, as a front end builds it before adding the key. */
export type Keyless<C = Command> = C extends unknown ? Omit<C, "key"> : never;

/** The commands that change files. The host must read the folder before a rule can decide them. */
export type FolderCommand = CommandOf<"rewind" | "rewind.undo" | "apply">;

export type Reply = Replies[Command["type"]];

/** The events that a turn reports in exactly the form in which they are stored. */
type Verbatim =
  | "thread.configured"
  | "message.sent"
  | "message.delivered"
  | "plan.updated"
  | "context.compacted"
  | "subagent.started"
  | "handoff.given"
  | "turn.paused"
  | "turn.continued"
  | "agent.text"
  | "agent.reasoning"
  | "step.ended"
  | "step.retried"
  | "tool.prepared"
  | "tool.settled"
  | "notice";

/** A running turn sends reports of what happened. The rules add ids, and refuse a report that no longer applies. */
export type Report =
  | Extract<EventBody, { type: Verbatim }>
  | ({ type: "tool.requested" } & ToolCall)
  // The call needs no approval and can never be repeated, so it is requested and prepared in one commit.
  | ({ type: "tool.started" } & ToolCall)
  | ({ type: "request.opened" } & Request)
  // The agent no longer wants the answer.
  | { type: "request.withdrawn"; request: string }
  | ({ type: "session.started" } & SessionRecord)
  | { type: "session.ended"; reason?: Reason }
  // The session's agent died, and the turn goes on with a new one.
  | { type: "turn.recovered" }
  | ({ type: "turn.ended" } & Ending);
