// What the host can do with a thread's worktree. The "checkout" is the person's folder that the worktree came from.
import type { Environment } from "../../base/environment.ts";
import type { Skipped, Span, Worktree } from "../../thread/folder-events.ts";
import type { GitContext } from "../git/context.ts";
import type { TrashEntry } from "../trash/trash.ts";

export interface WorktreeOptions {
  base?: string;
  /** Files to take along from the checkout, such as `.env`. */
  copy: string[];
  /** Without a `base`, start where the HEAD of this folder was at that moment, or else is now. */
  startLike?: { folder: string; moment?: PointInTime };
}

/** `reflog` is the length that the reflog of the folder's HEAD had at the time `at`. */
export interface PointInTime {
  at: number;
  reflog?: number;
}

export interface Comparison {
  /** From the base to the worktree, with only the files that differ, as git would commit them. */
  span: Span;
  skipped: Skipped[];
}

/** The files of one repository that both sides have changed in ways that do not merge. */
export interface Conflict {
  /** The repository's place in the worktree, with a final slash. It is empty for the top one. */
  repository: string;
  /** The checkout's branch, or its commit if it is on none. Files outside any repository have neither. */
  revision?: string;
  files: string[];
  /** Those of `files` whose changes in the checkout are not committed, so that no merge would bring them. */
  uncommitted: string[];
}

export type ApplyPlan = { folder: string; branch?: string } & (
  | { conflicts: Conflict[] }
  | {
      /** The change to make in `folder`. */
      span: Span;
      /** What to pass in `earlier` next time. */
      record: Span;
      /** What is not brought along. */
      skipped: Skipped[];
      /** How many commits the worktree began with that the checkout's branch does not have. */
      inherited: number;
    }
);

export interface RemovedWorktree {
  /** Whether its branch stays, because it has commits that no other branch has. */
  keepsBranch: boolean;
  /** New branches, for commits and staged files that only the worktree had. */
  savedBranches: { repository: string; branch: string }[];
  trashed?: TrashEntry;
}

export interface Worktrees {
  /** `cwd` is the thread's folder in the worktree. Until `keepWorktree`, a crash leaves the worktree abandoned. */
  addWorktree(
    gitContext: GitContext,
    origin: string,
    options: WorktreeOptions,
  ): Promise<{ worktree: Worktree; cwd: string }>;
  keepWorktree(gitContext: GitContext): Promise<void>;
  /** Removes the worktrees that an earlier host made for threads that it never stored, and returns those ids. */
  removeAbandonedWorktrees(env: Environment, isStored: (thread: string) => boolean): Promise<string[]>;
  compareWorktree(gitContext: GitContext, worktree: Worktree): Promise<Comparison>;
  /** Touches no file. `earlier` has the records of earlier applies, newest first, which serve only as merge bases. */
  planApply(gitContext: GitContext, worktree: Worktree, earlier: Span[]): Promise<ApplyPlan>;
  /** The files whose changes are neither in the checkout nor on another branch, local or remote. */
  unappliedFiles(gitContext: GitContext, worktree: Worktree): Promise<string[]>;
  /** Unless `force` is set, all that git cannot bring back goes to a branch or to the trash first. */
  removeWorktree(gitContext: GitContext, worktree: Worktree, options?: { force?: boolean }): Promise<RemovedWorktree>;
}
