// A thread's own worktree and branch. This alone writes to the user's repository, through their `git worktree`.
import { constants, existsSync } from "node:fs";
import { copyFile, mkdir, readlink, realpath, rm, symlink } from "node:fs/promises";
import { dirname, isAbsolute, join, normalize } from "node:path";
import { openGuarded } from "../system/locked-files.ts";
import { Failure } from "../thread/failure.ts";
import type { Worktree } from "../thread/folder-events.ts";
import { filterInBatches, isFolder, realFolder, View } from "./disk.ts";
import { complaintOf } from "./git.ts";
import { MAX_COPIED_FILES } from "./limits.ts";
import { lock } from "./lock.ts";
import { covers, onDisk, parentsOf, placeIn, type RawPath, splitRecords, textOf } from "./paths.ts";
import { findRepository } from "./rules.ts";
import { checkedName, type Store } from "./store.ts";
import type { Errand } from "./workspace.ts";

const ID_CHARACTERS_IN_BRANCH = 8;

export async function addWorktree(
  store: Store,
  errand: Errand,
  origin: string,
  { base: wanted, copy }: { base?: string; copy: string[] },
  snapshot: (folder: string) => Promise<string>,
): Promise<{ worktree: Worktree; cwd: string }> {
  const source = await realFolder(origin);
  const repository = await findRepository(source);
  if (!repository) throw new Failure("usage", `${origin} is not in a git repository, which a worktree needs.`);
  const git = (args: string[], mayFail = false) => store.git.asUser(errand, source, args, mayFail);
  const base = await commitOf(store, errand, source, wanted);
  const files = await filesToCopy(store, errand, source, copy);
  const root = join(await worktreesOf(store), checkedName(errand.thread));
  const branch = `tiller/${errand.thread.slice(0, ID_CHARACTERS_IN_BRANCH)}`;
  if (existsSync(root)) throw new Failure("conflict", `The worktree ${root} exists already.`);
  if ((await git(["show-ref", "--verify", "--quiet", `refs/heads/${branch}`], true)).code === 0) {
    throw new Failure("conflict", `The branch ${branch} exists already.`);
  }
  try {
    {
      using _turn = await lockWorktrees(store, errand);
      await git(["worktree", "add", "--quiet", "-b", branch, root, base]);
    }
    const prefix = placeIn(repository.top, source) ?? "";
    await makeFolders(root, prefix);
    for (const file of files) {
      errand.signal?.throwIfAborted();
      await makeFolders(root, prefix + file);
      await copyEntry(onDisk(source, file), onDisk(root, prefix + file));
    }
    const cwd = join(root, textOf(prefix.slice(0, -1)));
    return { worktree: { origin, root, branch, base, tree: await snapshot(root) }, cwd };
  } catch (error) {
    await removeWorktree(store, { ...errand, signal: undefined }, { origin, root, branch, base }).catch(() => {});
    throw error;
  }
}

export async function removeWorktree(store: Store, errand: Errand, worktree: Omit<Worktree, "tree">): Promise<boolean> {
  const { origin, root, branch, base } = worktree;
  // An imported thread can name any folder and any branch.
  if (normalize(root) !== root || dirname(root) !== (await worktreesOf(store))) return true;
  const own = await findRepository(root);
  const repository = own?.top === root ? own : await findRepository(origin);
  await rm(root, { recursive: true, force: true });
  if (!repository) return false;
  const git = (...args: string[]) => store.git.asUser(errand, repository.commonFolder, args, true);
  using _turn = await lockWorktrees(store, errand);
  // Twice, for one that is locked, as git leaves it when killed half-way. Pruning would take the user's own too.
  await git("worktree", "remove", "--force", "--force", root);
  const ref = `refs/heads/${branch}`;
  if ((await git("show-ref", "--verify", "--quiet", ref)).code !== 0) return false;
  if (!/^tiller\/[\w-]+$/.test(branch) || !/^[0-9a-f]+$/.test(base)) return true;
  const alone = await git("rev-list", "-1", ref, "--not", base, `--exclude=${branch}`, "--branches", "--");
  return alone.code !== 0 || alone.stdout.length > 0 || (await git("branch", "-D", branch)).code !== 0;
}

