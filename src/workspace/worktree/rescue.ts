// Finds what exists only in a worktree, before its removal. Commits get branches, and files are listed for the trash.

import { cp } from "node:fs/promises";
import { join } from "node:path";
import { unlessMissing } from "../../system/files/files.ts";
import { filterInBatches, readGuarded } from "../disk.ts";
import type { GitFolders } from "../git/ignore-rules.ts";
import { isSameEntry } from "../git/objects.ts";
import { parentsOf, type RawPath } from "../git/paths.ts";
import type { StoreContext } from "../store/store.ts";
import { isReachable, otherBranches, type WorktreePart } from "./parts.ts";
import type { RemovedWorktree } from "./port.ts";
import { commitNamed, readTree, TILLER_IDENTITY, userGit } from "./user-git.ts";
import { hasFile, notInCheckout } from "./versions.ts";

export interface Rescue extends Pick<RemovedWorktree, "savedBranches"> {
  /** The worktree's paths that git would be unable to restore, and that must go to the trash. */
  leftovers: RawPath[];
}

const AUTOSTASHES = ["rebase-merge/autostash", "rebase-apply/autostash", "MERGE_AUTOSTASH"];

export async function rescue(context: StoreContext, parts: WorktreePart[], branch: string): Promise<Rescue> {
  const found: Rescue = { savedBranches: [], leftovers: [] };
  for (const part of parts) {
    const files = await filesOnlyHere(context, part);
    const hasStaged = await hasStagedOnlyContent(part);
    const commits = await commitsOnlyHere(part, branch);
    if (part.prefix === "") {
      if (hasStaged) commits.push(await commitIndex(part));
      await saveCommits(context, part, commits, branch, found);
    } else if (hasStaged || commits.length > 0) {
      const isSaved = await saveCommits(context, part, commits, branch, found).catch(() => false);
      // Staged files and unsaved commits are kept by moving the whole nested repository to the trash.
      if (hasStaged || !isSaved) files.push(".git");
    }
    found.leftovers.push(...files.map((path) => part.prefix + path));
  }
  return found;
}

/** Saves the commits that only the top part has, such as those of a detached HEAD. A forced removal does this too. */
export async function rescueHead(context: StoreContext, top: WorktreePart, branch: string): Promise<Rescue> {
  const found: Rescue = { savedBranches: [], leftovers: [] };
  await saveCommits(context, top, await commitsOnlyHere(top, branch), branch, found);
  return found;
}

async function filesOnlyHere({ signal }: StoreContext, part: WorktreePart): Promise<RawPath[]> {
  const { work, dirty, ignored, index } = part;
  const changed = dirty.union(new Set(await stagedPaths(part)));
  const uncommitted = await filterInBatches(changed, signal, (path) => hasFile(work, path));
  // Git does not report a repository that was made in a folder which has tracked files.
  const gitFolders = [...new Set([...index.keys(), ...dirty].flatMap(parentsOf))].map((folder) => `${folder}.git`);
  const hidden = await filterInBatches(gitFolders, signal, async (path) => (await work.at(path)) !== "absent");
  // A worktree that mirrors a folder of several repositories has no `.git` at its top. If it does, the agent made it.
  const isForeign = part.own?.gitFolder === part.counterpart?.gitFolder && (await work.at(".git")) !== "absent";
  const differing = await notInCheckout(part, [...ignored, ...uncommitted], signal);
  return [...differing, ...hidden, ...(isForeign ? [".git"] : [])];
}

async function stagedPaths({ git, head, base, baseFiles, index }: WorktreePart): Promise<RawPath[]> {
  const committed = head === base ? baseFiles : await readTree(git, head);
  return [...index].filter(([path, entry]) => !isSameEntry(entry, committed.get(path))).map(([path]) => path);
}

/** Returns whether the index has content that is neither committed nor on disk. `git add -N` stages no content. */
async function hasStagedOnlyContent(part: WorktreePart): Promise<boolean> {
  const paths = (await stagedPaths(part)).filter((path) => part.dirty.has(path) && !part.unmerged.includes(path));
  if (paths.length === 0) return false;
  const empty = await part.git.text(["hash-object", "--no-filters", "/dev/null"]);
  return paths.some((path) => part.index.get(path)?.id !== empty);
}

