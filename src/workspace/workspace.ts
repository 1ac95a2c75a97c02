// Snapshots of folders, and what can be done with two of them. A `tree` is a snapshot's id.

import type { ChangedFile, Skipped, Span } from "../thread/folder-events.ts";
import type { Authorship } from "./authorship/port.ts";
import type { Errand } from "./git/context.ts";
import type { Worktrees } from "./worktree/port.ts";

export type { Errand };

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
  snapshot(errand: Errand, folder: string): Promise<Snapshot>;
  /** The net change of spans that follow one another, without what happened between them. */
  changes(errand: Errand, spans: Span[]): Promise<ChangedFile[]>;
  /** The same as a patch that `git apply` takes, binary files included. */
  patch(errand: Errand, spans: Span[], paths?: string[], hides?: Hides): AsyncIterable<Buffer>;
  /** What was ignored or skipped at the span's start, and is no longer there as such. No snapshot has what it held. */
  lost(errand: Errand, span: Span): Promise<string[]>;
  /** Plans to make each span's change in the folder, in order, around whatever else has changed there. */
  merge(errand: Errand, folder: string, spans: Span[]): Promise<Merge>;
  /** Carries out a merge, also again after a crash. Returns the files at neither end of it, which it leaves alone. */
  apply(errand: Errand, folder: string, span: Span): Promise<string[]>;
  authorship: Authorship;

  /** Has the thread keep all that another one keeps. */
  share(errand: Errand, from: string): Promise<void>;
  /** For each tree that the thread keeps, one without the hidden files. The thread keeps those too. */
  redact(errand: Errand, hides: Hides | undefined): Promise<Map<string, string>>;
  /** Trees that the thread keeps, as bytes that `unpack` takes in another home. */
  pack(errand: Errand, trees: string[]): AsyncIterable<Buffer>;
  unpack(errand: Errand, bytes: AsyncIterable<Buffer>): Promise<void>;
  /** Frees the space of all that only this thread keeps. */
  release(errand: Errand): Promise<void>;

  /** Links a worktree to its repository again, which has been moved and now holds the folder `origin`. */
  repairWorktree(errand: Errand, root: string, origin: string): Promise<void>;
}

/** A thread that keeps snapshots. `changedAt` is when it last gained one. */
export interface Keeper {
  thread: string;
  trees: string[];
  changedAt: number;
}

export interface Collector {
  keepers(): Promise<Keeper[]>;
  /** The thread lets go of every other tree. No space is freed until the next sweep. */
  keepOnly(errand: Errand, trees: string[]): Promise<void>;
  /** Returns the bytes that it freed. `ifDue` does nothing unless a thread has let go of something. */
  sweep(errand: Errand, when: "always" | "ifDue"): Promise<number>;
  /** About how many bytes a sweep would free, if these threads kept only these trees. */
  sweepable(errand: Errand, plan: ReadonlyMap<string, string[]>): Promise<number>;
  /** Those of a thread's trees that have been freed. */
  freed(errand: Errand, trees: string[]): Promise<string[]>;
}
