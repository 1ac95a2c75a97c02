// The log's vocabulary. Stored events never change, so a field here may be added but not renamed or removed.
import type { Reason } from "../base/failure.ts";
import type { JsonObject } from "../base/json.ts";
import type { Sighting } from "./context/sightings.ts";
import type { FolderEvent, Worktree } from "./folder-events.ts";

export const MODES = ["read", "ask", "edit", "full"] as const;
export type Mode = (typeof MODES)[number];

export const DELIVERIES = ["steer", "queue", "interrupt"] as const;
export type Delivery = (typeof DELIVERIES)[number];

export type ReceiptStatus = "started" | "joined" | "queued";
export type Outcome = "completed" | "interrupted" | "failed";

/** Who works on a thread, and with what rights. The first turn fills the gaps from the settings. */
export interface Target {
  agent?: string;
  /** As the agent names it. A change of agent clears it, and `thinking` too. */
  model?: string;
  thinking?: string;
  mode?: Mode;
}

export interface Image {
  mimeType: string;
  /** Base64. */
  data: string;
}

/** What a person says. */
export interface Content {
  text: string;
  images?: Image[];
}

/** Terms for unattended work. They travel with the message, so they hold with no client attached. */
export interface TurnOptions {
  verify?: string;
  timeoutSeconds?: number;
  denyRequests?: boolean;
  waitForQuota?: boolean;
  /** In US dollars. */
  maxCost?: number;
  maxSteps?: number;
}

/** Tokens. `input` includes the cached ones. */
export interface Usage {
  input: number;
  output: number;
  cacheRead: number;
  cacheWrite: number;
  /** In US dollars, where the price is known. */
  cost?: number;
}

export type Finish = "stop" | "length" | "content_filter";
export type ToolKind = "read" | "search" | "edit" | "execute" | "fetch" | "other";
/** `rejoin` finds the work that the call began, which has gone on without it. */
export type RecoveryMode = "replay" | "reconcile" | "rejoin" | "never";

/** `cancelled` had no effect; `unknown` may have had any. */
export type ToolStatus = "ok" | "error" | "denied" | "cancelled" | "unknown";

/** A file's content hash on each side of a write. `null` is a file that does not exist. */
export interface FileChange {
  path: string;
  before: string | null;
  after: string | null;
  /** The path of another change in the call, if this one is a hard link to the same file. */
  linkOf?: string;
}

export interface ToolResult {
  status: ToolStatus;
  /** What the model is told. */
  output: string;
  /** Unified, with a header for each file. */
  diff?: string;
  exitCode?: number;
  images?: Image[];
  /** The version of each file that the model now knows, by real path. */
  seen?: Record<string, string>;
  /** How much of those versions the call has shown. */
  sightings?: Sighting[];
  /** What a subagent used. */
  usage?: Usage;
  /** How many steps a subagent took, with those of its own subagents. */
  steps?: number;
}

export interface ToolCall {
  /** The model's id for the call. A call that Tiller makes itself has none. */
  call?: string;
  tool: string;
  kind: ToolKind;
  title: string;
  input: JsonObject;
  /** The files that an outside agent's call touches, as absolute paths. */
  paths?: string[];
  /** Its agent may start it without saying so first. */
  unguarded?: true;
  /** Why the arguments could not be read. Such a call never runs. */
  unreadable?: string;
  echo?: JsonObject;
}

export interface Approval {
  kind: "approval";
  /** Absent when an agent asks about something other than a call. */
  operation?: string;
  title: string;
  /** Why the mode does not cover it, or what the agent says about it. */
  why: string;
  command?: string;
  diff?: string;
  /** The arguments or the dialog, where no command or diff shows what is asked. */
  input?: JsonObject;
  /** Identifies exactly what was shown, so that an answer from before a crash never covers anything else. */
  fingerprint?: string;
  /** The permission rule that approving for good would add. Without one, it can only be approved once. */
  rule?: string;
}

export interface Question {
  kind: "question";
  /** Set when one of Tiller's own tools asks. */
  operation?: string;
  fingerprint?: string;
  title: string;
  options?: string[];
  /** The answer must be one of the options. */
  onlyOptions?: boolean;
  /** The agent's dialog. */
  input?: JsonObject;
}

export type Request = Approval | Question;

/** `dismissed` is closed by a person without a yes, a no or an answer; `expired` is closed by nobody. */
export type Decision = "approved" | "denied" | "answered" | "dismissed" | "expired";

export interface Verdict {
  decision: Decision;
  /** The reason for a denial. */
  note?: string;
  answer?: string;
  /** The permission rule that an approval added. */
  remembered?: string;
}

export interface PlanEntry {
  text: string;
  status: "pending" | "in_progress" | "completed";
}

/** What an agent can do, as far as its driver knows or its session has negotiated. */
export interface Capabilities {
  steer: boolean;
  resume: boolean;
  switchModel: boolean;
  images: boolean;
}

export interface SessionRecord {
  agent: string;
  driver: string;
  /** Names the store that its conversation lives in. Two agents with one key can resume each other's. */
  key: string;
  capabilities: Capabilities;
  /** The agent's own name for its stored history. */
  conversation?: string;
  /** Whether the conversation is an earlier one, and so knows the thread as far as it got. */
  resumed: boolean;
  /** The person had the agent start a new one, so it is not told the thread again. */
  cleared?: true;
}

