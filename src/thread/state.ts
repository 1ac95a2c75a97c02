// A thread's state stays small however long its log grows: it points at texts and payloads by `seq`.

import type { Ending, FileChange, Parent, RecoveryMode, SessionRecord, Target, TurnOptions, Usage } from "./events.ts";
import type { Span, Worktree } from "./folder-events.ts";

/** Raise this when the shape below changes. Stored states of another shape are folded again from the log. */
export const STATE_SHAPE = 5;

/** Tiller's own agent. */
export const NATIVE = "native";

/** The tool name under which the command given to `--verify` is journaled. */
export const CHECK_TOOL = "verify";

/** The same for a new worktree's set-up command. */
export const SETUP_TOOL = "setup";

/** A message that no agent has read yet. */
export interface Pending {
  id: string;
  /** The event that holds its current text. */
  seq: number;
  /** The id of its turn, should it start one. */
  turn: string;
  place: "starting" | "steering" | "queued" | "held";
  /** An outside agent has been sent it, so it can no longer be changed. */
  isSent?: boolean;
  options?: TurnOptions;
  target?: Target;
}

/** A tool call that is not settled. */
export interface Operation {
  id: string;
  /** Its `tool.requested`. */
  seq: number;
  /** Tiller runs it for `--verify`; no model asked for it. */
  isCheck: boolean;
  prepared?: { recovery: RecoveryMode; files?: FileChange[] };
  unguarded?: true;
  /** The thread of its subagent. */
  child?: string;
  /** The last request about it that was closed. `seq` is that of its `request.closed`. */
  answer?: { seq: number; fingerprint?: string };
}

export interface OpenRequest {
  id: string;
  seq: number;
  operation?: string;
  fingerprint?: string;
  rule?: string;
  /** Set for a question. */
  question?: { options?: string[]; onlyOptions?: boolean };
}

export interface Turn {
  id: string;
  number: number;
  /** Its `turn.started`. */
  seq: number;
  startedAt: number;
  options: TurnOptions;
  /** The usage and the steps include those of subagents that have answered. */
  usage: Usage;
  steps: number;
  byAgent?: Record<string, Usage>;
  /** Counts the times that its work was stopped to go on afresh. Reports from an earlier leg are refused. */
  leg: number;
  /** Whether it has yet to pick among the first choice and the fallbacks. */
  mayChoose: boolean;
  /** Whether the agent has said or called anything in this leg. */
  hasWorked: boolean;
  /** Who works on this leg, where the thread's target has moved on for the next turn. */
  worker?: Target;
  /** What it has fallen back from since it began or last waited. */
  spent: Target[];
  pausedUntil?: number;
  pauses: number;
  recoveries: number;
  failedChecks: number;
  passedCheck: boolean;
  operations: Operation[];
  requests: OpenRequest[];
}

export interface ThreadState {
  id: string;
  cwd: string;
  title: string;
  target: Target;
  seq: number;
  updatedAt: number;
  parent?: Parent;
  isArchived?: true;
  /** `applied` is the snapshot whose changes were last brought to the origin. */
  worktree?: Worktree & { isSetUp?: true };
  /** Of the latest turn that could change files: its finished spans, and the start of one that still lacks its end. */
  snapshots?: { number: number; spans: Span[]; open?: string };
  /** The stretches of the log that rewinds have taken back, each up to the `seq` of its rewind. */
  hidden: { from: number; to: number }[];
  /** Of the turns that have ended. */
  usage: Usage;
  inbox: Pending[];
  /** The id of the outside agent's session that has not ended. */
  session?: string;
  /** The newest session of each outside agent that has worked here. */
  sessions: (SessionRecord & { id: string; endSeq?: number })[];
  /** The model and thinking level that each agent had when the thread left it. */
  earlierTargets: Target[];
  /** What the person chose, while the thread is on a fallback. */
  firstChoice?: Target;
  /** Where the thread was before the person last chose another agent or model, until that one has done something. */
  beforeSwitch?: { target: Target; firstChoice?: Target };
  turn?: Turn;
  last?: Pick<Turn, "id" | "number" | "seq" | "options"> & Ending;
}

export type Activity = "idle" | "running" | "waiting";

export function activityOf({ turn }: ThreadState): Activity {
  if (turn === undefined) return "idle";
  return turn.requests.length > 0 ? "waiting" : "running";
}

/** Whether a subagent is at work for the turn. After a crash it goes on by itself, ahead of its parent. */
export function awaitsSubagent({ turn }: ThreadState): boolean {
  return turn?.operations.some(({ prepared }) => prepared?.recovery === "rejoin") ?? false;
}

export function isHidden({ hidden }: ThreadState, seq: number): boolean {
  return hidden.some(({ from, to }) => from <= seq && seq < to);
}

/** Whether its last turn was cut off, and has not been rewound, so that `resume` would go on with it. */
export function isUnfinished(state: ThreadState): boolean {
  const { turn, last } = state;
  return turn === undefined && last !== undefined && last.outcome !== "completed" && !isHidden(state, last.seq);
}

/** The folder whose settings and approvals hold for the thread. */
export function projectOf({ cwd, worktree, parent }: ThreadState): string {
  return worktree?.origin ?? parent?.project ?? cwd;
}

export function isSameLeg(a: Turn | undefined, b: Turn | undefined): boolean {
  return a?.id === b?.id && a?.leg === b?.leg;
}

export const NO_USAGE: Usage = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };

export const EMPTY_THREAD: ThreadState = {
  id: "",
  cwd: "",
  title: "",
  target: {},
  seq: 0,
  updatedAt: 0,
  usage: NO_USAGE,
  inbox: [],
  sessions: [],
  hidden: [],
  earlierTargets: [],
};

/** Names what an event begins. It is as unique as the thread's id, and needs no randomness. */
export function idAt(thread: string, kind: "turn" | "op" | "request" | "session", seq: number): string {
  return `${thread}-${kind}${seq}`;
}

/** The start of a thread's id, which is enough for any command. */
export function shortId(thread: string): string {
  return thread.slice(0, 8);
}

export function addUsage(a: Usage, b: Usage = NO_USAGE): Usage {
  return {
    input: a.input + b.input,
    output: a.output + b.output,
    cacheRead: a.cacheRead + b.cacheRead,
    cacheWrite: a.cacheWrite + b.cacheWrite,
    ...((a.cost ?? b.cost) !== undefined && { cost: (a.cost ?? 0) + (b.cost ?? 0) }),
  };
}
