import type { Reason } from "../base/failure.ts";
import type {
  Content,
  Delivery,
  Ending,
  EventBody,
  ReceiptStatus,
  Request,
  SessionRecord,
  Switch,
  Target,
  ToolCall,
  TurnOptions,
} from "./events.ts";
import type { Commit, FileList, RewindScope } from "./folder-events.ts";

/** Only the host sets this. */
interface Expansion {
  prompt?: string;
}

interface Previewed {
  /** The last `seq` that the person saw. If the thread has moved on since, the command is refused. */
  expectedSeq?: number;
}

/** What a person can do to a thread. A repeated `key` gets the first reply again and changes nothing. */
export type Command = { key: string } & (
  | ({ type: "send"; delivery?: Delivery; target?: Target; options?: TurnOptions } & Content & Expansion)
  // With `handoff` the agent starts a new conversation, whatever it could resume.
  | { type: "switch"; target: Target; handoff?: boolean; dryRun?: boolean }
  // With `turn`, it does nothing unless that turn is the one running.
  | { type: "stop"; clear?: boolean; turn?: string }
  | { type: "resume"; target?: Target; waitForQuota?: boolean }
  // With `always`, the request's rule is remembered for the thread's folder.
  | { type: "approve"; request?: string; always?: boolean }
  | { type: "deny"; request?: string; note?: string; dismiss?: boolean }
  | { type: "answer"; request?: string; text: string }
  | ({ type: "queue.edit"; message: string; text: string } & Expansion)
  | { type: "queue.move"; message: string; position: number }
  | { type: "queue.drop"; message: string }
  | { type: "rename"; title: string }
  // `cwd` is where the thread's project is now. No file is moved.
  | { type: "relocate"; cwd: string }
  | { type: "archive"; archived: boolean }
  // `to` is a turn's number. The thread goes back to just before it.
  | ({ type: "rewind"; to: number; scope?: RewindScope; keepCommits?: boolean; dryRun?: boolean } & Previewed)
  | ({ type: "rewind.undo" } & Previewed)
  | ({ type: "apply"; dryRun?: boolean } & Previewed)
);

/** As a front end writes it, before it is given its key. */
export type Keyless<C = Command> = C extends unknown ? Omit<C, "key"> : never;

/** These need a look at the folder before they can be decided. */
export type FolderCommand = CommandOf<"rewind" | "rewind.undo" | "apply">;

/** What a command did to the folder. */
export interface Written extends FileList {
  /** Files that were left alone, since they changed while it was at work. */
  untouched: string[];
  /** What it could not cover, in sentences. */
  gaps: string[];
  /** Only from a dry run: what to send as `expectedSeq` to do just this. */
  seq?: number;
}

/** What a rewind or its undo does about a commit that a turn made. */
export interface CommitOutcome extends Omit<Commit, "before"> {
  outcome: "taken_back" | "restored" | "unchanged";
  /** Why it is unchanged. */
  why?: string;
}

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
  approve: { request: string; remembered?: string };
  deny: { request: string };
  answer: { request: string };
  /** `why` explains the plan in a sentence. */
  switch: Pick<Switch, "plan" | "release"> & { why: string; target: Target };
  "queue.edit": { message: string };
  "queue.move": { message: string };
  "queue.drop": { message: string };
  rename: { title: string };
  relocate: { cwd: string };
  archive: { archived: boolean };
  /** `text` is the message that began the turn, to be sent again in other words. */
  rewind: Written & { to: number; scope: RewindScope; text: string; commits: CommitOutcome[] };
  "rewind.undo": Written & { to: number; commits: CommitOutcome[] };
  /** `branch` is the one that the checkout is on. */
  apply: Written & { folder: string; branch?: string };
}

export type Reply = Replies[Command["type"]];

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

/** What a running turn says happened. The rules add ids, and refuse what no longer applies. */
export type Report =
  | Extract<EventBody, { type: Verbatim }>
  | ({ type: "tool.requested" } & ToolCall)
  // A call that needs no approval and can never be repeated: requested and prepared at once.
  | ({ type: "tool.started" } & ToolCall)
  | ({ type: "request.opened" } & Request)
  // The agent no longer wants the answer.
  | { type: "request.withdrawn"; request: string }
  | ({ type: "session.started" } & SessionRecord)
  | { type: "session.ended"; reason?: Reason }
  // The session's agent died, and the turn goes on with a new one.
  | { type: "turn.recovered" }
  | ({ type: "turn.ended" } & Ending);
