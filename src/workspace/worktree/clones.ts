// Fills a new worktree's submodules and nested repositories with local clones of the checkout's. They are not linked
// worktrees, because those share settings: `git submodule update` in one would then redirect the person's submodule.
import { copyFile, mkdir, readdir } from "node:fs/promises";
import { join } from "node:path";
import { unlessMissing } from "../../system/files/files.ts";
import { FolderView, isFolder } from "../disk.ts";
import { type GitFolders, repositoryAt } from "../git/ignore-rules.ts";
import { GITLINK_MODE } from "../git/objects.ts";
import { type RawPath, textOf } from "../git/paths.ts";
import type { StoreContext } from "../store/store.ts";
import { makeFolders } from "./copy.ts";
import { commitNamed, readIndex, type UserGit, userGit } from "./user-git.ts";

export interface CloneContext extends StoreContext {
  root: string;
  branch: string;
  /** Returns the commit at which a nested repository starts, or undefined to use the checkout's HEAD. */
  startOf(prefix: RawPath): Promise<string | undefined>;
}

/** A clone needs these settings to check out, commit and push as the checkout's repository does. */
const COPIED_SETTINGS =
  "^(remote|user|filter|lfs|submodule)\\.|^core\\.(autocrlf|eol|sparsecheckout|sparsecheckoutcone)$";
const COPIED_FILES = ["exclude", "attributes", "sparse-checkout"];
const TEMPORARY_REMOTE = "tiller-checkout";

/** Clones the repositories inside the one at `prefix`, whose original is `source`, and also those in `named`. */
export async function fillRepositories(
  cloning: CloneContext,
  source: GitFolders,
  prefix: RawPath,
  named: RawPath[] = [],
) {
  const target = join(cloning.root, textOf(prefix));
  const index = await readIndex(userGit(cloning, target));
  const links = [...index].filter(([, { mode, isSparse }]) => mode === GITLINK_MODE && !isSparse);
  const untracked = await userGit(cloning, source.top).records(["ls-files", "-z", "--others", "--exclude-standard"]);
  for (const [path, { id }] of links) await cloneInto(cloning, source, prefix, `${path}/`, id);
  for (const subfolder of [...untracked.filter((path) => path.endsWith("/")), ...named]) {
    await cloneInto(cloning, source, prefix, subfolder);
  }
}

/** Clones one nested repository into the worktree. A submodule that is empty in the checkout stays empty. */
export async function cloneInto(
  cloning: CloneContext,
  outer: GitFolders,
  prefix: RawPath,
  subfolder: RawPath,
  commit?: string,
) {
  const { root, branch } = cloning;
  const isThere = isFolder(await new FolderView(outer.top).at(subfolder));
  const source = isThere ? await repositoryAt(join(outer.top, textOf(subfolder.slice(0, -1)))) : undefined;
  // People keep other worktrees of a repository inside it, and those are not part of the project.
  if (source === undefined || source.commonFolder === outer.commonFolder) return;
  const target = join(root, textOf(prefix + subfolder));
  await makeFolders(root, prefix + subfolder);
  // The folder has been cloned already, or the worktree's base commit has files in it.
  if ((await readdir(target)).length > 0) return;

  const from = userGit(cloning, source.top);
  const git = await clone(cloning, from, source, target);
  const wanted = commit ?? (await cloning.startOf(prefix + subfolder));
  if (commit && !(await commitNamed(git, commit)))
    await git.ask(["fetch", "--quiet", "origin", commit], { mayFetch: true });
  const start = (wanted && (await commitNamed(git, wanted))) ?? (await commitNamed(from, "HEAD"));
  // Git LFS takes its files from the checkout's store, and needs no network for them.
  const settings = [`lfs.storage=${join(source.commonFolder, "lfs")}`];
  if (start) await git.run(["checkout", "--quiet", "--force", "-B", branch, start], { settings, mayFetch: true });
  await fillRepositories(cloning, source, prefix + subfolder);
}

async function clone(context: StoreContext, from: UserGit, source: GitFolders, target: string): Promise<UserGit> {
  const listed = await from.ask(["config", "-z", "--local", "--includes", "--get-regexp", COPIED_SETTINGS]);
  const settings = [
    ...(listed?.split("\0").slice(0, -1) ?? []).map((setting) => setting.replace("\n", "=")),
    `remote.${TEMPORARY_REMOTE}.fetch=+refs/remotes/*:refs/remotes/*`,
  ];
  const configs = settings.map((line) => `--config=${line}`);
  const options = ["--quiet", "--no-checkout", "--origin", TEMPORARY_REMOTE, ...configs];
  await from.run(["clone", ...options, "--", source.top, target], { env: { GIT_ALLOW_PROTOCOL: "file" } });
  const git = userGit(context, target);
  await git.run(["remote", "remove", TEMPORARY_REMOTE]);
  await mkdir(join(target, ".git/info"), { recursive: true });
  for (const name of COPIED_FILES) {
    await unlessMissing(copyFile(join(source.commonFolder, "info", name), join(target, ".git/info", name)));
  }
  return git;
}
