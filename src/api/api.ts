// The one interface between the host and every front end.
import type { Command, Replies } from "../thread/commands.ts";
import type { Capabilities, Ending, Mode, Request, Target } from "../thread/events.ts";
import type { Reason } from "../thread/failure.ts";
import type { Update } from "../thread/previews.ts";
import type { Activity, Pending } from "../thread/state.ts";

export type ClientEnvironment = Record<string, string>;

export interface NewThread extends Target {
  /** A repeated key returns the first thread again. */
  key: string;
  /** An absolute path. */
  cwd: string;
}

export interface ThreadSummary {
  id: string;
  title: string;
  cwd: string;
  agent: string | null;
  model: string | null;
  thinking: string | null;
  mode: Mode | null;
  state: Activity;
  /** Messages that no agent has read yet. */
  queued: number;
  updatedAt: number;
}

export interface ThreadView extends ThreadSummary {
  seq: number;
  /** The running turn, or else the last one with its ending. `seq` is that of its `turn.started`. */
  turn?: { id: string; number: number; seq: number; ending?: Ending };
  requests: (Request & { request: string })[];
}

export interface QueuedMessage {
  id: string;
  text: string;
  status: Pending["place"];
}

export interface ThreadFilter {
  cwd?: string;
  limit?: number;
}

export interface Subscription {
  /** The last `seq` that the caller has. */
  after: number;
  /** Go on with live events and previews, instead of ending at the end of the log. */
  follow: boolean;
  signal?: AbortSignal;
}

export type McpServer = { name: string } & (
  | { type: "stdio"; command: string; args: string[]; env: Record<string, string> }
  | { type: "http" | "sse"; url: string; headers: Record<string, string> }
);

/** What a person can choose from. */
export interface Offer {
  version?: string;
  /** What it uses unless it is told otherwise. */
  model?: string;
  thinking?: string;
  models: { id: string; name: string; thinkingLevels: string[] }[];
  /** A message that begins with `/` and one of these names runs it. */
  commands: { name: string; description: string; hint?: string }[];
}

export interface AgentInfo extends Offer {
  agent: string;
  driver: string;
  capabilities: Capabilities;
  /** Why it cannot work now. The lists are then empty. */
  problem?: Reason;
}

export interface AgentQuery {
  cwd: string;
  env: ClientEnvironment;
  /** Only this agent; `null` is the one that a new thread would get. Otherwise all that are installed or set up. */
  agent?: string | null;
}

/** Every `thread` may be a unique prefix of an id. Every method rejects with a `Failure`. */
export interface Api {
  create(thread: NewThread): Promise<ThreadSummary>;
  /** `env` is for the thread's commands and agents. It is held in memory only. */
  command<C extends Command>(thread: string, command: C, env?: ClientEnvironment): Promise<Replies[C["type"]]>;
  /** Gives a thread an environment only if it has none, as after a restart of the host. */
  offerEnvironment(thread: string, env: ClientEnvironment): Promise<void>;
  /** Replaces the MCP servers that its agent gets beside its own, from its next turn. They are held in memory only. */
  offerMcpServers(thread: string, servers: McpServer[]): Promise<void>;
  /** Stops a thread and deletes it. Its subscribers fail with `unknown_thread`. */
  remove(thread: string): Promise<void>;
  /** Starts each agent for a moment, to ask it. */
  agents(query: AgentQuery): Promise<AgentInfo[]>;
  /** Most recently active first. */
  list(filter: ThreadFilter): Promise<ThreadSummary[]>;
  view(thread: string): Promise<ThreadView>;
  queue(thread: string): Promise<QueuedMessage[]>;
  /** Yields whatever is ready together. While following, it ends only when the host stops or the signal aborts. */
  subscribe(thread: string, subscription: Subscription): AsyncIterable<Update[]>;
}

export interface HostStatus {
  pid: number;
  version: string;
  home: string;
  startedAt: number;
  /** False for `tiller serve`, which stays until it is stopped. */
  onDemand: boolean;
  /** Threads with a turn that is running or waiting. */
  turns: number;
}

/** One line of `tiller doctor`. A gap is something that could be used and is not there; a problem stops work. */
export interface Finding {
  topic: string;
  status: "ok" | "gap" | "problem";
  text: string;
  fix?: string;
}
