// The rule for an apply, which brings a worktree's changes into the checkout that the worktree came from.
import type { Skipped, Span, Worktree, Writing } from "../folder-events.ts";
import { MAX_LISTED_CHANGES } from "../limits.ts";
import { type FolderDecision, writtenBy } from "./rewind.ts";

/** What git says that an apply would do. */
export interface ApplyFacts {
  /** `folder` is the checkout's folder, and `branch` is the branch that the checkout is on. */
  folder: string;
  branch?: string;
  /** All of the worktree's changes that the checkout will then have. The next apply may use them as a merge base. */
  record: Span;
  /** The files that the apply does not bring into the checkout. */
  skipped: Skipped[];
  /** The number of commits that the worktree began with, and that the checkout's branch does not have. */
  inherited: number;
}

/** Builds an apply's event and reply. Without `writing`, the checkout has every change, so there is no event. */
export function decideApply(worktree: Worktree, facts: ApplyFacts, writing: Writing | undefined): FolderDecision {
  const { folder, branch, record, skipped, inherited } = facts;
  const commits = `${inherited} ${inherited === 1 ? "commit" : "commits"}`;
  const extra = `The worktree began with ${commits} that the checkout does not have. Those changes come along too.`;
  const gaps = [
    ...describeBranchChange(worktree, branch),
    ...(writing && inherited > 0 ? [extra] : []),
    ...describeSkipped(skipped),
  ];
  return {
    event: writing && { type: "worktree.applied", baseTree: record.from, tree: record.to, writing },
    reply: { ...writtenBy(writing, gaps), folder, branch },
  };
}

export function describeBranchChange({ originBranch }: Worktree, branch: string | undefined): string[] {
  if (originBranch === undefined || originBranch === branch) return [];
  return [`The checkout is on ${branch ?? "no branch"} now. It was on ${originBranch} when the worktree was made.`];
}

function describeSkipped(skipped: Skipped[]): string[] {
  const named = skipped.slice(0, MAX_LISTED_CHANGES).map(({ path, why }) => `${path} is not brought along: ${why}.`);
  return skipped.length > named.length ? [...named, `${skipped.length - named.length} more are not either.`] : named;
}
