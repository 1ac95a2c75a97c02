// The events about a thread's folder: snapshots, rewinds and worktrees. A field named `tree` holds a snapshot's id.
import * as z from "zod";
import { count, event, flag, folder, name, objectId, text, texts, time } from "./fields.ts";
import { RewindScope } from "./shared.ts";

/** Says how a file differs between two snapshots. */
export const ChangedFile = z.object({
  /** The path is relative to the thread's folder. */
  path: text,
  change: z.enum(["added", "changed", "deleted"]),
  /** A renamed file has its old path here. It is listed once, under its new path, as "changed". */
  from: text.optional(),
  /** `added` and `removed` count lines. A binary file has neither. */
  added: count.optional(),
  removed: count.optional(),
});
export type ChangedFile = z.infer<typeof ChangedFile>;

export const FileList = z.object({
  /** The list may be truncated. */
  files: z.array(ChangedFile),
  /** Counts all the files, including those that are not listed. */
  count,
  /** Counts the changed lines of all the files, listed or not. Only a truncated list has `totals`. */
  totals: z.object({ added: count, removed: count }).optional(),
});
export type FileList = z.infer<typeof FileList>;

/** Names a file or folder that a snapshot leaves out. Changes to it are not seen, and cannot be undone. */
export const Skipped = z.object({ path: text, why: text });
export type Skipped = z.infer<typeof Skipped>;

/** A span is the changes from one snapshot to another. */
export const Span = z.object({ from: objectId, to: objectId });
export type Span = z.infer<typeof Span>;

/** A span of the agent's own changes. `stays` means its files exist nowhere else, so no rewind reverts it. */
export const OwnSpan = Span.extend({ stays: flag });
export type OwnSpan = z.infer<typeof OwnSpan>;

/** Records the time just before a span's first snapshot, and the length that HEAD's reflog had then. */
export const SpanMark = z.object({
  at: time,
  reflog: count.optional(),
  /** The commit that was being merged or rebased, if git had stopped in the middle of that. */
  merging: name.optional(),
});
export type SpanMark = z.infer<typeof SpanMark>;

export const Worktree = z.object({
  /** The thread was started in this folder, and `apply` brings its changes here. */
  origin: folder,
  /** The worktree's top folder. The thread's folder has the same path below it as `origin` has in the checkout. */
  root: folder,
  branch: name,
  /** The checkout was on this branch when the worktree was made. */
  originBranch: name.optional(),
  /** The branch began at this commit. A diff or an apply works out its own base, which may be another commit. */
  base: name,
  /** The changes from `baseTree` to `tree` were uncommitted in the checkout, and the worktree began with them. */
  tree: objectId,
  baseTree: objectId.optional(),
  /** In a fork, `sequel` has the changes that the source thread made in the turns that the fork leaves out. */
  sequel: z.array(Span).optional(),
});
export type Worktree = z.infer<typeof Worktree>;

/** Describes a commit that a turn made. */
export const Commit = z.object({
  id: objectId,
  /** The commit that the branch pointed at before this one. It is all zeros if the branch had no commit. */
  before: objectId,
  subject: text,
  /** The path of a nested repository. Without it, the commit is in the repository of the thread's folder. */
  repository: text.regex(/^(?!(.*\/)?\.\.(\/|$))[^\0]+$/s, "expected a path inside the folder").optional(),
});
export type Commit = z.infer<typeof Commit>;

/** Moves the checked-out branch from one commit to another. `branch` is "HEAD" if HEAD is detached. */
export const HeadMove = z.object({ repository: Commit.shape.repository, branch: name, from: objectId, to: objectId });
export type HeadMove = z.infer<typeof HeadMove>;

/** Holds warnings about a span, as sentences for a person. */
export const Caveats = z.object({
  /** Each sentence names a change whose author is not certain. */
  doubts: texts.optional(),
  /** Each sentence names something that a rewind cannot take back. */
  staying: texts.optional(),
});
export type Caveats = z.infer<typeof Caveats>;

export const SpanEnd = z.object({
  number: count,
  tree: objectId,
  ...FileList.shape,
  ...Caveats.shape,
  /** The changes in the span that the agent made. Without `spans`, the whole span counts as the agent's. */
  spans: z.array(OwnSpan).optional(),
  commits: z.array(Commit).optional(),
  skipped: z.array(Skipped).optional(),
  /** Set if another span begins at the same snapshot, as happens when a wait for a person begins or ends. */
  next: SpanMark.optional(),
});
export type SpanEnd = z.infer<typeof SpanEnd>;

/** Lists the files that Tiller is about to change. It is recorded first, so the next host can finish after a crash. */
export const Writing = FileList.extend({
  folder,
  span: Span,
  /** These branches are moved before the files are written. */
  heads: z.array(HeadMove).optional(),
});
export type Writing = z.infer<typeof Writing>;

const Rewind = z.object({
  /** The number of the first turn that is taken back. */
  to: count,
  scope: RewindScope,
  /** No agent is shown the events from this `seq` up to the rewind. */
  hides: count.optional(),
  /** The continuation keys of the conversations that saw hidden events, and so cannot be resumed. */
  retired: texts.optional(),
  /** The file changes of these turns are reverted. */
  reverts: z.array(count).optional(),
  writing: Writing.optional(),
});
export type Rewind = z.infer<typeof Rewind>;

export const FolderEvent = z.discriminatedUnion("type", [
  // The snapshot is taken before the turn can change anything. A turn that changes nothing records none.
  event("snapshot.started", {
    number: count,
    tree: objectId,
    mark: SpanMark.optional(),
    /** The name of the outside agent's driver. It is absent when the native agent runs the turn. */
    driver: name.optional(),
  }),
  // `files` lists all that the turn has changed so far.
  event("snapshot.ended", SpanEnd.shape),
  event("snapshot.missed", { number: count, why: text }),
  // The project was moved. A thread in a worktree keeps its `cwd`, and gets another `origin`.
  event("thread.relocated", { cwd: folder, origin: folder.optional() }),
  event("thread.rewound", Rewind.shape),
  // `rewind` is the `seq` of the `thread.rewound` event.
  event("rewind.undone", { rewind: count, to: count, writing: Writing.optional() }),
  // The checkout now has all the changes from `baseTree` to `tree`. `baseTree` defaults to the worktree's first `tree`.
  event("worktree.applied", { tree: objectId, baseTree: objectId.optional(), writing: Writing.optional() }),
  // Reports the outcome of the last `writing`. The `untouched` files were skipped, since somebody else changed them.
  event("files.written", { untouched: texts, error: text.optional() }),
]);
