// Makes a thread's worktree and branch.

import { existsSync } from "node:fs";
import { mkdir, readdir, realpath, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Failure } from "../../base/failure.ts";
import { realFiles, unlessMissing } from "../../system/files/files.ts";
import type { Worktree } from "../../thread/folder-events.ts";
import { reflogOf } from "../authorship/reflog.ts";
import { realFolder } from "../disk.ts";
import { complaintOf } from "../git/git.ts";
import { findRepository, type GitFolders, repositoryAt } from "../git/ignore-rules.ts";
import { joinRecords, prefixIn, type RawPath, textOf } from "../git/paths.ts";
import { checkedName, type StoreContext } from "../store/store.ts";
import { type CloneContext, cloneInto, fillRepositories } from "./clones.ts";
import { compareWorktree } from "./compare.ts";
import { copyFiles, listFiles, listMatches, makeFolders } from "./copy.ts";
import { looseGitFolder } from "./parts.ts";
import type { PointInTime, WorktreeOptions } from "./port.ts";
import { lockWorktrees, removeWorktree, worktreesOf } from "./remove.ts";
import { commitNamed, currentBranch, TILLER_IDENTITY, userGit } from "./user-git.ts";

const ID_CHARACTERS_IN_BRANCH = 8;
/** A folder outside any repository can get a worktree if it holds a repository at most this many levels down. */
const MAX_REPOSITORY_DEPTH = 2;
const MAX_REFLOG_ENTRY_BYTES = 8192;
const REFLOG_ENTRY = /^\w+ (\w+) [^\t\n]* (\d+) [+-]\d{4}(?:\t.*)?\n$/;

export async function addWorktree(context: StoreContext, origin: string, options: WorktreeOptions) {
  const { store, thread, env } = context;
  const source = await realFolder(origin);
  const repository = await findRepository(source);
  const isUserHome = env.HOME !== undefined && source === (await unlessMissing(realpath(env.HOME)));
  if (!repository && (isUserHome || source === "/" || !(await holdsRepository(source, MAX_REPOSITORY_DEPTH)))) {
    throw new Failure("usage", `${origin} is not in a git repository and holds none, which a worktree needs.`);
  }
  const root = join(await worktreesOf(store), checkedName(thread));
  if (existsSync(root)) throw new Failure("conflict", `The worktree ${root} exists already.`);
  const branch = await branchName(context, repository);
  const base = repository && (await startingCommit(context, source, options));
  const plan = { origin, root, branch, base: base ?? "" };
  options.onPlanned?.(plan);
  try {
    const startOf = (prefix: RawPath) => nestedStart(context, options, prefix);
    const cloning: CloneContext = { ...context, root, branch, startOf };
    const { cwd, ...facts } =
      repository && base
        ? await checkOut(cloning, repository, source, base, options)
        : await mirrorFolder(cloning, source, options);
    const { span } = await store.work(context, (job) => compareWorktree(job, { ...plan, ...facts }));
    const worktree: Worktree = { ...plan, ...facts, baseTree: span.from, tree: span.to };
    return { worktree, cwd };
  } catch (error) {
    await removeWorktree({ ...context, signal: undefined }, plan, { force: true }).catch(() => {});
    throw error;
  }
}

type CheckedOut = Pick<Worktree, "base" | "originBranch"> & { cwd: string };

async function checkOut(
  cloning: CloneContext,
  repository: GitFolders,
  source: string,
  base: string,
  { copy }: WorktreeOptions,
): Promise<CheckedOut> {
  const { root, branch } = cloning;
  const git = userGit(cloning, source);
  const { files, repositories } = await listMatches(cloning, git, source, copy);
  {
    using _lock = await lockWorktrees(cloning);
    await git.run(["worktree", "add", "--quiet", "-b", branch, root, base], { mayFetch: true });
  }
  const prefix = prefixIn(repository.top, source) ?? "";
  const named = repositories.map((path) => prefix + path);
  await fillRepositories(cloning, repository, "", named);
  await makeFolders(root, prefix);
  await copyFiles(cloning, source, files, root, prefix);
  return { base, originBranch: await currentBranch(git), cwd: join(root, textOf(prefix.slice(0, -1))) };
}

/**
 * Handles a folder of several repositories. The files outside them are copied, and are committed to a separate git
 * directory to serve as their base.
 */
