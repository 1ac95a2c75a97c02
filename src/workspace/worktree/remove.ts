// Removes a worktree. Every step can be repeated, so the next removal finishes an interrupted one.
import { existsSync } from "node:fs";
import { mkdir, readdir, readFile, realpath, rename } from "node:fs/promises";
import { basename, dirname, join, normalize, resolve } from "node:path";
import { Failure, reasonOf } from "../../base/failure.ts";
import { unlessMissing } from "../../system/files/files.ts";
import { removeTree } from "../../system/files/remove-tree.ts";
import { moveTree } from "../file-tree.ts";
import { type GitFolders, repositoryAt } from "../git/ignore-rules.ts";
import { onDisk } from "../git/paths.ts";
import { lock } from "../store/lock.ts";
import type { SnapshotStore, StoreContext } from "../store/store.ts";
import { Trash } from "../trash/trash.ts";
import { checkoutGit, checkoutOf, looseGitFolder, partsOf } from "./parts.ts";
import type { RemovedWorktree, WorktreePlan } from "./port.ts";
import { type Rescue, rescue, rescueHead } from "./rescue.ts";
import { commitNamed } from "./user-git.ts";

const MODULES = ".git-modules";

export async function removeWorktree(
  context: StoreContext,
  worktree: WorktreePlan,
  { force = false } = {},
): Promise<RemovedWorktree> {
  const { store, thread } = context;
  const { root, branch } = worktree;
  // An imported thread can name any folder and branch, so only Tiller's own worktrees are removed.
  if (normalize(root) !== root || dirname(root) !== (await worktreesOf(store))) {
    return { keepsBranch: true, savedBranches: [] };
  }
  // The worktree is renamed first, or a half-finished removal would look as if the agent had deleted the files.
  const aside = `${root}.removing`;
  const folder = [root, aside].find((path) => existsSync(path));
  const checkout = await checkoutOf(worktree);
  const repository = checkout ?? (folder === undefined ? undefined : await repositoryAt(folder));
  const { savedBranches, leftovers } = await save(context, worktree, folder, force);
  if (folder === root) {
    await removeTree(aside);
    await rename(root, aside);
  }

  const adminFolder = repository && (await adminFolderOf(repository, root));
  // Git keeps the repositories of submodules in `modules`, if they were initialised from inside the worktree.
  if (!force && adminFolder && existsSync(join(adminFolder, "modules"))) {
    await mkdir(aside, { recursive: true });
    await moveTree(join(adminFolder, "modules"), join(aside, MODULES), join(aside, `${MODULES}.partial`));
  }
  const paths = force ? [] : [...leftovers, MODULES].map((path) => onDisk(aside, path));
  const restoreTo = checkout?.top ?? worktree.origin;
  const entry = await new Trash(store.home).put(paths, { thread, reason: "rm", folder: aside, restoreTo });
  await removeTree(aside);
  await removeTree(looseGitFolder(root));
  if (adminFolder) {
    using _lock = await lockWorktrees(context);
    await removeTree(adminFolder);
  }
  const isLoose = repository?.gitFolder === looseGitFolder(root);
  const keepsBranch = repository !== undefined && !isLoose && !(await removeBranch(context, repository, branch));
  return { keepsBranch, savedBranches, trashed: entry.files.length > 0 ? entry : undefined };
}

async function save(context: StoreContext, worktree: WorktreePlan, folder: string | undefined, force: boolean) {
  const nothing: Rescue = { savedBranches: [], leftovers: [] };
  if (folder === undefined) return nothing;
  const parts = await partsOf(context, worktree, folder).catch(() => undefined);
  if (force) return parts ? rescueHead(context, parts[0], worktree.branch).catch(() => nothing) : nothing;
  // If git cannot read the worktree, every file goes to the trash.
  if (parts === undefined) return { ...nothing, leftovers: await readdir(folder, "latin1") };
  return rescue(context, parts, worktree.branch).catch((error: unknown) => {
    const { code, message } = reasonOf(error);
    const cause = `The worktree ${folder} stays, since its commits or staged files could not be saved.`;
    throw new Failure(code, `${cause} ${message}`);
  });
}

/**
 * Finds git's administrative folder for the worktree, so that it can be deleted directly. `git worktree remove` fails
 * on a half-created worktree, and `git worktree prune` would remove other worktrees' folders too.
 */
async function adminFolderOf({ commonFolder }: GitFolders, root: string): Promise<string | undefined> {
  for (const name of (await unlessMissing(readdir(join(commonFolder, "worktrees")))) ?? []) {
    const folder = join(commonFolder, "worktrees", name);
    const pointer = name.startsWith(basename(root)) && (await unlessMissing(readFile(join(folder, "gitdir"), "utf8")));
    if (pointer ? resolve(folder, pointer.trim()) === join(root, ".git") : name === basename(root)) return folder;
  }
  return undefined;
}

/** Returns whether the branch is gone. It stays if it has a commit that nothing else keeps. */
async function removeBranch(context: StoreContext, repository: GitFolders, branch: string): Promise<boolean> {
  const git = checkoutGit(context, repository);
  const tip = await commitNamed(git, `refs/heads/${branch}`);
  if (tip === undefined) return true;
  if (!/^tiller[/-][\w-]+$/.test(branch)) return false;
  const others = ["HEAD", `--exclude=${branch}`, "--branches", "--remotes", "--tags"];
  using _lock = await lockWorktrees(context);
  const args = ["rev-list", "-1", "--ignore-missing", tip, "--not", ...others, "--"];
  const unique = await git.run(args, { mayFail: true });
  if (unique.code !== 0 || unique.stdout.length > 0) return false;
  return (await git.run(["branch", "-D", branch], { mayFail: true })).code === 0;
}

export async function worktreesOf(store: SnapshotStore): Promise<string> {
  await mkdir(join(store.home, "worktrees"), { recursive: true, mode: 0o700 });
  return realpath(join(store.home, "worktrees"));
}

/** Locks all worktrees. Git reads them all to add one or delete a branch, and fails if one is half written. */
export function lockWorktrees({ store, signal }: StoreContext): Promise<Disposable> {
  return lock(join(store.home, "worktrees.lock"), "exclusive", signal);
}
