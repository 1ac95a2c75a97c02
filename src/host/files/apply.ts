// Brings a worktree's changes into the checkout that it came from.
import { join } from "node:path";
import { Failure } from "../../base/failure.ts";
import type { Replies } from "../../thread/commands.ts";
import type { EventBody } from "../../thread/events.ts";
import type { Skipped, Worktree } from "../../thread/folder-events.ts";
import { MAX_LISTED_CHANGES } from "../../thread/limits.ts";
import type { Conflict } from "../../workspace/worktree/port.ts";
import type { LiveThread } from "../live-thread.ts";
import type { Services } from "../services.ts";
import { appliedRecords, worktreeOf } from "./worktrees.ts";
import { planWriting, writtenBy } from "./writing.ts";

interface ApplyDecision {
  event?: EventBody;
  reply: Replies["apply"];
}

const MAX_NAMED = 50;

export async function apply(services: Services, thread: LiveThread): Promise<ApplyDecision> {
  const worktree = worktreeOf(thread.state);
  const earlier = appliedRecords(services, thread.state);
  const plan = await services.workspace.planApply(thread.snapshots.gitContext(), worktree, earlier);
  const { folder, branch } = plan;
  const moved = branchChange(worktree, branch);
  if ("conflicts" in plan) throw conflictFailure(plan.conflicts, folder, moved);

  const { span, record, skipped, inherited } = plan;
  const writing = await planWriting(services, thread, "apply", folder, span.from === span.to ? [] : [span]);
  const commits = `${inherited} ${inherited === 1 ? "commit" : "commits"}`;
  const extra = `The worktree began with ${commits} that the checkout does not have. Those changes come along too.`;
  const gaps = [...moved, ...(writing && inherited > 0 ? [extra] : []), ...notBrought(skipped)];
  return {
    event: writing && { type: "worktree.applied", baseTree: record.from, tree: record.to, writing },
    reply: { ...writtenBy(writing, gaps), folder, branch },
  };
}

function branchChange({ originBranch }: Worktree, branch: string | undefined): string[] {
  if (originBranch === undefined || originBranch === branch) return [];
  return [`The checkout is on ${branch ?? "no branch"} now. It was on ${originBranch} when the worktree was made.`];
}

function notBrought(skipped: Skipped[]): string[] {
  const named = skipped.slice(0, MAX_LISTED_CHANGES).map(({ path, why }) => `${path} is not brought along: ${why}.`);
  return skipped.length > named.length ? [...named, `${skipped.length - named.length} more are not either.`] : named;
}

function conflictFailure(conflicts: Conflict[], folder: string, notes: string[]): Failure {
  const files = conflicts.flatMap((conflict) => conflict.files);
  const names = files.slice(0, MAX_NAMED).map((path) => `  ${path.includes("\n") ? JSON.stringify(path) : path}`);
  const lines = [
    "Nothing was changed, since these files have been changed on both sides:",
    ...names,
    ...(files.length > names.length ? [`  and ${files.length - names.length} more`] : []),
    ...notes,
    ...conflicts.flatMap((conflict) => adviceFor(conflict, folder)),
    "Then apply again.",
  ];
  return new Failure("conflict", lines.join("\n"), { files: files.slice(0, MAX_LISTED_CHANGES) });
}

function adviceFor({ repository, revision, uncommitted }: Conflict, folder: string): string[] {
  const copy = join(folder, repository).replace(/(?<=.)\/$/, "");
  if (revision === undefined) return [`Ask the agent to add to its own files the changes that those in ${copy} have.`];
  // A nested repository is a clone, which does not see the checkout's new commits until it fetches them.
  const how = repository
    ? `in ${repository}, pull ${revision} there from ${copy}`
    : `and merge ${revision} (or rebase on it)`;
  const ask = `Ask the agent to commit its work ${how}, and to resolve the conflicts.`;
  if (uncommitted.length === 0) return [ask];
  const which = uncommitted.length === 1 ? uncommitted[0] : `${uncommitted[0]} and ${uncommitted.length - 1} more`;
  return [`First commit your own changes to ${which}, so that the agent can merge them.`, ask];
}
