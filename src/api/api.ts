// The one interface between the host and every front end.

import type { Reason } from "../base/failure.ts";
import type { Command, Replies } from "../thread/commands.ts";
import type { Capabilities, Ending, Mode, Outcome, Request, Target, Usage } from "../thread/events.ts";
import type { ChangedFile } from "../thread/folder-events.ts";
import type { Activity, Pending } from "../thread/state.ts";
import type { Update } from "../thread/view/previews.ts";
import type { Storage, TrashEntry } from "./storage.ts";

export type ClientEnvironment = Record<string, string>;

export interface NewThread extends Target {
  /** A repeated key returns the first thread again. */
  key: string;
  /** An absolute path. */
  cwd: string;
  /** Work in a new git worktree of that folder's repository, from `base` or else from HEAD. */
  worktree?: { base?: string };
  /** Only for finding and running git. */
  env?: ClientEnvironment;
}

export interface Fork extends Omit<NewThread, "cwd"> {
  /** The fork has what came before the turn with this number. Without it, every turn that has ended. */
  at?: number;
}

export interface Removal {
  /** Also if its worktree has unapplied changes or another thread works there. The worktree is deleted at once. */
  force?: boolean;
  /** The last `seq` that the person saw. If the thread has moved on since, it is not deleted. */
  expectedSeq?: number;
}

export interface Removed {
  thread: string;
  /** Its worktree's branch, when that has commits of its own. */
  keptBranch?: string;
  /** New branches, for commits and staged files that only its worktree had. `repository` is a folder. */
  savedBranches?: { repository: string; branch: string }[];
  /** What its worktree held that git cannot bring back. */
  trashed?: TrashEntry;
  /** Other threads that worked in its worktree, and now have no folder. */
  stranded?: string[];
}

export interface TurnSummary {
  number: number;
  /** Its `turn.started`. */
  seq: number;
  title: string;
  changedFiles: number;
  filesRewound: boolean;
  conversationRewound: boolean;
}

/** With neither, all of the thread's turns that have not been rewound. */
export interface ChangesQuery {
  turn?: number;
  /** All that its worktree has changed since its merge base with the checkout, whoever changed it. */
  base?: boolean;
}

export interface Changes {
  files: ChangedFile[];
  /** What the list may lack, in sentences. */
  gaps: string[];
}

export interface SearchQuery {
  text: string;
  cwd?: string;
  thread?: string;
  limit?: number;
  /** For the next page: how many hits to pass over. */
  offset?: number;
}

export interface SearchHit {
  thread: string;
  title: string;
  cwd: string;
  seq: number;
  at: number;
  kind: "title" | "message" | "reply" | "call" | "output";
  /** The text around the match, and where in it the words stand. */
  snippet: string;
  matches: { start: number; end: number }[];
}

/** A thread's new summary, or word that it has been deleted. */
export type ListChange = { thread: ThreadSummary } | { removed: string };

export interface UsageQuery {
  /** In milliseconds since 1970. */
  since: number;
  /** Such as `Europe/Paris`. It says where days begin. */
  timeZone: string;
}

export interface DailyUsage extends Usage {
  /** Such as `2030-01-31`. */
  day: string;
  agent: string;
  turns: number;
}

export interface FolderListing {
  /** Absolute, with links resolved. */
  path: string;
  folders: string[];
  isRepository: boolean;
}