export type SwitchPlan = "reuse" | "switch_model_in_session" | "restart_and_resume" | "create_with_handoff";

export interface Switch {
  plan: SwitchPlan;
  /** The sessions that it ends. */
  release: string[];
  from: Target;
  to: Target;
  /**
   * `fallback` leaves an agent that has just failed. `skip` picks an entry before any work, by what is remembered,
   * and `return` is that for the first choice. `undo` takes back a person's switch that failed.
   */
  cause: "person" | "fallback" | "skip" | "return" | "undo";
  reason?: Reason;
  /** What the thread goes back to when it can, if `to` is only a fallback. */
  firstChoice?: Target;
  /** The running turn's work was stopped, and goes on afresh. */
  stops?: true;
  /** The continuation key whose conversation is given up. */
  forgets?: string;
}

export interface Ending {
  outcome: Outcome;
  reason?: Reason;
}

/** `echo` is a provider's private data, which goes back unchanged to that provider and to no other. */
export interface Speech {
  text: string;
  echo?: JsonObject;
  images?: Image[];
  /** The stream ended before the item did. */
  cut?: true;
}

export interface StepSummary {
  /** The provider that answered, and so owns the step's echoes. */
  source: string;
  finish: Finish;
  usage: Usage;
  /** Tokens in the model's context now, and its room, where that is known. */
  context?: { used: number; size: number };
}

/** The call that started a subagent's thread. `depth` is 1 under a thread that a person started. */
export interface Parent {
  thread: string;
  operation: string;
  depth: number;
  /** Where the project's settings are, if not in the thread's folder. */
  project?: string;
}

/** How the native agent's view of the log is made smaller. Each `through` is a `seq`. */
export interface Compaction {
  cause: "window" | "overflow" | "person";
  /** This text stands for everything up to there. */
  summary?: { through: number; text: string };
  /** Tool output up to there is left out. */
  clearedThrough?: number;
  /** The rest of the output so far is cut to this many characters a call. */
  outputLimit?: number;
  /** Estimates. */
  tokensBefore: number;
  tokensAfter: number;
  /** What writing the summary used. */
  usage?: Usage;
}

export type EventBody =
  | ({ type: "thread.created"; thread: string; cwd: string; parent?: Parent; worktree?: Worktree } & Target)
  // What comes before it is a copy of that thread's log, up to the turn with that number.
  | { type: "thread.forked"; from: string; number: number }
  | { type: "thread.renamed"; title: string }
  | { type: "thread.archived"; archived: boolean }
  | FolderEvent
  | ({ type: "thread.configured" } & Target)
  | ({ type: "thread.switched" } & Switch)
  // `text` is what the agent was sent. The native agent needs none while the whole history fits.
  | { type: "handoff.given"; agent: string; text?: string; leftOut: number }
  | {
      type: "message.accepted";
      message: string;
      text: string;
      /** What the agent reads instead, when the text names a Markdown command. */
      prompt?: string;
      images?: Image[];
      delivery: Delivery;
      status: ReceiptStatus;
      turn: string;
      options?: TurnOptions;
      /** What changes when the message's own turn starts. */
      target?: Target;
    }
  // Steering that is on its way to an outside agent, which has not shown yet that it took it.
  | { type: "message.sent"; message: string }
  | { type: "message.delivered"; message: string; turn: string }
  | { type: "message.edited"; message: string; text: string; prompt?: string }
  | { type: "message.moved"; message: string; position: number }
  | { type: "message.dropped"; message: string }
  | { type: "queue.held" }
  | { type: "queue.released" }
  // A turn with no messages resumes the work of the one before it.
  | { type: "turn.started"; turn: string; number: number; messages: string[]; options?: TurnOptions }
  | { type: "turn.recovered"; turn: string; died: "host" | "agent" }
  // It waits for quota.
  | { type: "turn.paused"; turn: string; until: number; reason: Reason }
  | { type: "turn.continued"; turn: string }
  // `usage` takes in its subagents'. `byAgent` does not, since their own turns say theirs.
  // A subagent's turn has `steps`, which count against its parent's limit.
  | ({ type: "turn.ended"; turn: string; usage: Usage; byAgent?: Record<string, Usage>; steps?: number } & Ending)
  | ({ type: "session.started"; session: string } & SessionRecord)
  // With no reason it was released in good order.
  | { type: "session.ended"; session: string; reason?: Reason }
  | { type: "plan.updated"; entries: PlanEntry[] }
  | ({ type: "context.compacted" } & Compaction)
  | { type: "subagent.started"; operation: string; thread: string }
  | ({ type: "agent.text" } & Speech)
  | ({ type: "agent.reasoning" } & Speech)
  | ({ type: "step.ended" } & StepSummary)
  | { type: "step.retried"; attempt: number; delayMs: number; reason: Reason }
  | ({ type: "tool.requested"; operation: string } & ToolCall)
  | { type: "tool.prepared"; operation: string; recovery: RecoveryMode; files?: FileChange[] }
  | ({ type: "tool.settled"; operation: string } & ToolResult)
  | ({ type: "request.opened"; request: string } & Request)
  | ({ type: "request.closed"; request: string } & Verdict)
  | { type: "notice"; text: string };

/** `seq` is gapless from 1 within a thread; `at` is in milliseconds since 1970. */
export type ThreadEvent = { seq: number; at: number } & EventBody;

export type EventOf<Type extends EventBody["type"]> = Extract<ThreadEvent, { type: Type }>;
