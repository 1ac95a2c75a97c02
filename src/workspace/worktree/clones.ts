// Fills a new worktree's submodules and nested repositories, each with a local clone of the checkout's copy. A linked
// worktree would share that copy's settings, and `git submodule update` in it would then redirect the person's submodule.
import { copyFile, mkdir, readdir } from "node:fs/promises";
import { join } from "node:path";
import { unlessMissing } from "../../system/files/files.ts";
import { FolderView, isFolder } from "../disk.ts";
import type { GitFolders } from "../git/ignore-rules.ts";
import { type RawPath, textOf } from "../git/paths.ts";
import { makeFolders } from "./copy.ts";
import { repositoryAt } from "./parts.ts";
import { commitNamed, GITLINK_MODE, readIndex, type UserGit, userGit, type WorktreeContext } from "./user-git.ts";

export interface Filling extends WorktreeContext {
  root: string;
  branch: string;
  /** The commit to start a nested repository at, given its place in the worktree, if not the checkout's HEAD. */
  startOf(prefix: RawPath): Promise<string | undefined>;
}

/** The settings that a clone needs to check out, commit and push as the checkout's copy does. */
const COPIED_SETTINGS =
  "^(remote|user|filter|lfs|submodule)\\.|^core\\.(autocrlf|eol|sparsecheckout|sparsecheckoutcone)$";
const COPIED_FILES = ["exclude", "attributes", "sparse-checkout"];
const TEMPORARY_REMOTE = "tiller-checkout";

/** Fills the repository at `prefix`, whose copy in the checkout is `source`. `named` are further places to clone. */
export async function fillRepositories(filling: Filling, source: GitFolders, prefix: RawPath, named: RawPath[] = []) {
  const target = join(filling.root, textOf(prefix));
  const index = await readIndex(userGit(filling, target));
  const links = [...index].filter(([, { mode, isSparse }]) => mode === GITLINK_MODE && !isSparse);
  const untracked = await userGit(filling, source.top).records(["ls-files", "-z", "--others", "--exclude-standard"]);
  for (const [path, { id }] of links) await cloneInto(filling, source, prefix, `${path}/`, id);
  for (const place of [...untracked.filter((path) => path.endsWith("/")), ...named]) {
    await cloneInto(filling, source, prefix, place);
  }
}

/** What the checkout has not filled stays empty in the worktree too. */
export async function cloneInto(filling: Filling, outer: GitFolders, prefix: RawPath, place: RawPath, commit?: string) {
  const { root, branch } = filling;
  const isThere = isFolder(await new FolderView(outer.top).at(place));
  const source = isThere ? await repositoryAt(join(outer.top, textOf(place.slice(0, -1)))) : undefined;
  // People keep other worktrees of a repository inside it, and those are not part of the project.
  if (source === undefined || source.commonFolder === outer.commonFolder) return;
  const target = join(root, textOf(prefix + place));
  await makeFolders(root, prefix + place);
  // It has been cloned already, or the worktree's base tracks files there.
  if ((await readdir(target)).length > 0) return;

  const from = userGit(filling, source.top);
  const git = await clone(filling, from, source, target);
  const wanted = commit ?? (await filling.startOf(prefix + place));
  if (commit && !(await commitNamed(git, commit)))
    await git.ask(["fetch", "--quiet", "origin", commit], { mayFetch: true });
  const start = (wanted && (await commitNamed(git, wanted))) ?? (await commitNamed(from, "HEAD"));
  // Git LFS takes its files from the checkout's store, and needs no network for them.
  const settings = [`lfs.storage=${join(source.commonFolder, "lfs")}`];
  if (start) await git.run(["checkout", "--quiet", "--force", "-B", branch, start], { settings, mayFetch: true });
  await fillRepositories(filling, source, prefix + place);
}

async function clone(context: WorktreeContext, from: UserGit, source: GitFolders, target: string): Promise<UserGit> {
  const listed = await from.ask(["config", "-z", "--local", "--includes", "--get-regexp", COPIED_SETTINGS]);
  const settings = [
    ...(listed?.split("\0").slice(0, -1) ?? []).map((setting) => setting.replace("\n", "=")),
    `remote.${TEMPORARY_REMOTE}.fetch=+refs/remotes/*:refs/remotes/*`,
  ];
  const options = [
    "--quiet",
    "--no-checkout",
    "--origin",
    TEMPORARY_REMOTE,
    ...settings.map((line) => `--config=${line}`),
  ];
  await from.run(["clone", ...options, "--", source.top, target], { env: { GIT_ALLOW_PROTOCOL: "file" } });
  const git = userGit(context, target);
  await git.run(["remote", "remove", TEMPORARY_REMOTE]);
  await mkdir(join(target, ".git/info"), { recursive: true });
  for (const name of COPIED_FILES) {
    await unlessMissing(copyFile(join(source.commonFolder, "info", name), join(target, ".git/info", name)));
  }
  return git;
}
