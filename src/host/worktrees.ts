import { join, relative } from "node:path";
import { settingsFor } from "../config/project.ts";
import { Failure } from "../thread/failure.ts";
import type { Skipped, Span, Worktree } from "../thread/folder-events.ts";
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
