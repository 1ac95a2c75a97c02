// The log's vocabulary. Stored events never change, so a field here may be added but not renamed or removed.
import type { Reason } from "./failure.ts";
import type { JsonObject } from "./json.ts";

export const MODES = ["read", "ask", "edit", "full"] as const;
export type Mode = (typeof MODES)[number];

export const DELIVERIES = ["steer", "queue", "interrupt"] as const;
export type Delivery = (typeof DELIVERIES)[number];

export type ReceiptStatus = "started" | "joined" | "queued";
export type Outcome = "completed" | "interrupted" | "failed";

/** Who works on a thread, and with what rights. The first turn fills the gaps from the settings. */
export interface Target {
  agent?: string;
  model?: string;
  mode?: Mode;
}

/** Terms for unattended work. They travel with the message, so they hold with no client attached. */
export interface TurnOptions {
  verify?: string;
  timeoutSeconds?: number;
  denyRequests?: boolean;
}

/** Tokens. `input` includes the cached ones. */
export interface Usage {
  input: number;
  output: number;
  cacheRead: number;
  cacheWrite: number;
}

export type Finish = "stop" | "length" | "content_filter";
export type ToolKind = "read" | "search" | "edit" | "execute" | "other";
export type RecoveryMode = "replay" | "reconcile" | "never";

/** `cancelled` had no effect; `unknown` may have had any. */
export type ToolStatus = "ok" | "error" | "denied" | "cancelled" | "unknown";

/** A file's content hash on each side of a write. `null` is a file that does not exist. */
export interface FileChange {
  path: string;
  before: string | null;
  after: string | null;
}

export interface ToolResult {
  status: ToolStatus;
  /** What the model is told. */
  output: string;
  diff?: string;
  exitCode?: number;
  /** The version of each file that the model now knows, by real path. */
  seen?: Record<string, string>;
}

export interface ToolCall {
  /** The model's id for the call. A call that Tiller makes itself has none. */
  call?: string;
  tool: string;
  kind: ToolKind;
  title: string;
  input: JsonObject;
  /** Why the arguments could not be read. Such a call never runs. */
  unreadable?: string;
  echo?: JsonObject;
}

export interface Approval {
  operation: string;
  title: string;
  /** Why the mode does not cover it. */
  why: string;
  command?: string;
  diff?: string;
  /** Identifies exactly what was shown, so that an answer never covers anything else. */
  fingerprint: string;
}

export type Decision = "approved" | "denied" | "expired";

export interface Ending {
  outcome: Outcome;
  reason?: Reason;
}

/** `echo` is a provider's private data, which goes back unchanged to that provider and to no other. */
export interface Speech {
  text: string;
  echo?: JsonObject;
  /** The stream ended before the item did. */
  cut?: true;
}

export interface StepSummary {
  /** The provider that answered, and so owns the step's echoes. */
  source: string;
  finish: Finish;
  usage: Usage;
}

export type EventBody =
  | ({ type: "thread.created"; thread: string; cwd: string } & Target)
  | ({ type: "thread.configured" } & Target)
  | {
      type: "message.accepted";
      message: string;
      text: string;
      delivery: Delivery;
      status: ReceiptStatus;
      turn: string;
      options?: TurnOptions;
      /** What changes when the message's own turn starts. */
      target?: Target;
    }
  | { type: "message.delivered"; message: string; turn: string }
  | { type: "message.edited"; message: string; text: string }
  | { type: "message.moved"; message: string; position: number }
  | { type: "message.dropped"; message: string }
  | { type: "queue.held" }
  | { type: "queue.released" }
  // A turn with no messages resumes the work of the one before it.
  | { type: "turn.started"; turn: string; number: number; messages: string[]; options?: TurnOptions }
  | { type: "turn.recovered"; turn: string }
  | ({ type: "turn.ended"; turn: string; usage: Usage } & Ending)
  | ({ type: "agent.text" } & Speech)
  | ({ type: "agent.reasoning" } & Speech)
  | ({ type: "step.ended" } & StepSummary)
  | { type: "step.retried"; attempt: number; delayMs: number; reason: Reason }
  | ({ type: "tool.requested"; operation: string } & ToolCall)
  | { type: "tool.prepared"; operation: string; recovery: RecoveryMode; files?: FileChange[] }
  | ({ type: "tool.settled"; operation: string } & ToolResult)
  | ({ type: "request.opened"; request: string; kind: "approval" } & Approval)
  | { type: "request.closed"; request: string; decision: Decision; note?: string }
  | { type: "notice"; text: string };

/** `seq` is gapless from 1 within a thread; `at` is in milliseconds since 1970. */
export type ThreadEvent = { seq: number; at: number } & EventBody;

export type EventOf<Type extends EventBody["type"]> = Extract<ThreadEvent, { type: Type }>;
