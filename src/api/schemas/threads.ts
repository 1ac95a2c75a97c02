// The schemas of what the API returns about threads.
import * as z from "zod";
import { Reason } from "../../base/reason.ts";
import { MODES } from "../../thread/choices.ts";
import { Approval, Question, Usage } from "../../thread/schemas/calls.ts";
import { Ending, Outcome } from "../../thread/schemas/events.ts";
import { count, text, texts } from "../../thread/schemas/fields.ts";
import { ChangedFile } from "../../thread/schemas/folder-events.ts";
import { TrashEntry, timestamp } from "./storage.ts";

export const ThreadSummary = z.object({
  id: text,
  title: text,
  cwd: text,
  agent: text.nullable(),
  model: text.nullable(),
  thinking: text.nullable(),
  mode: z.enum(MODES).nullable(),
  state: z.enum(["idle", "running", "waiting"]),
  /** Set while the thread's turn waits for quota. */
  pausedUntil: timestamp.optional(),
  /** Counts the messages that no agent has read yet. */
  queued: count,
  /** The usage of the whole thread, including its subagents. */
  usage: Usage,
  /** A subagent's thread names the thread that started it. */
  parent: text.optional(),
  /** `outcome` and `reasonCode` say how the last turn ended, and why. They are absent while a turn runs. */
  outcome: Outcome.optional(),
  reasonCode: Reason.shape.code.optional(),
  archived: z.boolean(),
  worktree: z.object({ origin: text, branch: text }).optional(),
  updatedAt: timestamp,
});
export type ThreadSummary = z.infer<typeof ThreadSummary>;

export const ThreadView = ThreadSummary.extend({
  seq: count,
  /** The running turn, or else the last turn with its ending. `seq` is that of its `turn.started` event. */
  turn: z.object({ id: text, number: count, seq: count, ending: Ending.optional() }).optional(),
  requests: z.array(
    z.discriminatedUnion("kind", [Approval.extend({ request: text }), Question.extend({ request: text })]),
  ),
});
export type ThreadView = z.infer<typeof ThreadView>;

/** Gives a thread's new summary, or the id of a thread that was deleted. */
export const ListChange = z.union([z.object({ thread: ThreadSummary }), z.object({ removed: text })]);
export type ListChange = z.infer<typeof ListChange>;

export const QueuedMessage = z.object({ id: text, text, status: z.enum(["starting", "steering", "queued", "held"]) });
export type QueuedMessage = z.infer<typeof QueuedMessage>;

export const TurnSummary = z.object({
  number: count,
  /** The `seq` of the turn's `turn.started` event. */
  seq: count,
  title: text,
  changedFiles: count,
  filesRewound: z.boolean(),
  conversationRewound: z.boolean(),
});
export type TurnSummary = z.infer<typeof TurnSummary>;

export const Changes = z.object({
  files: z.array(ChangedFile),
  /** Each sentence names something that `files` may lack. */
  gaps: texts,
});
export type Changes = z.infer<typeof Changes>;

export const Removed = z.object({
  thread: text,
  /** The worktree's branch is kept if it has commits of its own. */
  keptBranch: text.optional(),
  /** These new branches hold the commits and staged files that only the worktree had. `repository` is a folder. */
  savedBranches: z.array(z.object({ repository: text, branch: text })).optional(),
  /** The trash entry with the worktree's files that git cannot restore. */
  trashed: TrashEntry.optional(),
  /** These other threads worked in the worktree, and now have no folder. */
  stranded: texts.optional(),
});
export type Removed = z.infer<typeof Removed>;

export const SearchHit = z.object({
  thread: text,
  title: text,
  cwd: text,
  seq: count,
  at: timestamp,
  kind: z.enum(["title", "message", "reply", "call", "output"]),
  snippet: text,
  /** The positions of the matching words in `snippet`. */
  matches: z.array(z.object({ start: count, end: count })),
});
export type SearchHit = z.infer<typeof SearchHit>;

export const Imported = z.object({
  thread: text,
  /** False if a thread already had the history, in which case nothing was imported. */
  isNew: z.boolean(),
  turns: count,
  /** Counts the lines that were incomplete or not understood. */
  skipped: count,
  /** Each of these sentences names something that the export allowed and this home does not. */
  restrictions: texts.optional(),
});
export type Imported = z.infer<typeof Imported>;

export const DailyUsage = Usage.extend({
  /** The day is written as `2030-01-31`. */
  day: text,
  agent: text,
  turns: count,
});
export type DailyUsage = z.infer<typeof DailyUsage>;

export const FolderListing = z.object({
  /** The path is absolute, and its links are resolved. */
  path: text,
  folders: texts,
  isRepository: z.boolean(),
});
export type FolderListing = z.infer<typeof FolderListing>;
