// Asks git for the state of each repository in a worktree. Nothing is written, so this works on a full disk.
import { existsSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { Failure } from "../../base/failure.ts";
import type { Worktree } from "../../thread/folder-events.ts";
import { FolderView, filterInBatches, isFolder } from "../disk.ts";
import { findRepository, type GitFolders, repositoryAt } from "../git/ignore-rules.ts";
import { GITLINK_MODE, type TreeEntry } from "../git/objects.ts";
import { type RawPath, textOf } from "../git/paths.ts";
import type { StoreContext } from "../store/store.ts";
import { commitNamed, readIndex, readTree, type UserGit, type UserIndexEntry, userGit } from "./user-git.ts";

/** A part is one repository in a worktree: the top one, a submodule or a nested one. Paths are relative to it. */
export interface WorktreePart {
  /** The part's path in the worktree, with a final slash. It is empty for the top part. */
  prefix: RawPath;
  /** `work` is the part's folder in the worktree, and `checkout` is the same folder in the person's checkout. */
  work: FolderView;
  checkout: FolderView;
  /** `own` is the repository in the worktree, and `counterpart` is the one in the checkout. Either may be missing. */
  own: GitFolders | undefined;
  counterpart: GitFolders | undefined;
  /** The git folder to take settings from. It is never a nested repository's, where the agent could set a filter. */
  trustedFolder: string;
  /** Runs git on the worktree's files and index, with the trusted settings and refs, and the objects of both sides. */
  git: UserGit;
  /** Runs git with the worktree's own refs and settings. Give it only commands that read no file's content. */
  ownGit: UserGit;
  head: string | undefined;
  checkoutHead: string | undefined;
  /** `base` is the merge base of the two heads, and `baseFiles` holds its files. */
  base: string | undefined;
  baseFiles: Map<RawPath, TreeEntry>;
  index: Map<RawPath, UserIndexEntry>;
  /** These files may differ from the index. Untracked files are included. */
  dirty: Set<RawPath>;
  unmerged: RawPath[];
  /** Git ignores these paths. A folder's path ends with a slash. */
  ignored: RawPath[];
  /** True for a submodule that is checked out only in the worktree. */
  isUnfilledInCheckout: boolean;
}

/** The top part comes first. */
type Parts = [WorktreePart, ...WorktreePart[]];

export type Location = Pick<Worktree, "origin" | "root" | "base">;

/**
 * A worktree can mirror a plain folder that holds several repositories. This git folder then stores the base of the
 * "loose" files, which lie outside all of them.
 */
export const looseGitFolder = (root: string) => `${root}.git`;

/** Returns the checkout's repository, whose `top` corresponds to the worktree's root. */
export async function checkoutOf({ origin, root }: Location): Promise<GitFolders | undefined> {
  const gitFolder = looseGitFolder(root);
  return existsSync(gitFolder) ? { top: origin, gitFolder, commonFolder: gitFolder } : findRepository(origin);
}

/** Reads the state of each part. `folder` is where the worktree is now, if it has been renamed for removal. */
export async function partsOf(context: StoreContext, worktree: Location, folder = worktree.root): Promise<Parts> {
  if (!existsSync(folder)) throw new Failure("folder_missing", `The worktree ${folder} does not exist.`);
  const counterpart = await checkoutOf(worktree);
  if (counterpart === undefined) {
    throw new Failure("folder_missing", `The repository of ${worktree.origin} is gone. The work is in ${folder}.`);
  }
  const isLoose = counterpart.gitFolder === looseGitFolder(worktree.root);
  const own = isLoose ? counterpart : await repositoryAt(folder);
  const isLinked = own?.commonFolder === counterpart.commonFolder && basename(dirname(own.gitFolder)) === "worktrees";
  if (own === undefined || !(isLoose || (isLinked && dirname(dirname(own.gitFolder)) === own.commonFolder))) {
    throw new Failure("conflict", `${folder} is no longer a worktree of ${counterpart.top}.`);
  }
  const sides = { work: new FolderView(folder), checkout: new FolderView(counterpart.top), own, counterpart };
  return readParts(context, { prefix: "", ...sides, trustedFolder: own.gitFolder }, worktree.base);
}

type Sides = Pick<WorktreePart, "prefix" | "work" | "checkout" | "own" | "counterpart" | "trustedFolder">;

/** Reads a part and those inside it. `start` is its first commit: for a submodule, the one in its parent's base. */
async function readParts(context: StoreContext, sides: Sides, start: string | undefined): Promise<Parts> {
  const { prefix, work, own, counterpart, trustedFolder } = sides;
  const ownFolder = own?.gitFolder ?? join(work.folder, ".git");
  const git = userGit(context, work.folder, {
    GIT_DIR: trustedFolder,
    GIT_WORK_TREE: work.folder,
    GIT_INDEX_FILE: join(ownFolder, "index"),
    ...(own && prefix ? { GIT_ALTERNATE_OBJECT_DIRECTORIES: JSON.stringify(join(own.commonFolder, "objects")) } : {}),
  });
  const ownGit = userGit(context, work.folder, { GIT_DIR: ownFolder, GIT_WORK_TREE: work.folder });
  const [head, checkoutHead, index, status] = await Promise.all([
    own && commitNamed(ownGit, "HEAD"),
    counterpart && commitNamed(checkoutGit(context, counterpart), "HEAD"),
    readIndex(git),
    readStatus(git),
  ]);
  // A merge in progress counts as a second head, even before it is committed.
  const merging = existsSync(join(ownFolder, "MERGE_HEAD")) ? await commitNamed(ownGit, "MERGE_HEAD") : undefined;
  const heads = [head, merging].filter((commit) => commit !== undefined);
  const known = start && head && (await commitNamed(git, start));
  // The checkout's copy of a submodule may lag behind the commit that its parent names.
  const others = [checkoutHead, prefix ? known : undefined].filter((commit) => commit !== undefined);
  const base = (await mergeBase(git, heads, others)) ?? known;

  const links = [...index].filter(([, { mode }]) => mode === GITLINK_MODE).map(([path]) => `${path}/`);
  const overlooked = await filterInBatches(
    index.entries().filter(([, { isSparse, isAssumedUnchanged }]) => isSparse || isAssumedUnchanged),
    context.signal,
    async ([path, { isSparse }]) => !isSparse || (await work.at(path)) !== "absent",
  );
  const changed = [...status.changed, ...overlooked.map(([path]) => path)];
  const cloned = await filterInBatches(status.ignored, context.signal, async (path) => {
    const gitFolders = [work, sides.checkout].map((view) => view.at(`${path}.git`));
    return path.endsWith("/") && !(await Promise.all(gitFolders)).includes("absent");
  });
  const part: WorktreePart = {
    ...{ ...sides, git, ownGit, head, checkoutHead, base, index, unmerged: status.unmerged },
    baseFiles: await readTree(git, base),
    dirty: new Set(changed.filter((path) => !path.endsWith("/"))),
    ignored: status.ignored.filter((path) => !cloned.includes(path)),
    isUnfilledInCheckout: start !== undefined && own !== undefined && counterpart === undefined,
  };
  const parts: Parts = [part];
  for (const subfolder of new Set([...links, ...changed.filter((path) => path.endsWith("/")), ...cloned])) {
    const link = part.baseFiles.get(subfolder.slice(0, -1));
    const inner = await sidesAt(part, subfolder);
    if (inner) parts.push(...(await readParts(context, inner, link?.mode === GITLINK_MODE ? link.id : undefined)));
  }
  return parts;
}

async function sidesAt(outer: WorktreePart, subfolder: RawPath): Promise<Sides | undefined> {
  if (!isFolder(await outer.work.at(subfolder))) return undefined;
  const viewIn = ({ folder }: FolderView) => new FolderView(join(folder, textOf(subfolder.slice(0, -1))));
  const [work, checkout] = [viewIn(outer.work), viewIn(outer.checkout)];
  const counterpart = isFolder(await outer.checkout.at(subfolder)) ? await repositoryAt(checkout.folder) : undefined;
  const trustedFolder = counterpart?.gitFolder ?? outer.trustedFolder;
  const own = await repositoryAt(work.folder);
  return { prefix: outer.prefix + subfolder, work, checkout, own, counterpart, trustedFolder };
}

export function checkoutGit(context: StoreContext, { gitFolder, top }: GitFolders): UserGit {
  return userGit(context, gitFolder, { GIT_DIR: gitFolder, GIT_WORK_TREE: top });
}

/** Runs `git status`. Its first column is ignored, since that compares with the HEAD of `trustedFolder`. */
async function readStatus(git: UserGit) {
  const flags = ["--untracked-files=all", "--ignored=matching", "--ignore-submodules=all", "--no-renames"];
  const records = await git.records(["status", "--porcelain", "-z", ...flags]);
  const pathsOf = (states: RegExp) => records.filter((record) => states.test(record)).map((record) => record.slice(3));
  return { changed: pathsOf(/^.[^ !]/), ignored: pathsOf(/^!!/), unmerged: pathsOf(/^(UU|AA)/) };
}

/** Returns the newest commit that one of `heads` shares with one of `others`. */
async function mergeBase(git: UserGit, heads: string[], others: string[]): Promise<string | undefined> {
  if (others.length === 0) return undefined;
  const found = await Promise.all(heads.map((head) => git.ask(["merge-base", head, ...others])));
  const bases = found.filter((commit) => commit !== undefined);
  return bases.length < 2 ? bases[0] : (await git.text(["merge-base", "--independent", ...bases])).split("\n")[0];
}

/** Returns the innermost part that holds a path of the worktree. */
export function partHolding(parts: WorktreePart[], path: RawPath): WorktreePart | undefined {
  return parts.findLast(({ prefix }) => path.startsWith(prefix));
}

/** Returns arguments for `git rev-list` that name every ref outside the worktree that can keep a commit. */
export async function otherBranches(part: WorktreePart, ownBranch: string): Promise<string[]> {
  const pushed = part.prefix && part.own ? await part.ownGit.ask(["rev-list", "--no-walk", "--remotes"]) : undefined;
  const commits = [part.checkoutHead, ...(pushed?.split("\n") ?? [])].filter((commit) => commit !== undefined);
  return [...commits, ...(part.prefix ? [] : [`--exclude=${ownBranch}`]), "--branches", "--remotes"];
}

export async function isReachable(git: UserGit, commit: string, from: string[]): Promise<boolean> {
  return (await git.text(["rev-list", "-1", commit, "--not", ...from, "--"])) === "";
}
