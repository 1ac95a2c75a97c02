// Undoes a turn's commits by moving the branch, as `git reset` does. The commits stay in the reflog.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { Failure } from "../../base/failure.ts";
import type { Commit, HeadMove } from "../../thread/folder-events.ts";
import { complaintOf } from "../git/git.ts";
import { findRepository } from "../git/ignore-rules.ts";
import { EMPTY_TREE } from "../git/objects.ts";
import type { StoreContext } from "../store/store.ts";
import type { Uncommit } from "./port.ts";
import { isUnborn } from "./reflog.ts";

const UNFINISHED = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply"];
const MOVED_ON = "the branch has moved on, or another is checked out";

/** Opens one of the person's repositories. `repository` is its path from the thread's folder. */
function openRepository(context: StoreContext, folder: string, repository = ".") {
  const cwd = join(folder, repository);
  const run = (...args: string[]) => context.store.git.asUser(context, cwd, args, true);
  const ask = async (...args: string[]) => (existsSync(cwd) ? String((await run(...args)).stdout).trim() : "");
  const head = async () => ({
    branch: (await ask("symbolic-ref", "-q", "HEAD")) || "HEAD",
    id: await ask("rev-parse", "-q", "--verify", "HEAD"),
  });
  /** Moves the index between two commits. It keeps other staged changes, and fails if they conflict. */
  const moveIndex = ({ from, to }: HeadMove, ...flags: string[]) =>
    run("read-tree", "-m", "-i", ...flags, ...[from, to].map((id) => (isUnborn(id) ? EMPTY_TREE : id)));
  return { cwd, run, ask, head, moveIndex };
}

const isAt = (head: string, id: string) => head === (isUnborn(id) ? "" : id);

export async function planUncommit(context: StoreContext, folder: string, commits: Commit[]): Promise<Uncommit> {
  const plan: Uncommit = { moves: [], kept: [] };
  for (const [repository, own] of Map.groupBy(commits, (commit) => commit.repository)) {
    const { run, head } = openRepository(context, folder, repository);
    const { branch, id: from } = await head();
    const taken: Commit[] = [];
    let why = MOVED_ON;
    for (const commit of own.toReversed()) {
      if (commit.id !== (taken[0]?.before ?? from)) continue;
      const { code, stdout } = await run("for-each-ref", "--format=%(refname)", "--contains", commit.id);
      const others = String(stdout)
        .split("\n")
        .filter((ref) => ref !== "" && ref !== branch && ref !== "refs/stash");
      const other = others.find((ref) => ref.startsWith("refs/remotes/")) ?? others[0];
      if (other)
        why = `${other.startsWith("refs/remotes/") ? "it has been pushed to" : "it is also on"} ${shortRef(other)}`;
      if (other || code !== 0) break;
      taken.unshift(commit);
    }
    const move = taken[0] && { repository, branch, from, to: taken[0].before };
    const objection = move && (await objectionToMove(context, folder, move));
    if (move && !objection) plan.moves.push(move);
    const kept = own.filter((commit) => objection || !taken.includes(commit));
    plan.kept.push(...kept.map((commit) => ({ commit, why: objection ?? why })));
  }
  return plan;
}

export async function objectionToMove(context: StoreContext, folder: string, move: HeadMove) {
  const { cwd, head, moveIndex } = openRepository(context, folder, move.repository);
  const { branch, id } = await head();
  const repository = await findRepository(cwd);
  if (!repository || branch !== move.branch || !isAt(id, move.from)) return MOVED_ON;
  if (UNFINISHED.some((name) => existsSync(join(repository.gitFolder, name)))) return "a merge or rebase is unfinished";
  const trial = await moveIndex(move, "--dry-run");
  return trial.code === 0 ? undefined : `git cannot change the index (${complaintOf(trial).split("\n")[0]})`;
}

export async function moveHead(context: StoreContext, folder: string, move: HeadMove): Promise<void> {
  const { cwd, run, head, moveIndex } = openRepository(context, folder, move.repository);
  const { branch, id } = await head();
  if (branch === move.branch && isAt(id, move.to)) return;
  const failure = (why: string) => new Failure("conflict", `${shortRef(move.branch)} in ${cwd} was not moved: ${why}.`);
  if (branch !== move.branch || !isAt(id, move.from)) throw failure(MOVED_ON);
  // Move the index first, as that step can be repeated after a crash. A moved branch then means both steps are done.
  const index = await moveIndex(move);
  if (index.code !== 0) throw failure(complaintOf(index));
  const update = await run("update-ref", "-m", "tiller: rewind", "HEAD", move.to, move.from);
  if (update.code === 0) return;
  await moveIndex({ ...move, from: move.to, to: move.from });
  throw failure(complaintOf(update));
}

const shortRef = (ref: string) => ref.replace(/^refs\/(heads|remotes|tags)\//, "");
