// Snapshots of folders, and what can be done with two of them. A `tree` is a snapshot's id.

import type { ChangedFile, Skipped, Span } from "../thread/folder-events.ts";
import type { Authorship } from "./authorship/port.ts";
import type { GitContext } from "./git/context.ts";
import type { Worktrees } from "./worktree/port.ts";

export type { GitContext };

export interface Snapshot {
  tree: string;
  skipped: Skipped[];
}

/** `span` goes from the folder as it is to the folder as it should be. Nothing in the folder has been touched. */
export type Merge = { span: Span } | { conflicts: string[] };

/** Says whether a file's content must stay in this home. The path is relative to the snapshot's folder. */
export type Hides = (path: string) => boolean;

/** Every method rejects with a `Failure` that says why it cannot work. A tree lasts while some thread keeps it. */
export interface Workspace extends Worktrees, Collector {
  /** The thread keeps the tree. */
  snapshot(gitContext: GitContext, folder: string): Promise<Snapshot>;
  /** The net change of spans that follow one another, without what happened between them. */
  changes(gitContext: GitContext, spans: Span[]): Promise<ChangedFile[]>;
  /** The same as a patch that `git apply` takes, binary files included. */
  patch(gitContext: GitContext, spans: Span[], paths?: string[], hides?: Hides): AsyncIterable<Buffer>;
  /** What was ignored or skipped at the span's start, and is no longer there as such. No snapshot has what it held. */
  lost(gitContext: GitContext, span: Span): Promise<string[]>;
  /** Plans to make each span's change in the folder, in order, around whatever else has changed there. */
  merge(gitContext: GitContext, folder: string, spans: Span[]): Promise<Merge>;
  /** Carries out a merge, also again after a crash. Returns the files at neither end of it, which it leaves alone. */
  apply(gitContext: GitContext, folder: string, span: Span): Promise<string[]>;
  authorship: Authorship;

  /** Has the thread keep all that another one keeps. */
  share(gitContext: GitContext, from: string): Promise<void>;
  /** For each tree that the thread keeps, one without the hidden files. The thread keeps those too. */
  redact(gitContext: GitContext, hides: Hides | undefined): Promise<Map<string, string>>;
  /** Trees that the thread keeps, as bytes that `unpack` takes in another home. */
  pack(gitContext: GitContext, trees: string[]): AsyncIterable<Buffer>;
  unpack(gitContext: GitContext, bytes: AsyncIterable<Buffer>): Promise<void>;
  /** Frees the space of all that only this thread keeps. */
  release(gitContext: GitContext): Promise<void>;

  /** Links a worktree to its repository again, which has been moved and now holds the folder `origin`. */
  repairWorktree(gitContext: GitContext, root: string, origin: string): Promise<void>;
}

/** A thread that keeps snapshots. `changedAt` is when it last gained one. */
export interface RetainedSnapshots {
  thread: string;
  trees: string[];
  changedAt: number;
}

export interface Collector {
  keepers(): Promise<RetainedSnapshots[]>;
  /** The thread lets go of every other tree. No space is freed until the next sweep. */
  keepOnly(gitContext: GitContext, trees: string[]): Promise<void>;
  /** Returns the bytes that it freed. `ifDue` does nothing unless a thread has let go of something. */
  sweep(gitContext: GitContext, when: "always" | "ifDue"): Promise<number>;
  /** About how many bytes a sweep would free, if these threads kept only these trees. */
  sweepable(gitContext: GitContext, plan: ReadonlyMap<string, string[]>): Promise<number>;
  /** Those of a thread's trees that have been freed. */
  freed(gitContext: GitContext, trees: string[]): Promise<string[]>;
}
