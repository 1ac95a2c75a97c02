// The part of the workspace that tells the agent's changes from everybody else's, and takes back its commits.
import type { Commit, HeadMove, OwnSpan, Span, SpanMark } from "../../thread/folder-events.ts";
import type { GitContext } from "../git/context.ts";

/** A file as it was seen just before or after a call. With no `file`, there was none. */
export interface FileState {
  /** Differs once anything about the file has changed. */
  stamp: string;
  firstSeenAt: number;
  lastSeenAt: number;
  file?: { content: Buffer; permissions: number; changedAt: number };
}

/** When a change was made. It is exact if a file's own times tell, and otherwise as wide as what is known. */
export interface Period {
  /** When the file was last seen without the change. */
  after: number;
  from: number;
  to: number;
  isExact: boolean;
}

/** The first two count as the agent's, and the others do not. The middle two are told to the person. */
export type Author = "agent" | "probably agent" | "probably other" | "other";

export interface Evidence {
  since: SpanMark;
  /** Oldest first, by absolute path. */
  states: ReadonlyMap<string, FileState[]>;
  /** Who changed the file at this absolute path then. */
  judge(path: string, period: Period): Author;
}

/** Each list names files from the folder. */
export interface Attribution {
  /** The agent's part of the span. */
  spans: OwnSpan[];
  commits: Commit[];
  /** Counted as the agent's, though they may hold somebody else's work. */
  included: string[];
  /** Not counted, though they may hold the agent's work. */
  excluded: string[];
  /** Changed by a pull, merge, rebase, checkout or clone. */
  fromGit: string[];
  /** Moved here by the agent from where no snapshot saw them. */
  onlyCopies: string[];
  /** Changed by the agent, and in no snapshot. */
  unrecorded: string[];
}

/** `kept` says for each commit that cannot be taken back why not. */
export interface Uncommit {
  moves: HeadMove[];
  kept: { commit: Commit; why: string }[];
}

export interface Authorship {
  /** The length of HEAD's reflog in the folder's repository. Later entries begin there. */
  reflogSize(folder: string): Promise<number>;
  /** Nothing for what is not a small, ordinary file. It returns `known` if that still holds. */
  inspect(path: string, known?: FileState): Promise<FileState | undefined>;
  /** Call it right after the span's last snapshot. The thread keeps the trees of the result. */
  attribute(gitContext: GitContext, folder: string, span: Span, evidence: Evidence): Promise<Attribution>;
  /** Copies a file to the trash, unless the folder's snapshot `tree` covers it. Returns the id of the entry. */
  keepCopy(gitContext: GitContext, path: string, folder: string, tree: string | undefined): Promise<string | undefined>;
  /** Copies the files that the span would delete from the folder to the trash. */
  keepDeleted(gitContext: GitContext, folder: string, span: Span): Promise<void>;
  /** Plans to take back as many of the commits, given oldest first, as no other branch, tag or remote has. */
  planUncommit(gitContext: GitContext, folder: string, commits: Commit[]): Promise<Uncommit>;
  /** Why the move cannot be made now, if there is a reason. */
  objectionToMove(gitContext: GitContext, folder: string, move: HeadMove): Promise<string | undefined>;
  /** Moves the branch and the index, and no file. It can be repeated after a crash. */
  moveHead(gitContext: GitContext, folder: string, move: HeadMove): Promise<void>;
}
