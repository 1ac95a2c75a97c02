// This part of the workspace separates the agent's changes from everybody else's, and undoes the agent's commits.
import type { Commit, HeadMove, OwnSpan, Span, SpanMark } from "../../thread/folder-events.ts";
import type { GitContext } from "../git/git.ts";

/** This is a path's state just before or after a tool call. `file` is absent if no file existed. */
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

/** The first two count as the agent's work, and the others do not. The person is warned about the "probably" cases. */
export type Author = "agent" | "probably agent" | "probably other" | "other";

export interface Evidence {
  since: SpanMark;
  /** This maps an absolute path to its states, oldest first. */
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
  /** Records how the folder's repository stands at the start of a span. */
  markRepository(folder: string): Promise<Omit<SpanMark, "at">>;
  /** Returns undefined unless the file is missing, or small and regular. Returns `known` if nothing changed. */
  inspect(path: string, known?: FileState): Promise<FileState | undefined>;
  /** Call this right after the span's last snapshot. The thread keeps the snapshots that the result names. */
  attribute(context: GitContext, folder: string, span: Span, evidence: Evidence): Promise<Attribution>;
  /** Copies a file to the trash, unless the snapshot `tree` covers it. Returns the id of the trash entry. */
  keepCopy(context: GitContext, path: string, folder: string, tree: string | undefined): Promise<string | undefined>;
  /** Finds the files that the span would delete from the folder, and copies them to the trash. */
  keepDeleted(context: GitContext, folder: string, span: Span): Promise<void>;
  /** Plans to undo the commits, given oldest first. It stops at one that another branch, a tag or a remote contains. */
  planUncommit(context: GitContext, folder: string, commits: Commit[]): Promise<Uncommit>;
  /** Returns why the move cannot be made now, or undefined if it can. */
  objectionToMove(context: GitContext, folder: string, move: HeadMove): Promise<string | undefined>;
  /** Moves the branch and the index, and changes no file. It can be repeated after a crash. */
  moveHead(context: GitContext, folder: string, move: HeadMove): Promise<void>;
}