async function worktreesOf(store: Store): Promise<string> {
  await mkdir(join(store.home, "worktrees"), { recursive: true, mode: 0o700 });
  return realpath(join(store.home, "worktrees"));
}

/** Git reads every worktree's files as it adds or removes one, and fails on those that are half written. */
function lockWorktrees(store: Store, { signal }: Errand): Promise<Disposable> {
  return lock(join(store.home, "worktrees.lock"), "exclusive", signal);
}

async function commitOf(store: Store, errand: Errand, origin: string, base: string | undefined): Promise<string> {
  const unknown = new Failure("usage", `${JSON.stringify(base)} is not a branch, tag or commit of ${origin}.`);
  if (base !== undefined && /^$|^[-^]|\0/.test(base)) throw unknown;
  const args = ["rev-parse", "--verify", "--quiet", `${base ?? "HEAD"}^{commit}`];
  const result = await store.git.asUser(errand, origin, args, true);
  if (result.code === 0) return result.stdout.toString().trim();
  if (result.code !== 1) throw new Failure("usage", `git cannot work in ${origin}: ${complaintOf(result)}`);
  throw base === undefined
    ? new Failure("usage", `The repository of ${origin} has no commit yet. Make one first.`)
    : unknown;
}

/** Git does the matching, so no link is followed and no `.git` is entered. */
async function filesToCopy(store: Store, errand: Errand, origin: string, patterns: string[]): Promise<RawPath[]> {
  if (patterns.length === 0) return [];
  const outside = patterns.find(
    (pattern) => pattern === "" || isAbsolute(pattern) || pattern.split("/").includes(".."),
  );
  if (outside !== undefined) {
    throw new Failure(
      "settings",
      `${JSON.stringify(outside)} cannot be copied to a worktree: it is not inside ${origin}.`,
    );
  }
  const args = ["ls-files", "-z", "--cached", "--others", "--", ...patterns.map((pattern) => `:(glob)${pattern}`)];
  const home = new Set([placeIn(origin, await realpath(store.home)) ?? []].flat());
  const listed = new Set(splitRecords((await store.git.asUser(errand, origin, args)).stdout));
  const paths = [...listed].filter((path) => !covers(home, path));
  if (paths.length > MAX_COPIED_FILES) {
    throw new Failure("too_large", `Over ${MAX_COPIED_FILES} files are to be copied to the worktree. Name fewer.`);
  }
  const view = new View(origin);
  return filterInBatches(paths, errand.signal, async (path) => {
    const sight = await view.at(path);
    return typeof sight === "object" && (sight.isFile() || sight.isSymbolicLink());
  });
}

/** The folders above a path. The commit may have a link in the place of one, which could lead anywhere. */
async function makeFolders(root: string, path: RawPath): Promise<void> {
  for (const parent of parentsOf(path)) {
    const sight = await new View(root).at(parent);
    if (sight === "absent") await mkdir(onDisk(root, parent));
    else if (!isFolder(sight))
      throw new Failure("conflict", `${textOf(parent)} is not a folder in the worktree's base.`);
  }
}

async function copyEntry(from: Buffer, to: Buffer): Promise<void> {
  await rm(to, { force: true });
  const target = await readlink(from, "buffer").catch(() => undefined);
  if (target) return symlink(target, to);
  await using file = await openGuarded(from, constants.O_RDONLY | constants.O_NOFOLLOW);
  // The descriptor has been checked, and the path could lead elsewhere by now.
  await copyFile(process.platform === "linux" ? `/proc/self/fd/${file.fd}` : from, to);
}
