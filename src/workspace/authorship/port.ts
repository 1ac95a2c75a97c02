// This part of the workspace separates the agent's changes from everybody else's, and undoes the agent's commits.
import type { Commit, HeadMove, OwnSpan, Span, SpanMark } from "../../thread/folder-events.ts";
import type { GitContext } from "../git/git.ts";

/** A path's state just before or after a tool call. `file` is absent if no file existed. */
export interface FileState {
  /** The stamp changes whenever anything about the file changes. */
  stamp: string;
  firstSeenAt: number;
  lastSeenAt: number;
  file?: { content: Buffer; permissions: number; changedAt: number };
}

/** A change was made between `from` and `to`. The period is exact if it comes from the file's own timestamp. */
export interface Period {
  /** The file was last seen without the change at this time. */
  after: number;
  from: number;
  to: number;
  isExact: boolean;
}

/** "agent" and "probably agent" count as the agent's work. The person is warned about both "probably" cases. */
export type Author = "agent" | "probably agent" | "probably other" | "other";

export interface Evidence {
  since: SpanMark;
  /** Maps an absolute path to its states, oldest first. */
  states: ReadonlyMap<string, FileState[]>;
  /** Decides who changed the file at this absolute path during the period. */
  judge(path: string, period: Period): Author;
}

/** All paths here are relative to the thread's folder. */
export interface Attribution {
  /** These spans hold only the agent's changes. */
  spans: OwnSpan[];
  commits: Commit[];
  /** These files count as the agent's, though they may hold somebody else's work. */
  included: string[];
  /** These files do not count as the agent's, though they may hold its work. */
  excluded: string[];
  /** A pull, merge, rebase, checkout or clone changed these files. */
  fromGit: string[];
  /** The agent moved these files here from somewhere that no snapshot covers. */
  onlyCopies: string[];
  /** The agent changed these files, but no snapshot holds them. */
  unrecorded: string[];
}

/** `kept` lists the commits that cannot be undone, each with the reason. */
export interface Uncommit {
  moves: HeadMove[];
  kept: { commit: Commit; why: string }[];
}

export interface Authorship {
  /** Returns the reflog's length and any unfinished merge, to be recorded at the start of a span. */
  markRepository(folder: string): Promise<Omit<SpanMark, "at">>;
  /** Reads a path's state, reusing `known` if unchanged. Returns undefined for a large, special or unreadable file. */
  inspect(path: string, known?: FileState): Promise<FileState | undefined>;
  /**
   * Splits a span's changes by author. Call it right after the span's last snapshot. The thread keeps the snapshots
   * that the result names.
   */
  attribute(context: GitContext, folder: string, span: Span, evidence: Evidence): Promise<Attribution>;
  /** Copies a file to the trash and returns the entry's id. It skips a file that the snapshot `tree` covers. */
  keepCopy(context: GitContext, path: string, folder: string, tree: string | undefined): Promise<string | undefined>;
  /** Finds the files that the span would delete from the folder, and copies them to the trash. */
  keepDeleted(context: GitContext, folder: string, span: Span): Promise<void>;
  /** Plans to undo the commits, given oldest first. It stops at one that another branch, a tag or a remote contains. */
  planUncommit(context: GitContext, folder: string, commits: Commit[]): Promise<Uncommit>;
  /** Returns why the branch cannot be moved now, or undefined if it can. */
  objectionToMove(context: GitContext, folder: string, move: HeadMove): Promise<string | undefined>;
  /** Moves the branch and the index, and changes no file. It can be repeated after a crash. */
  moveHead(context: GitContext, folder: string, move: HeadMove): Promise<void>;
}
