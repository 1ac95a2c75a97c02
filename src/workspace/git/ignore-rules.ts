// Collects the ignore rules that apply to a folder but are stored outside it. Git is asked again only when one of their
// files has changed.

import { existsSync } from "node:fs";
import { stat, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { expandHome } from "../../base/environment.ts";
import { repositoryOf } from "../../config/repository.ts";
import { realFiles } from "../../system/files/files.ts";
import { readGuarded, stampOf } from "../disk.ts";
import { MAX_FILE_BYTES } from "../limits.ts";
import type { GitJob } from "../store/store.ts";
import { type GitResult, gitEnvironment } from "./git.ts";
import { bytesOf, parentsOf, prefixIn, type RawPath, splitRecords, textOf } from "./paths.ts";

export interface GitFolders {
  top: string;
  gitFolder: string;
  /** All worktrees of one repository share this folder. */
  commonFolder: string;
}

export interface IgnoreRules {
  /** Git starts reading .gitignore files at `top`. `prefix` is the path from there to the folder. */
  top: string;
  prefix: RawPath;
  /** The text of the global excludes file, followed by that of the repository's `info/exclude`. */
  excludes: string;
  ignoresCase: boolean;
  /** `sources` lists the files that the rules came from, and `stamp` changes when one of them does. */
  sources: string[];
  stamp: string;
}

export async function findRepository(folder: string): Promise<GitFolders | undefined> {
  const { root: top, stores } = await repositoryOf(realFiles, folder);
  const [gitFolder, commonFolder] = stores;
  if (top === undefined) return undefined;
  if (gitFolder) return { top, gitFolder, commonFolder: commonFolder ?? gitFolder };
  // Git skips a `.git` that is not a repository, and searches on above it.
  return top === dirname(top) ? undefined : findRepository(dirname(top));
}

export async function repositoryAt(folder: string): Promise<GitFolders | undefined> {
  const repository = await findRepository(folder);
  return repository?.top === folder ? repository : undefined;
}

export function isRebasing({ gitFolder }: GitFolders): boolean {
  return ["rebase-merge", "rebase-apply"].some((name) => existsSync(join(gitFolder, name)));
}

export async function rulesFor(job: GitJob, folder: string, repository?: GitFolders, known?: IgnoreRules) {
  const { HOME = "/nonexistent", XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL, GIT_CONFIG_SYSTEM } = job.env;
  const userFolder = join(XDG_CONFIG_HOME || join(HOME, ".config"), "git");
  const settingsFiles = [
    GIT_CONFIG_SYSTEM || "/etc/gitconfig",
    ...(GIT_CONFIG_GLOBAL ? [GIT_CONFIG_GLOBAL] : [join(userFolder, "config"), join(HOME, ".gitconfig")]),
    ...(repository ? [join(repository.commonFolder, "config"), join(repository.gitFolder, "config.worktree")] : []),
  ];
  const stampAll = async (files: string[]) =>
    JSON.stringify([repository, settingsFiles, await Promise.all(files.map(stampFile))]);
  if (known && known.stamp === (await stampAll(known.sources))) return known;

  const top = repository?.top ?? folder;
  const prefix = prefixIn(top, folder) ?? "";
  const { origins, excludesFile } = await readSettings(job, top, repository, settingsFiles);
  const globalName = excludesFile === undefined ? join(userFolder, "ignore") : expandHome(excludesFile, HOME);
  const globalFile = resolve(top, globalName);
  const localFiles = repository ? [join(repository.commonFolder, "info/exclude")] : [];
  const above = ["", ...parentsOf(prefix)].slice(0, -1).map((parent) => join(top, textOf(parent), ".gitignore"));
  const sources = [...new Set([...settingsFiles, ...origins, globalFile, ...localFiles, ...above])];
  const common = { sources, stamp: await stampAll(sources), ignoresCase: await ignoresCase(folder) };
  const excludes = (await Promise.all([globalFile, ...localFiles].map(readSmall))).join("\n");
  // If the repository ignores the folder, treat the folder as outside it, such as a project in a home kept in git.
  if (prefix !== "" && (await isIgnored(job, top, prefix, excludes))) {
    return { ...common, top: folder, prefix: "", excludes: await readSmall(globalFile) };
  }
  return { ...common, top, prefix, excludes };
}

/**
 * Runs a git command that only reads the index or the settings. It sets `GIT_DIR`, since git refuses to discover a
 * repository that another user owns. That is safe, because no program named in the repository's settings can run here.
 */
export function askRepository(
  job: GitJob,
  { top, gitFolder }: GitFolders,
  args: string[],
  { cwd = top, mayFail = false } = {},
): Promise<GitResult> {
  const env = {
    ...gitEnvironment(job.env, ["GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"]),
    ...{ GIT_DIR: gitFolder, GIT_WORK_TREE: top, GIT_OPTIONAL_LOCKS: "0" },
    // Forbid fetching. A partial clone fetches missing objects, and its settings could name any program to do so.
    ...{ GIT_NO_LAZY_FETCH: "1", GIT_ALLOW_PROTOCOL: "" },
  };
  const settings = ["core.hooksPath=/dev/null", "core.fsmonitor="];
  return job.store.git.run(args, { cwd, env, settings, mayFail }, job.signal);
}

/** Lists the files in the folder that the user's repository tracks although its rules ignore them. */
export async function trackedAnyway(job: GitJob, repository: GitFolders, folder: string): Promise<RawPath[]> {
  const args = ["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"];
  return splitRecords((await askRepository(job, repository, args, { cwd: folder, mayFail: true })).stdout);
}

export async function trackedFiles(job: GitJob, repository: GitFolders): Promise<RawPath[]> {
  return splitRecords((await askRepository(job, repository, ["ls-files", "-z"], { mayFail: true })).stdout);
}

export const stampFile = async (path: string): Promise<string> => stampOf(await statOrAbsent(path));

const statOrAbsent = (path: string) => stat(path).catch(() => "absent" as const);

async function readSettings(job: GitJob, cwd: string, repository: GitFolders | undefined, files: string[]) {
  const texts = await Promise.all(files.map(readSmall));
  if (!texts.some((text) => /excludesfile|\[include/i.test(text))) return { origins: [] };
  const args = ["config", "-z", "--list", "--show-origin"];
  const { stdout } = await (repository
    ? askRepository(job, repository, args, { mayFail: true })
    : job.store.git.asUser(job, cwd, args, true));
  const settings = [...stdout.toString().matchAll(/file:([^\0]*)\0([^\0\n]*)\n?([^\0]*)\0/g)];
  return {
    origins: settings.map(([, origin = ""]) => resolve(cwd, origin)),
    excludesFile: settings.findLast(([, , name]) => name === "core.excludesfile")?.[3],
  };
}

async function isIgnored(job: GitJob, top: string, prefix: RawPath, excludes: string): Promise<boolean> {
  const file = job.temporary();
  await writeFile(file, bytesOf(excludes));
  const call = { cwd: top, env: { GIT_WORK_TREE: top }, settings: [`core.excludesFile=${file}`], mayFail: true };
  return (await job.git(["check-ignore", "-q", "--no-index", `./${textOf(prefix.slice(0, -1))}`], call)).code === 0;
}

/**
 * Tells whether the file system ignores case. Git must be told so, or a file renamed from `a` to `A` would seem added,
 * and a rewind would delete it.
 */
async function ignoresCase(folder: string): Promise<boolean> {
  const swap = (letter: string) => (letter < "a" ? letter.toLowerCase() : letter.toUpperCase());
  const other = folder.replace(/[a-z](?=[^a-z]*$)/i, swap);
  return other !== folder && (await stampFile(other)) === (await stampFile(folder));
}

/** Reads a file as Latin-1, without a byte order mark. An unreadable or huge file reads as empty. */
export async function readSmall(path: string): Promise<string> {
  const stats = await statOrAbsent(path);
  if (stats === "absent" || !stats.isFile() || stats.size > MAX_FILE_BYTES) return "";
  return (await readGuarded(path).catch(() => Buffer.of())).toString("latin1").replace(/^\xef\xbb\xbf/, "");
}
