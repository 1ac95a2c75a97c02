// Copies files from the checkout into a new worktree.

import { constants } from "node:fs";
import { copyFile, mkdir, readlink, rm, symlink } from "node:fs/promises";
import { isAbsolute } from "node:path";
import { Failure } from "../../base/failure.ts";
import { openGuarded } from "../../system/files/locked-files.ts";
import { FolderView, filterInBatches, isFolder } from "../disk.ts";
import { covers, onDisk, parentsOf, type RawPath, textOf } from "../git/paths.ts";
import { MAX_COPIED_FILES } from "../limits.ts";
import { homeIn } from "../snapshot/capture.ts";
import type { StoreContext } from "../store/store.ts";
import type { UserGit } from "./user-git.ts";

/** Lists the files that match the patterns. Git does the matching, so it follows no link and enters no `.git`. */
export async function listMatches(context: StoreContext, git: UserGit, origin: string, patterns: string[]) {
  if (patterns.length === 0) return { files: [], repositories: [] };
  for (const pattern of patterns) {
    if (pattern !== "" && !isAbsolute(pattern) && !pattern.split("/").includes("..")) continue;
    const message = `${JSON.stringify(pattern)} cannot be copied to a worktree: it is not inside ${origin}.`;
    throw new Failure("settings", message);
  }
  const globs = patterns.map((pattern) => `:(glob)${pattern}`);
  return listFiles(context, git, origin, ["--cached", "--others", "--", ...globs]);
}

/** Returns what `git ls-files` lists in `origin` with these arguments, except for Tiller's home folder. */
export async function listFiles(context: StoreContext, git: UserGit, origin: string, args: string[]) {
  const home = await homeIn(context, origin);
  const paths = [...new Set(await git.records(["ls-files", "-z", ...args]))].filter((path) => !covers(home, path));
  if (paths.length > MAX_COPIED_FILES) {
    throw new Failure("too_large", `Over ${MAX_COPIED_FILES} files of ${origin} would be copied to the worktree.`);
  }
  const view = new FolderView(origin);
  const files = await filterInBatches(paths, context.signal, async (path) => {
    const stats = await view.at(path);
    return typeof stats === "object" && (stats.isFile() || stats.isSymbolicLink());
  });
  // Git lists a nested repository with a final slash.
  return { files, repositories: paths.filter((path) => path.endsWith("/")) };
}

export async function copyFiles(context: StoreContext, origin: string, files: RawPath[], root: string, prefix = "") {
  for (const file of files) {
    context.signal?.throwIfAborted();
    await makeFolders(root, prefix + file);
    await copyEntry(onDisk(origin, file), onDisk(root, prefix + file));
  }
}

/** Creates the folders above a path. It refuses a symbolic link among them, since that could lead anywhere. */
export async function makeFolders(root: string, path: RawPath): Promise<void> {
  for (const parent of parentsOf(path)) {
    const stats = await new FolderView(root).at(parent);
    if (stats === "absent") await mkdir(onDisk(root, parent));
    else if (!isFolder(stats))
      throw new Failure("conflict", `${textOf(parent)} is not a folder in the worktree's base.`);
  }
}

async function copyEntry(from: Buffer, to: Buffer): Promise<void> {
  await rm(to, { force: true });
  const target = await readlink(from, "buffer").catch(() => undefined);
  if (target) return symlink(target, to);
  await using file = await openGuarded(from, constants.O_RDONLY | constants.O_NOFOLLOW);
  // The copy reads from the checked descriptor, because the path could lead to another file by now.
  await copyFile(process.platform === "linux" ? `/proc/self/fd/${file.fd}` : from, to);
}
