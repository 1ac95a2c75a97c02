// The log's vocabulary for the thread's folder: snapshots, rewinds and worktrees. A `tree` is a snapshot's id.

/** How a file differs between two snapshots. Its path is relative to the thread's folder. */
export interface ChangedFile {
  path: string;
  change: "added" | "changed" | "deleted";
  /** The old path of a file that was renamed. Such a file is listed once, under its new path, as "changed". */
  from?: string;
  /** Lines. A binary file has neither. */
  added?: number;
  removed?: number;
}

/** A file or folder that a snapshot leaves out, so that changes to it are not seen and cannot be undone. */
export interface Skipped {
  path: string;
  why: string;
}

export interface Worktree {
  /** The folder that the thread was started in, to which `apply` brings its changes. */
  origin: string;
  /** The worktree's top. The thread's folder is as far below it as `origin` is below its repository's. */
  root: string;
  branch: string;
  /** The branch that the checkout was on when the worktree was made. */
  originBranch?: string;
  /** The commit that the branch began at. The base of a diff or an apply is worked out afresh, and may be another. */
  base: string;
  /** From `baseTree` to `tree` are the uncommitted changes that it began with, which came from the checkout. */
  tree: string;
  baseTree?: string;
  /** For a fork: what its source changed in the turns that the fork leaves out. */
  sequel?: Span[];
}

/** From one snapshot to another. */
export interface Span {
  from: string;
  to: string;
}

/** A part of a turn's work. One that `stays` holds the only copy of its files, so no rewind takes it back. */
export interface OwnSpan extends Span {
  stays?: true;
}

/** The moment just before a span's first snapshot, and the length that HEAD's reflog had then. */
export interface SpanMark {
  at: number;
  reflog?: number;
}

/** A commit that a turn made. `before` is where the branch was, and is all zeros if it had no commit. */
export interface Commit {
  id: string;
  before: string;
  subject: string;
  /** The way to a nested repository. Without it, the commit is in the one that holds the thread's folder. */
  repository?: string;
}

/** A change of the commit that the checked-out branch points at. `branch` is "HEAD" if that is detached. */
export interface HeadMove extends Pick<Commit, "repository"> {
  branch: string;
  from: string;
  to: string;
}

/** Sentences about a span. */
export interface Caveats {
  /** Where it is unclear whose a change is. */
  doubts?: string[];
  /** What a rewind cannot take back. */
  staying?: string[];
}

interface SpanEnd extends FileList, Caveats {
  number: number;
  tree: string;
  /** The agent's part of the span. Without it, all of the span counts. */
  spans?: OwnSpan[];
  commits?: Commit[];
  skipped?: Skipped[];
  /** Set where a wait begins or ends: another span begins with the same snapshot. */
  next?: SpanMark;
}

/** A list that may have been cut short. `count` is how many there are in all. */
export interface FileList {
  files: ChangedFile[];
  count: number;
  /** The lines of all the files. Only a list that is cut short has it. */
  totals?: { added: number; removed: number };
}

export const REWIND_SCOPES = ["both", "files", "conversation"] as const;
export type RewindScope = (typeof REWIND_SCOPES)[number];

/** Files that Tiller is about to change. It is recorded first, so that a crash half-way can be made good. */
export interface Writing extends FileList {
  folder: string;
  span: Span;
  /** They are made before the files are written. */
  heads?: HeadMove[];
}

export interface Rewind {
  /** The number of the first turn that is taken back. */
  to: number;
  scope: RewindScope;
  /** The `seq` from which no agent is told the log, up to this event. */
  hides?: number;
  /** The continuation keys of the conversations that saw a part of that. */
  retired?: string[];
  /** The turns whose changes to files are reverted. */
  reverts?: number[];
  writing?: Writing;
}

export type FolderEvent =
  // Taken before the turn could change anything. A turn that changes nothing records none. `driver` is an outside agent's.
  | { type: "snapshot.started"; number: number; tree: string; mark?: SpanMark; driver?: string }
  // The list is of all that the turn has changed so far.
  | ({ type: "snapshot.ended" } & SpanEnd)
  | { type: "snapshot.missed"; number: number; why: string }
  // The project was moved. A thread in a worktree keeps its `cwd`, and gets another `origin`.
  | { type: "thread.relocated"; cwd: string; origin?: string }
  | ({ type: "thread.rewound" } & Rewind)
  // `rewind` is the `seq` of the `thread.rewound`.
  | { type: "rewind.undone"; rewind: number; to: number; writing?: Writing }
  // From `baseTree`, or else from the worktree's first `tree`, to `tree` is all that the checkout has been given.
  | { type: "worktree.applied"; tree: string; baseTree?: string; writing?: Writing }
  // Ends a `writing`. `untouched` had been changed by somebody else meanwhile.
  | { type: "files.written"; untouched: string[]; error?: string };

/** The agent's part of the span that began with the snapshot `from`. */
export function ownSpansOf(from: string, { tree, spans }: SpanEnd): OwnSpan[] {
  return spans ?? (from === tree ? [] : [{ from, to: tree }]);
}
