// What the host can do with a thread's worktree. The "checkout" is the person's folder that the worktree came from.
import type { TrashEntry } from "../../api/storage.ts";
import type { Skipped, Span, Worktree } from "../../thread/folder-events.ts";
import type { ApplyFacts } from "../../thread/rules/apply.ts";
import type { GitContext } from "../git/git.ts";

export interface WorktreeOptions {
  base?: string;
  /** Patterns for files to copy from the checkout, such as `.env`. */
  copy: string[];
  /** Without a `base`, the worktree starts at the commit that this folder's HEAD had at that moment, or has now. */
  startLike?: { folder: string; moment?: PointInTime };
  /** Called before anything is made, so that the caller can record what a crash would leave behind. */
  onPlanned?(plan: WorktreePlan): void;
}

/** The facts that are needed to remove a worktree, even one that is half made. */
export type WorktreePlan = Pick<Worktree, "origin" | "root" | "branch" | "base">;

/** `reflog` is the length that the reflog of the folder's HEAD had at the time `at`. */
export interface PointInTime {
  at: number;
  reflog?: number;
}

export interface Comparison {
  /** The span from the base to the worktree. It has only the files that differ, as git would commit them. */
  span: Span;
  skipped: Skipped[];
}

/** The files of one repository that both sides have changed in ways that do not merge. */
export interface Conflict {
  /** The repository's path in the worktree, with a final slash. It is empty for the top repository. */
  repository: string;
  /** The checkout's branch, or its commit if it is on no branch. It is absent for files outside any repository. */
  revision?: string;
  files: string[];
  /** Those `files` that have uncommitted changes in the checkout. Merging `revision` would not bring those changes. */
  uncommitted: string[];
}

/** `span` is the change to make in the checkout. */
export type ApplyPlan =
  (ApplyFacts & { span: Span }) | (Pick<ApplyFacts, "folder" | "branch"> & { conflicts: Conflict[] });

export interface RemovedWorktree {
  /** True if the worktree's branch was not deleted, as when it has commits that no other branch has. */
  keepsBranch: boolean;
  /** These new branches hold commits and staged files that only the worktree had. */
  savedBranches: { repository: string; branch: string }[];
  trashed?: TrashEntry;
}

/** Each call asks git again for the merge base and for the changes that are not yet applied. */
export interface Worktrees {
  /** Makes a worktree of `origin`. The returned `cwd` is the thread's folder in the worktree. */
  addWorktree(
    context: GitContext,
    origin: string,
    options: WorktreeOptions,
  ): Promise<{ worktree: Worktree; cwd: string }>;
  compareWorktree(context: GitContext, worktree: Worktree): Promise<Comparison>;
  /** Plans an apply, changing no file. `earlier` lists earlier applies, newest first, used only as merge bases. */
  planApply(context: GitContext, worktree: Worktree, earlier: Span[]): Promise<ApplyPlan>;
  /** Returns the files whose changes are neither in the checkout nor on another branch, local or remote. */
  unappliedFiles(context: GitContext, worktree: Worktree): Promise<string[]>;
  /** Removes a worktree. Without `force`, whatever git could not restore first goes to a branch or to the trash. */
  removeWorktree(context: GitContext, worktree: WorktreePlan, options?: { force?: boolean }): Promise<RemovedWorktree>;
}