export interface Restoring {
  /** The thread's folder on this machine, if that is not the one in the export. */
  cwd?: string;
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
  /** Set while its turn waits for quota. */
  pausedUntil?: number;
  /** Messages that no agent has read yet. */
  queued: number;
  /** The whole thread's, its subagents' included. */
  usage: Usage;
  /** The thread that started it as a subagent. */
  parent?: string;
  /** How its last turn ended, unless one is running. */
  outcome?: Outcome;
  archived: boolean;
  worktree?: { origin: string; branch: string };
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
  /** False leaves out the threads of subagents. */
  subagents?: boolean;
  /** For the next page: the id of the last thread of the page before. */
  after?: string;
  /** True lists the archived threads instead of the others. */
  archived?: boolean;
  /** With `cwd`, also the threads in worktrees that were made from that folder. */
  worktrees?: boolean;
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

/** One of the periods over which a subscription counts use. */
export interface QuotaWindow {
  name: string;
  usedPercent: number;
  resetsAt?: number;
}

export interface ModelInfo {
  id: string;
  name: string;
  thinkingLevels: string[];
  contextWindow?: number;
  /** In US dollars for a million tokens. */
  price?: { input: number; output: number };
}

/** What a person can choose from. */
export interface AgentOptions {
  version?: string;
  /** What it uses unless it is told otherwise. */
  model?: string;
  thinking?: string;
  models: ModelInfo[];
  quota?: QuotaWindow[];
  /** A message that begins with `/` and one of these names runs it. */
  commands: { name: string; description: string; hint?: string }[];
}

export interface AgentInfo extends AgentOptions {
  agent: string;
  driver: string;
  capabilities: Capabilities;
  /** That which a new thread would get. */
  mode: Mode;
  /** It ran out of quota, and is skipped until then where there is a fallback. */
  spentUntil?: number;
  /** Why it cannot work now. The lists are then empty. */
  problem?: Reason;
}

export interface AgentQuery {
  cwd: string;
  /** Without one, the host's own. */
  env?: ClientEnvironment;
  /** Only this agent; `null` is the one that a new thread would get. Otherwise all that are installed or set up. */
  agent?: string | null;
  /** Start them in `cwd`, where they load and run the project's own settings. Otherwise they start in an empty folder. */
  inProject?: boolean;
  /** Start none of them, and give only what their drivers know. */
  quick?: boolean;
}

/** A conversation in an outside agent's own files. */
export interface StoredConversation {
  agent: string;
  id: string;
  cwd: string;
  title: string;
  updatedAt: number;
  /** The thread that has it already. */
  thread: string | null;
}

export interface ConversationQuery {
  /** It says where the agents keep their files. */
  env?: ClientEnvironment;
  agent?: string;
  cwd?: string;
}

export interface Imported {
  thread: string;
  /** False when a thread had it already, and nothing was done. */
  isNew: boolean;
  turns: number;
  /** Lines that were torn or not understood. */
  skipped: number;
  /** What the export allowed and this home does not, in sentences. */
  restrictions?: string[];
}

/** Every `thread` may be a unique prefix of an id. Every method rejects with a `Failure`. */
export interface Api extends Storage {
  create(thread: NewThread): Promise<ThreadSummary>;
  /**
   * `env` is for the turn that the command starts or queues. It is held in memory only. Once `signal` aborts, the
   * command is not sent again, and the host drops one with an `expectedSeq` unless it has recorded it already.
   */
  command<C extends Command>(
    thread: string,
    command: C,
    env?: ClientEnvironment,
    signal?: AbortSignal,
  ): Promise<Replies[C["type"]]>;
  /** For a thread that has lost its environment in a restart of the host. A turn takes it only if it is the same. */
  offerEnvironment(thread: string, env: ClientEnvironment): Promise<void>;
  /** Replaces the MCP servers that its agent gets beside its own, from its next turn. They are held in memory only. */
  offerMcpServers(thread: string, servers: McpServer[]): Promise<void>;
  fork(thread: string, fork: Fork, signal?: AbortSignal): Promise<ThreadSummary>;
  /** Stops a thread and deletes it, with its subagents. Its subscribers fail with `unknown_thread`. */
  remove(thread: string, options?: Removal, signal?: AbortSignal): Promise<Removed>;
  turns(thread: string): Promise<TurnSummary[]>;
  changes(thread: string, query: ChangesQuery): Promise<Changes>;
  /** As `git apply` takes it. It is bytes, since files need not be UTF-8. */
  patch(thread: string, query: ChangesQuery & { path?: string }): AsyncIterable<Uint8Array>;
  /** Latest first. */
  search(query: SearchQuery): Promise<SearchHit[]>;
  /** The whole thread as JSON Lines, which `restore` takes in any home. */
  export(thread: string): AsyncIterable<Uint8Array>;
  restore(bytes: AsyncIterable<Uint8Array>, options: Restoring): Promise<Imported>;
  /** Starts each agent for a moment, to ask it. */
  agents(query: AgentQuery): Promise<AgentInfo[]>;
  /** Latest first. */
  conversations(query: ConversationQuery): Promise<StoredConversation[]>;
  /** Makes a thread of a conversation, by its whole id. The agent's files are only read. */
  import(conversation: { env?: ClientEnvironment; agent: string; id: string }): Promise<Imported>;
  /** Most recently active first. */
  list(filter?: ThreadFilter): Promise<ThreadSummary[]>;
  /** Yields an empty batch once it is listening, and then the changes. After each empty batch, list the threads anew. */
  watch(signal?: AbortSignal): AsyncIterable<ListChange[]>;
  usage(query: UsageQuery): Promise<DailyUsage[]>;
  /** The folders in one of the host's. `~` is the home folder. */
  folders(path: string): Promise<FolderListing>;
  view(thread: string): Promise<ThreadView>;
  queue(thread: string): Promise<QueuedMessage[]>;
  /** Yields whatever is ready together. While following, it ends only when the host stops or the signal aborts. */
  subscribe(thread: string, subscription: Subscription): AsyncIterable<Update[]>;
}
