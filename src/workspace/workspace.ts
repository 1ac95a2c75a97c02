// Declares what the host can do with snapshots of folders. A `tree` is a snapshot's id.

import type { ChangedFile, Skipped, Span } from "../thread/folder-events.ts";
import type { Authorship } from "./authorship/port.ts";
import type { GitContext } from "./git/git.ts";
import type { Worktrees } from "./worktree/port.ts";

export type { GitContext };

export interface Snapshot {
  tree: string;
  skipped: Skipped[];
}

/** A planned merge, not yet written. `span` goes from the folder as it is to the folder as it should be. */
export type Merge = { span: Span } | { conflicts: string[]; isReadOnly?: true };

/** Tells whether a file must be left out of patches and exports. The path is relative to the snapshot's folder. */
export type Hides = (path: string) => boolean;

/** A method that fails rejects with a `Failure` that says why. A tree is not deleted while some thread keeps it. */
export interface Workspace extends Worktrees, Collector {
  /** Takes a snapshot, which the thread then keeps. */
  snapshot(context: GitContext, folder: string): Promise<Snapshot>;
  /** Returns the net change of the spans. Changes made between one span and the next are left out. */
  changes(context: GitContext, spans: Span[]): Promise<ChangedFile[]>;
  /** Returns the spans' net change as a patch that `git apply` takes, binary files included. */
  patch(context: GitContext, spans: Span[], paths?: string[], hides?: Hides): AsyncIterable<Buffer>;
  /** Lists the ignored or skipped files that vanished during the span. No snapshot has their content. */
  lost(context: GitContext, span: Span): Promise<string[]>;
  /** Plans to make each span's change in the folder, in order, while keeping all other changes there. */
  merge(context: GitContext, folder: string, spans: Span[]): Promise<Merge>;
  /**
   * Writes a planned merge, and can be repeated after a crash. A file that matches neither end of the span is left
   * alone, and returned.
   */
  apply(context: GitContext, folder: string, span: Span): Promise<string[]>;
  authorship: Authorship;

  /** Makes the thread keep every tree that the thread `from` keeps. */
  share(context: GitContext, from: string): Promise<void>;
  /** Maps each tree that the thread keeps to a copy without the hidden files. The thread keeps the copies too. */
  redact(context: GitContext, hides: Hides | undefined): Promise<Map<string, string>>;
  /** Serialises trees that the thread keeps, for `unpack` in another home. */
  pack(context: GitContext, trees: string[]): AsyncIterable<Buffer>;
  unpack(context: GitContext, bytes: AsyncIterable<Buffer>): Promise<void>;
  /** Frees the space of everything that only this thread keeps. */
  release(context: GitContext): Promise<void>;

  /** Links a worktree to its repository again after the repository has moved. `origin` is the checkout's new path. */
  repairWorktree(context: GitContext, root: string, origin: string): Promise<void>;
}

/** Lists the trees that a thread keeps. `changedAt` is when it last gained one. */
export interface RetainedSnapshots {
  thread: string;
  trees: string[];
  changedAt: number;
}

export interface Collector {
  listRetained(): Promise<RetainedSnapshots[]>;
  /** Makes the thread keep only these trees. No space is freed until garbage is collected. */
  keepOnly(context: GitContext, trees: string[]): Promise<void>;
  /** Collects garbage, and returns the bytes freed. `ifDue` does nothing unless a thread has dropped a tree. */
  collectGarbage(context: GitContext, when: "always" | "ifDue"): Promise<number>;
  /** Estimates the bytes that would be freed if these threads kept only these trees. */
  collectableBytes(context: GitContext, plan: ReadonlyMap<string, string[]>): Promise<number>;
  /** Returns which of the given trees have been freed. */
  freed(context: GitContext, trees: string[]): Promise<string[]>;
}