async function commitIndex({ git, head }: WorktreePart): Promise<string> {
  const args = ["commit-tree", "-m", "Staged files of a removed worktree", ...(head ? ["-p", head] : [])];
  return git.text([...args, await git.text(["write-tree"])], { settings: TILLER_IDENTITY });
}

/** Returns the tip of each line of commits that no branch outside the worktree contains. */
async function commitsOnlyHere(part: WorktreePart, branch: string): Promise<string[]> {
  const { prefix, own, git, ownGit, head, base } = part;
  if (own === undefined) return [];
  const linesOf = async (args: string[]) => (await ownGit.ask(args))?.split("\n") ?? [];
  const reflog = await linesOf(["log", "--walk-reflogs", "--no-show-signature", "--format=%gs", "HEAD", "--"]);
  const leftBehind = reflog.flatMap((line) => /^checkout: moving from ([0-9a-f]{40,}) to /.exec(line)?.[1] ?? []);
  // The top part shares its branches, tags and stashes with the checkout.
  const refs = await linesOf(["rev-list", "--no-walk", prefix ? "--all" : "--glob=refs/worktree"]);
  const stashes = prefix ? await linesOf(["rev-list", "--walk-reflogs", "refs/stash", "--"]) : [];
  // An unfinished rebase or merge holds the uncommitted changes that it put aside.
  const files = await Promise.all(AUTOSTASHES.map((name) => unlessMissing(readGuarded(join(own.gitFolder, name)))));
  const autostashes = files.flatMap((file) => /^[0-9a-f]{40,}/.exec(file?.toString() ?? "")?.[0] ?? []);
  const kept = [...(await otherBranches(part, branch)), "--branches", "--tags", ...(base ? [base] : [])];
  const unique: string[] = [];
  const tips = [...new Set([...(head ? [head] : []), ...refs, ...stashes, ...autostashes, ...leftBehind])];
  const unkept =
    tips.length > 0 ? await git.text(["rev-list", "--ignore-missing", ...tips, "--not", ...kept, "--"]) : "";
  for (const tip of tips) {
    if (unkept.includes(tip) && !(unique.length > 0 && (await isReachable(git, tip, unique)))) unique.push(tip);
  }
  return unique;
}

/** Gives each commit a branch in the checkout's repository. Returns false if either side has no repository. */
async function saveCommits(
  context: StoreContext,
  part: WorktreePart,
  commits: string[],
  branch: string,
  found: Rescue,
): Promise<boolean> {
  const { prefix, own, counterpart } = part;
  if (counterpart === undefined || own === undefined) return false;
  if (commits.length === 0) return true;
  const git = userGit(context, counterpart.gitFolder, { GIT_DIR: counterpart.gitFolder });
  if (prefix) await copyObjects(context, part, commits, { from: own, to: counterpart });
  const stem = (await commitNamed(git, "refs/heads/tiller")) ? branch.replace("/", "-") : branch;
  for (const commit of commits) {
    const name = `${stem}-${commit.slice(0, 7)}`;
    await git.run(["update-ref", `refs/heads/${name}`, commit]);
    found.savedBranches.push({ repository: counterpart.top, branch: name });
  }
  return true;
}

/** Copies commits to the checkout. `git fetch` would use the nested repository's settings, which the agent can edit. */
async function copyObjects(
  { store }: StoreContext,
  { git }: WorktreePart,
  commits: string[],
  { from, to }: Record<"from" | "to", GitFolders>,
) {
  await using scratch = store.scratch();
  const list = join(scratch.path, "objects-to-copy");
  await git.run(["rev-list", "--objects", ...commits, "--not", "--branches", "--remotes", "--"], { outputFile: list });
  await git.run(["pack-objects", "--quiet", join(to.commonFolder, "objects/pack/pack")], { inputFile: list });
  const lfsOf = ({ commonFolder }: GitFolders) => join(commonFolder, "lfs/objects");
  await unlessMissing(cp(lfsOf(from), lfsOf(to), { recursive: true, force: false }));
}
