// Plans what a rewind and its undo do about the commits that the turns made.
import type { CommitOutcome } from "../../thread/commands.ts";
import type { Commit, HeadMove, Writing } from "../../thread/folder-events.ts";
import type { LiveThread } from "../live-thread.ts";
import type { Services } from "../services.ts";

const outcomeOf = ({ before: _, ...commit }: Commit, outcome: CommitOutcome["outcome"], why?: string): CommitOutcome =>
  why === undefined ? { ...commit, outcome } : { ...commit, outcome: "unchanged", why };

export async function planUncommit(services: Services, thread: LiveThread, made: Commit[], keeps = false) {
  if (keeps || made.length === 0)
    return { moves: [], commits: made.map((commit) => outcomeOf(commit, "unchanged", "you chose to keep it")) };
  const { authorship } = services.workspace;
  const { moves, kept } = await authorship.planUncommit(thread.snapshots.gitContext(), thread.state.cwd, made);
  const reasons = new Map(kept.map(({ commit, why }) => [commit, why]));
  return { moves, commits: made.map((commit) => outcomeOf(commit, "taken_back", reasons.get(commit))) };
}

/** Plans how an undo restores the commits. `done` are the branch moves of the rewind that is being undone. */
export async function planRecommit({ workspace }: Services, thread: LiveThread, made: Commit[], done: HeadMove[]) {
  const plan: { moves: HeadMove[]; commits: CommitOutcome[] } = { moves: [], commits: [] };
  for (const { from, to, ...head } of done) {
    const move = { ...head, from: to, to: from };
    const why = await workspace.authorship.objectionToMove(thread.snapshots.gitContext(), thread.state.cwd, move);
    if (why === undefined) plan.moves.push(move);
    const own = made.filter(({ repository }) => repository === move.repository);
    const taken = own.slice(
      own.findLastIndex(({ before }) => before === to),
      own.findLastIndex(({ id }) => id === from) + 1,
    );
    plan.commits.push(...taken.map((commit) => outcomeOf(commit, "restored", why)));
  }
  return plan;
}

/** Adds branch moves to `writing`. Without a `writing` it makes one, since a branch can move with no file changed. */
export async function withMoves({ workspace }: Services, thread: LiveThread, heads: HeadMove[], writing?: Writing) {
  if (heads.length === 0) return writing;
  if (writing) return { ...writing, heads };
  const folder = thread.state.cwd;
  const { tree } = await workspace.snapshot(thread.snapshots.gitContext(), folder);
  return { folder, span: { from: tree, to: tree }, files: [], count: 0, heads };
}
