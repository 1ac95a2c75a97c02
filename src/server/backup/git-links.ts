// A worktree's HEAD and index live in the person's repository, which points back at the worktree by its absolute path.
// So a backup also saves that HEAD and index, and a restore registers the worktree with its repository again.
import { existsSync } from "node:fs";
import { lstat, mkdir, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { basename, dirname, join, relative, resolve } from "node:path";
import type { Environment } from "../../base/environment.ts";
import { Failure } from "../../base/failure.ts";
import { isMissing, unlessMissing } from "../../system/files/files.ts";
import { removeTree } from "../../system/files/remove-tree.ts";
import { randomId } from "../../system/ids.ts";
import { RealProcesses } from "../../system/processes/processes.ts";
import { isInside } from "../../tools/paths.ts";
import { copyAtomically, copyTree, moveTree } from "../../workspace/file-tree.ts";
import { Git } from "../../workspace/git/git.ts";
import type { GitLink } from "./format.ts";

type Registration = NonNullable<GitLink["worktree"]>;

const SUBMODULE = /^160000 \w+ 0\t(.*)$/s;

const readLine = async (path: string) => (await readFile(path, "utf8").catch(() => undefined))?.replace(/\n$/, "");

export class GitLinks implements AsyncDisposable {
  readonly #processes = new RealProcesses(`backup-${randomId()}.`);
  readonly #git = new Git(this.#processes);
  readonly #env: Environment;

  constructor(env: Environment) {
    this.#env = env;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#processes.close();
  }

  /** Returns the links of a worktree and its submodules. If `worktrees` has been moved, `movedFrom` is its old path. */
  async find(worktrees: string, place: string, movedFrom = worktrees): Promise<GitLink[]> {
    const gitFolder = await gitFolderOf(worktrees, place, movedFrom);
    // An agent can forge a `.git` file, so the file is trusted only if the repository points back at this checkout.
    if (gitFolder === undefined || (await checkoutOf(gitFolder)) !== join(movedFrom, place)) return [];
    const commit = await this.#tryRun(gitFolder, ["rev-parse", "--verify", "--quiet", "HEAD"]);
    if (commit === undefined) return [];
    const branch = (await this.#tryRun(gitFolder, ["symbolic-ref", "--quiet", "HEAD"]))?.replace(/^refs\/heads\//, "");
    const links: GitLink[] = [{ place, gitFolder, worktree: { repository: join(gitFolder, "../.."), commit, branch } }];
    // The list grows while it is read, since submodules can have submodules.
    for (const outer of links) {
      const args = ["--work-tree", join(worktrees, outer.place), "ls-files", "-z", "--stage"];
      for (const record of (await this.#tryRun(outer.gitFolder, args))?.split("\0") ?? []) {
        const name = SUBMODULE.exec(record)?.[1];
        const inner = name && (await gitFolderOf(worktrees, join(outer.place, name), movedFrom));
        const isOwn = inner && isInside(join(outer.gitFolder, "modules"), inner) && existsSync(inner);
        if (isOwn) links.push({ place: join(outer.place, name), gitFolder: inner });
      }
    }
    return links;
  }

  /** Saves a worktree's git directory, and the commits that would be lost if its branch were deleted. */
  async save({ gitFolder, worktree }: GitLink, folder: string): Promise<void> {
    if (worktree === undefined) return;
    await mkdir(folder, { recursive: true });
    const copy = join(folder, "git");
    // A git process that is running there creates and renames lock files, so the copy gets a second try.
    await copyTree(gitFolder, copy).catch(async (error) => {
      if (!isMissing(error)) throw error;
      await removeTree(copy);
      await copyTree(gitFolder, copy);
    });
    for (const name of await readdir(copy)) if (name.endsWith(".lock")) await rm(join(copy, name));
    const exceptOwn = worktree.branch ? [`--exclude=${worktree.branch}`] : [];
    const elsewhere = ["--not", ...exceptOwn, "--branches", "--remotes"];
    if (await this.#tryRun(gitFolder, ["rev-list", "-1", "HEAD", ...elsewhere])) {
      await this.#run(gitFolder, ["bundle", "create", "--quiet", join(folder, "commits.bundle"), "HEAD", ...elsewhere]);
    }
  }

  /** Repairs the links of worktrees that a restore has moved aside, so that they still work and git keeps them. */
  async followMove(from: string, to: string): Promise<void> {
    for (const name of (await unlessMissing(readdir(to))) ?? []) {
      for (const { place, gitFolder, worktree } of await this.find(to, name, from)) {
        await this.#connect(join(to, place), gitFolder, worktree !== undefined);
      }
    }
  }

  /**
   * Registers a restored worktree with its repository, and can be repeated after a crash. Returns the worktree's git
   * directory, and the branch that it is on now.
   */
  async register(
    worktree: Registration,
    { saved, checkout, formerly, aside }: Record<"saved" | "checkout" | "formerly" | "aside", string>,
  ): Promise<{ gitFolder: string; branch?: string }> {
    const { repository, commit } = worktree;
    if (!existsSync(repository)) throw new Failure("folder_missing", `its repository ${repository} is not here`);
    const hasCommit = () => this.#tryRun(repository, ["rev-parse", "--verify", "--quiet", `${commit}^{commit}`]);
    if (!(await hasCommit())) await this.#tryRun(repository, ["bundle", "unbundle", join(saved, "commits.bundle")]);
    if (!(await hasCommit())) throw new Failure("conflict", `${repository} lacks its commit ${commit}`);

    const records = join(repository, "worktrees");
    const gitFolder = join(records, `${basename(checkout)}-${basename(aside).replace(/\D/g, "")}`);
    for (const name of (await unlessMissing(readdir(records))) ?? []) {
      const path = await checkoutOf(join(records, name));
      const isStale = path === checkout || (path === formerly && !existsSync(formerly));
      if (!isStale || name === basename(gitFolder)) continue;
      await mkdir(join(aside, "git"), { recursive: true, mode: 0o700 });
      await moveTree(join(records, name), join(aside, "git", `${name}-${randomId()}`), join(aside, "git", "partial"));
    }
    const branch = worktree.branch && (await this.#claimBranch(worktree, worktree.branch, checkout, aside));
    if (!existsSync(gitFolder)) {
      await writeFile(join(saved, "git", "commondir"), "../..\n");
      await writeFile(join(saved, "git", "gitdir"), `${join(checkout, ".git")}\n`);
      await mkdir(records, { recursive: true });
      await copyAtomically(join(saved, "git"), gitFolder, join(repository, "tiller-restore.tmp"));
    }
    await this.#connect(checkout, gitFolder, true);
    if (branch) await this.#run(gitFolder, ["symbolic-ref", "HEAD", `refs/heads/${branch}`]);
    else await this.#run(gitFolder, ["update-ref", "--no-deref", "HEAD", commit]);
    // The backup lacks staged content. If the repository lacks it too, reset the index. The working files stay.
    if (!(await this.#tryRun(gitFolder, ["write-tree"]))) await this.#run(gitFolder, ["read-tree", "HEAD"]);
    return { gitFolder, branch };
  }

  /** Points a submodule at its git directory, which has moved along with its worktree's. */
  async reconnectSubmodule(link: GitLink, checkout: string, moves: Map<string, string>): Promise<void> {
    for (const [from, to] of moves) {
      if (isInside(from, link.gitFolder))
        await this.#connect(checkout, join(to, relative(from, link.gitFolder)), false);
    }
  }

  /** Returns the branch to restore onto: `wanted`, or `<wanted>-restored` if `wanted` has moved on or is in use. */
  async #claimBranch({ repository, commit }: Registration, wanted: string, checkout: string, aside: string) {
    const listing = await this.#run(repository, ["worktree", "list", "--porcelain"]);
    for (let count = 0; ; count++) {
      const branch = count === 0 ? wanted : `${wanted}-restored${count > 1 ? `-${count}` : ""}`;
      const ref = `refs/heads/${branch}`;
      const tip = await this.#tryRun(repository, ["rev-parse", "--verify", "--quiet", ref]);
      const holders = listing
        .split("\n\n")
        .filter((entry) => entry.split("\n").includes(`branch ${ref}`))
        .map((entry) => /^worktree (.*)/.exec(entry)?.[1] ?? "")
        .filter((path) => path !== checkout);
      if ((tip && tip !== commit) || holders.some((path) => !isInside(aside, path))) continue;
      if (tip === undefined) await this.#run(repository, ["update-ref", ref, commit, ""]);
      for (const path of holders) await this.#run(join(path, ".git"), ["update-ref", "--no-deref", "HEAD", commit]);
      return branch;
    }
  }

  async #connect(checkout: string, gitFolder: string, isWorktree: boolean): Promise<void> {
    await writeFile(join(checkout, ".git"), `gitdir: ${gitFolder}\n`);
    if (isWorktree) await writeFile(join(gitFolder, "gitdir"), `${join(checkout, ".git")}\n`);
    else await this.#run(gitFolder, ["--work-tree", checkout, "config", "core.worktree", checkout]);
  }

  async #run(gitFolder: string, args: string[]): Promise<string> {
    const { stdout } = await this.#git.asUser({ thread: "", env: this.#env }, "/", ["--git-dir", gitFolder, ...args]);
    return stdout.toString().replace(/\n$/, "");
  }

  /** Returns undefined if git exits with an error. */
  async #tryRun(gitFolder: string, args: string[]): Promise<string | undefined> {
    const gitContext = { thread: "", env: this.#env };
    const { code, stdout } = await this.#git.asUser(gitContext, "/", ["--git-dir", gitFolder, ...args], true);
    return code === 0 ? stdout.toString().replace(/\n$/, "") : undefined;
  }
}

async function gitFolderOf(worktrees: string, place: string, movedFrom: string): Promise<string | undefined> {
  const file = join(worktrees, place, ".git");
  if (!(await unlessMissing(lstat(file)))?.isFile()) return undefined;
  const target = /^gitdir: (.*)$/.exec((await readLine(file)) ?? "")?.[1];
  return target && resolve(movedFrom, place, target);
}

/** Returns the checkout that a worktree's git directory points back at. */
async function checkoutOf(gitFolder: string): Promise<string | undefined> {
  const target = await readLine(join(gitFolder, "gitdir"));
  return target && dirname(resolve(gitFolder, target));
}
