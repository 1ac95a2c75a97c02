// The host's rules for worktrees. What a worktree has changed is asked of git each time, and never read from the log.

import { Failure, messageOf } from "../../base/failure.ts";
import { settingsFor } from "../../config/project/project.ts";
import type { Span, Worktree } from "../../thread/folder-events.ts";
import { shortId, type ThreadState } from "../../thread/state.ts";
import type { GitContext } from "../../workspace/workspace.ts";
import type { WorktreeOptions, WorktreePlan } from "../../workspace/worktree/port.ts";
import { addWorktree } from "../effects/add-worktree.ts";
import { withHomeEffect } from "../effects/journal.ts";
import type { LiveThread } from "../live-thread.ts";
import type { Services } from "../services.ts";

/** At most this many earlier applies are tried as merge bases. */
const MAX_RECORDS = 10;

/** Makes a worktree, and keeps it only if `use` stores a thread with the id in `gitContext`. */
export async function inNewWorktree<Result>(
  services: Services,
  gitContext: GitContext,
  origin: string,
  start: Pick<WorktreeOptions, "base" | "startLike">,
  use: (location: { worktree: Worktree; cwd: string }) => Promise<Result>,
): Promise<Result> {
  const { workspace, system, home } = services;
  const { copy = [] } = (await settingsFor(system.files, home, origin)).worktree;
  return withHomeEffect(services, gitContext.env, addWorktree, async (savePlan) => {
    const onPlanned = (worktree: WorktreePlan) => savePlan({ thread: gitContext.thread, worktree });
    return use(await workspace.addWorktree(gitContext, origin, { ...start, copy, onPlanned }));
  });
}

export function worktreeOf({ worktree }: ThreadState): Worktree {
  if (worktree) return worktree;
  throw new Failure("usage", "This thread has no worktree of its own. Start one that has with: tiller run --worktree");
}

/** Returns the span of each apply, newest first, and then the uncommitted changes that the worktree began with. */
export function appliedRecords({ store }: Services, state: ThreadState): (Span & { seq: number })[] {
  const { tree: start, baseTree = start } = worktreeOf(state);
  const events = store.eventsOfType(state.id, ["worktree.applied", "thread.forked"]);
  // A fork's log begins with its source's, whose applies were of another worktree.
  const own = events.slice(events.findLastIndex(({ type }) => type === "thread.forked") + 1);
  const applies = own.flatMap((event) =>
    event.type === "worktree.applied" ? [{ from: event.baseTree ?? start, to: event.tree, seq: event.seq }] : [],
  );
  return [{ from: baseTree, to: start, seq: 0 }, ...applies].slice(-MAX_RECORDS).reverse();
}

export async function requireApplied({ system, workspace }: Services, thread: LiveThread): Promise<void> {
  const { id, worktree } = thread.state;
  if (worktree === undefined || (await system.files.stat(worktree.root)) === undefined) return;
  const drop = `drop them with: tiller rm --force ${shortId(id)}`;
  const paths = await workspace.unappliedFiles(thread.snapshots.gitContext(), worktree).catch((error) => {
    const advice = `Copy what you need from ${worktree.root}, and ${drop}`;
    throw new Failure("conflict", `Its worktree may have changes (${messageOf(error)}). ${advice}`);
  });
  if (paths.length === 0) return;
  const which = paths.length === 1 ? paths[0] : `${paths[0]} and ${paths.length - 1} more`;
  const advice = `Keep them with: tiller apply ${shortId(id)}   or merge or push its branch, or ${drop}`;
  throw new Failure("conflict", `Its worktree has changes that have not been applied (${which}). ${advice}`);
}

export async function changesSinceBase({ workspace }: Services, thread: LiveThread) {
  const { span, skipped } = await workspace.compareWorktree(thread.snapshots.gitContext(), worktreeOf(thread.state));
  return { spans: [span], gaps: skipped.map(({ path, why }) => `${path} is left out: ${why}.`) };
}
