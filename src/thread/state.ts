// A thread's state stays small however long its log grows: it points at texts and payloads by `seq`.

import type { Ending, FileChange, Parent, RecoveryMode, SessionRecord, Target, TurnOptions, Usage } from "./events.ts";
import type { Span, Worktree } from "./folder-events.ts";

/** Raise this when the shape below changes. Stored states of another shape are folded again from the log. */
export const STATE_SHAPE = 5;

/** This is the name of Tiller's own agent. */
export const NATIVE = "native";

/** The command given to `--verify` is journaled under this tool name. */
export const CHECK_TOOL = "verify";

/** A new worktree's set-up command is journaled under this tool name. */
export const SETUP_TOOL = "setup";

/** A message that no agent has read yet. */
export interface Pending {
  id: string;
  /** This event holds the message's current text. */
  seq: number;
  /** If the message starts a turn, the turn gets this id. */
  turn: string;
  place: "starting" | "steering" | "queued" | "held";
  /** The message has been sent to an outside agent, so it can no longer be changed. */
  isSent?: boolean;
  options?: TurnOptions;
  target?: Target;
}

/** A tool call that is not settled. */
export interface Operation {
  id: string;
  /** This is the `seq` of its `tool.requested`. */
  seq: number;
  /** Tiller runs it for `--verify`; no model asked for it. */
  isCheck: boolean;
  prepared?: { recovery: RecoveryMode; files?: FileChange[] };
  unguarded?: true;
  /** This is the id of the subagent's thread, if the call started one. */
  child?: string;
  /** This points at the `request.closed` of the latest request about the call. */
  answer?: { seq: number; fingerprint?: string };
}

export interface OpenRequest {
  id: string;
  seq: number;
  operation?: string;
  fingerprint?: string;
  rule?: string;
  /** This is set for a question, and absent for an approval. */
  question?: { options?: string[]; onlyOptions?: boolean };
}

export interface Turn {
  id: string;
  number: number;
  /** This is the `seq` of its `turn.started`. */
  seq: number;
  startedAt: number;
  options: TurnOptions;
  /** The usage and the steps include those of subagents that have answered. */
  usage: Usage;
  steps: number;
  byAgent?: Record<string, Usage>;
  /** Each switch or wait for quota that stops the work begins a new leg. Reports from an earlier leg are refused. */
  leg: number;
  /** The turn has yet to choose between the first choice and the fallbacks. */
  mayChoose: boolean;
  /** The agent has said or called something in this leg. */
  hasWorked: boolean;
  /** This agent and model finish the leg, although the thread has another target for its next turn. */
  worker?: Target;
  /** The turn has fallen back from these targets since it began or last waited. */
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
  worktree?: Worktree & { isSetUp?: true };
  /** This is about the latest turn that could change files. `open` is the first snapshot of an unfinished span. */
  snapshots?: { number: number; spans: Span[]; open?: string };
  /** Rewinds have taken back these ranges of the log. Each ends at the `seq` of its rewind. */
  hidden: { from: number; to: number }[];
  /** This counts only the turns that have ended. */
  usage: Usage;
  inbox: Pending[];
  /** This is the id of the outside agent's session, until that ends. */
  session?: string;
  /** This has the newest session of each outside agent that has worked here. */
  sessions: (SessionRecord & { id: string; endSeq?: number })[];
  /** These record the model and thinking level that each agent had when the thread left it. */
  earlierTargets: Target[];
  /** While the thread is on a fallback, this is the target that the person chose. */
  firstChoice?: Target;
  /** This allows a person's switch to be undone. It is kept until the new agent or model has done something. */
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

/** Returns the folder whose settings and approvals apply to the thread. */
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

/** Returns the id of what the event at `seq` begins. It is as unique as the thread's id, and needs no randomness. */
export function idAt(thread: string, kind: "turn" | "op" | "request" | "session", seq: number): string {
  return `${thread}-${kind}${seq}`;
}

/** Returns the start of a thread's id, which is enough for any command. */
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
