// Gathers the facts for an apply, which brings a worktree's changes into the checkout that the worktree came from.
import { join } from "node:path";
import { Failure } from "../../base/failure.ts";
import { MAX_LISTED_CHANGES } from "../../thread/limits.ts";
import { decideApply, describeBranchChange } from "../../thread/rules/apply.ts";
import type { FolderDecision } from "../../thread/rules/rewind.ts";
import type { Conflict } from "../../workspace/worktree/port.ts";
import type { LiveThread } from "../live-thread.ts";
import type { Services } from "../services.ts";
import { appliedRecords, worktreeOf } from "./worktrees.ts";
import { listConflicts, planWriting } from "./writing.ts";

export async function planApply(services: Services, thread: LiveThread): Promise<FolderDecision> {
  const worktree = worktreeOf(thread.state);
  const earlier = appliedRecords(services, thread.state);
  const plan = await services.workspace.planApply(thread.snapshots.gitContext(), worktree, earlier);
  const { folder, branch } = plan;
  if ("conflicts" in plan) throw conflictFailure(plan.conflicts, folder, describeBranchChange(worktree, branch));
  const spans = plan.span.from === plan.span.to ? [] : [plan.span];
  return decideApply(worktree, plan, await planWriting(services, thread, "apply", folder, spans));
}

function conflictFailure(conflicts: Conflict[], folder: string, notes: string[]): Failure {
  const files = conflicts.flatMap((conflict) => conflict.files);
  const lines = [
    "Nothing was changed, since these files have been changed on both sides:",
    ...listConflicts(files),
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
