import { join, relative } from "node:path";
import { settingsFor } from "../config/project.ts";
import { Failure, messageOf } from "../thread/failure.ts";
import type { Skipped, Span, Worktree } from "../thread/folder-events.ts";
import { shortId } from "../thread/state.ts";
import type { Errand } from "../workspace/workspace.ts";
import type { LiveThread } from "./live-thread.ts";
import type { Services } from "./services.ts";

/** Makes a worktree, and keeps it only if `use` makes the errand's thread of it. `use` returns that thread. */
export async function inNewWorktree<Made extends { id: string }>(
  { workspace, system, home, log }: Services,
  errand: Errand,
  origin: string,
  base: string | undefined,
  use: (place: { worktree: Worktree; cwd: string }) => Promise<Made>,
): Promise<Made> {
  const { worktree: wishes } = await settingsFor(system.files, home, origin);
  const place = await workspace.addWorktree(errand, origin, { base, copy: wishes.copy ?? [] });
  let made: Made | undefined;
  try {
    made = await use(place);
    return made;
  } finally {
    if (made?.id !== errand.thread) {
      await workspace
        .removeWorktree(errand, place.worktree)
        .then(() => workspace.release(errand))
        .catch(log);
    }
  }
}

/** From what the origin was last given to the worktree as it is now. */
export async function unapplied(
  { workspace }: Services,
  { state: { worktree }, snapshots }: LiveThread,
): Promise<{ span: Span; skipped: Skipped[]; worktree: Worktree }> {
  if (worktree === undefined) {
    throw new Failure(
      "usage",
      "This thread has no worktree of its own. Start one that has with: tiller run --worktree",
    );
  }
  const { tree, skipped } = await workspace.snapshot(snapshots.errand(), worktree.root);
  return { span: { from: worktree.applied ?? worktree.tree, to: tree }, skipped, worktree };
}

/** The top of the repository that the worktree came from. */
export function originRoot({ origin, root }: Worktree, cwd: string): string {
  return join(origin, relative(cwd, root));
}

export async function requireApplied(services: Services, thread: LiveThread): Promise<void> {
  const { id, worktree } = thread.state;
  if (worktree === undefined || (await services.system.files.stat(worktree.root)) === undefined) return;
  const advice = `Keep them with: tiller apply ${shortId(id)}   or drop them with: tiller rm --force ${shortId(id)}`;
  const { span, skipped } = await unapplied(services, thread).catch((error) => {
    throw new Failure("conflict", `Its worktree may have changes (${messageOf(error)}). ${advice}`);
  });
  const files = span.from === span.to ? [] : await services.workspace.changes(thread.snapshots.errand(), [span]);
  const paths = [...files, ...skipped].map(({ path }) => path);
  if (paths.length === 0) return;
  const which = paths.length === 1 ? paths[0] : `${paths[0]} and ${paths.length - 1} more`;
  throw new Failure("conflict", `Its worktree has changes that have not been applied (${which}). ${advice}`);
}

export async function changesSinceBase(
  services: Services,
  thread: LiveThread,
): Promise<{ spans: Span[]; gaps: string[] }> {
  const { span, skipped, worktree } = await unapplied(services, thread);
  return {
    spans: [{ from: worktree.tree, to: span.to }],
    gaps: skipped.map(({ path, why }) => `${path} is left out: ${why}.`),
  };
}