async function mirrorFolder(cloning: CloneContext, source: string, options: WorktreeOptions): Promise<CheckedOut> {
  const { base, copy } = options;
  const { root } = cloning;
  const gitFolder = looseGitFolder(root);
  await mkdir(root);
  await userGit(cloning, root).run(["init", "--quiet", "--bare", "--template=", gitFolder]);
  const gitOn = (folder: string) => userGit(cloning, folder, { GIT_DIR: gitFolder, GIT_WORK_TREE: folder });
  const loose = await listFiles(cloning, gitOn(source), source, ["--others", "--exclude-standard"]);
  const named = await listMatches(cloning, gitOn(source), source, copy);
  const outer = { top: source, gitFolder, commonFolder: gitFolder };
  for (const path of [...loose.repositories, ...named.repositories]) {
    const commit = base === undefined ? undefined : await commitOf(cloning, join(source, textOf(path)), base);
    await cloneInto(cloning, outer, "", path, commit);
  }
  await copyFiles(cloning, source, [...new Set([...loose.files, ...named.files])], root);
  const [git, inputFile] = [gitOn(root), join(gitFolder, "files")];
  await writeFile(inputFile, joinRecords(loose.files));
  await git.run(["update-index", "--add", "-z", "--stdin"], { inputFile, settings: ["core.safecrlf=false"] });
  const tree = await git.text(["write-tree"]);
  const commit = await git.text(["commit-tree", "-m", "Base", tree], { settings: TILLER_IDENTITY });
  await git.run(["update-ref", "HEAD", commit]);
  return { base: commit, cwd: root };
}

async function holdsRepository(folder: string, depth: number): Promise<boolean> {
  const entries = await readdir(folder, { withFileTypes: true }).catch(() => []);
  for (const inner of entries.filter((entry) => entry.isDirectory()).map(({ name }) => join(folder, name))) {
    if ((await repositoryAt(inner)) || (depth > 1 && (await holdsRepository(inner, depth - 1)))) return true;
  }
  return false;
}

/** Names the branch `tiller/ID`, or `tiller-ID` if a branch `tiller` exists, since git cannot have both. */
async function branchName(context: StoreContext, repository: GitFolders | undefined): Promise<string> {
  const id = context.thread.slice(0, ID_CHARACTERS_IN_BRANCH);
  const exists = (name: string) => repository && commitNamed(userGit(context, repository.top), `refs/heads/${name}`);
  const branch = (await exists("tiller")) ? `tiller-${id}` : `tiller/${id}`;
  if (await exists(branch)) throw new Failure("conflict", `The branch ${branch} exists already.`);
  return branch;
}

async function startingCommit(context: StoreContext, source: string, { base, startLike }: WorktreeOptions) {
  if (base !== undefined || startLike === undefined) return commitOf(context, source, base);
  const git = userGit(context, source);
  const then = await headAt(context, startLike.folder, startLike.moment);
  return (then && (await commitNamed(git, then))) || commitOf(context, source, undefined);
}

async function nestedStart(context: StoreContext, { startLike }: WorktreeOptions, prefix: RawPath) {
  if (startLike === undefined) return undefined;
  const top = (await findRepository(startLike.folder))?.top ?? startLike.folder;
  const nested = await repositoryAt(join(top, textOf(prefix.slice(0, -1))));
  return nested && headAt(context, nested.top, startLike.moment && { at: startLike.moment.at });
}

async function commitOf(context: StoreContext, origin: string, base: string | undefined): Promise<string> {
  const unknown = new Failure("usage", `${JSON.stringify(base)} is not a branch, tag or commit of ${origin}.`);
  if (base !== undefined && /^$|^[-^]|\0/.test(base)) throw unknown;
  const args = ["rev-parse", "--verify", "--quiet", `${base ?? "HEAD"}^{commit}`];
  const result = await userGit(context, origin).run(args, { mayFail: true });
  if (result.code === 0) return result.stdout.toString().trim();
  if (result.code !== 1) throw new Failure("usage", `git cannot work in ${origin}: ${complaintOf(result)}`);
  throw base === undefined
    ? new Failure("usage", `The repository of ${origin} has no commit yet. Make one first.`)
    : unknown;
}

/** Finds the commit that a folder had checked out at an earlier time, so that a fork from then can start there. */
async function headAt(context: StoreContext, folder: string, moment?: PointInTime): Promise<string | undefined> {
  if (!existsSync(folder)) return undefined;
  const git = userGit(context, folder);
  // The reflog has only whole seconds, so a commit in the same second counts as later. An older start is the safer
  // error: the fork then only repeats changes that the checkout has, whereas from a newer start it would revert them.
  const name = moment && ((await headAtOffset(folder, moment)) ?? `HEAD@{${Math.floor(moment.at / 1000) - 1}}`);
  return (name && (await commitNamed(git, name))) || commitNamed(git, "HEAD");
}

/** Returns the commit of the reflog entry that ends at byte `reflog`, or undefined if git has pruned the reflog. */
async function headAtOffset(folder: string, { at, reflog }: PointInTime): Promise<string | undefined> {
  const repository = reflog ? await findRepository(folder) : undefined;
  if (!reflog || !repository) return undefined;
  const length = Math.min(reflog, MAX_REFLOG_ENTRY_BYTES);
  const bytes = await realFiles.read(reflogOf(repository), reflog - length, length).catch(() => Buffer.of());
  const text = bytes.toString("latin1");
  const [, commit, seconds] = REFLOG_ENTRY.exec(text.slice(text.lastIndexOf("\n", length - 2) + 1)) ?? [];
  return text.length === length && Number(seconds) * 1000 <= at ? commit : undefined;
}
