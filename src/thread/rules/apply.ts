// The rule for an apply, which brings a worktree's changes into the checkout that the worktree came from.
import type { Skipped, Span, Worktree, Writing } from "../folder-events.ts";
import { MAX_LISTED_CHANGES } from "../limits.ts";
import { type FolderDecision, writtenBy } from "./rewind.ts";

/** What git says that an apply would do. */
export interface ApplyFacts {
  /** These are the checkout's folder, and the branch that it is on. */
  folder: string;
  branch?: string;
  /** The next apply may use this as a merge base. */
  record: Span;
  /** These files are not brought along. */
  skipped: Skipped[];
  /** The worktree began with this many commits that the checkout's branch does not have. */
  inherited: number;
}

/** `writing` is undefined if the checkout has all of the changes already. Nothing is recorded then. */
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
