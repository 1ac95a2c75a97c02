// A merge or rebase that stops at a conflict writes files but no reflog entry, and may be concluded in a later span.
import { stat } from "node:fs/promises";
import { join } from "node:path";
import type { SpanMark } from "../../thread/folder-events.ts";
import { type GitFolders, isRebasing, readSmall } from "../git/ignore-rules.ts";
import { type RawPath, splitRecords } from "../git/paths.ts";
import type { GitJob } from "../store/store.ts";

export interface OpenMerge {
  /** The commit that is being merged in, or that the rebase stopped at. */
  commit: string;
  startedAt: number;
}

export async function findOpenMerge(repository: GitFolders): Promise<OpenMerge | undefined> {
  // Git can leave REBASE_HEAD behind when a rebase has finished.
  for (const name of ["MERGE_HEAD", "SQUASH_MSG", ...(isRebasing(repository) ? ["REBASE_HEAD"] : [])]) {
    const stats = await stat(join(repository.gitFolder, name)).catch(() => undefined);
    const commit = stats && /[0-9a-f]{40,64}/.exec(await readSmall(join(repository.gitFolder, name)))?.[0];
    if (commit) return { commit, startedAt: stats.mtimeMs };
  }
  return undefined;
}

/**
 * Returns the files of a merge that was open at the span's start, if it has been committed or aborted since. A rewind
 * must leave them: it cannot reopen the merge, and would only bring back conflict markers.
 */
export async function concludedMergeFiles(
  job: GitJob,
  folder: string,
  { merging }: SpanMark,
  now: { openMerge?: OpenMerge; entries: { from: string }[] } | undefined,
): Promise<Set<RawPath>> {
  if (merging === undefined || now === undefined || now.openMerge?.commit === merging) return new Set();
  const range = `${now.entries[0]?.from ?? "HEAD"}...${merging}`;
  const args = ["diff", "--name-only", "-z", "--no-renames", "--no-ext-diff", "--relative", "--end-of-options", range];
  return new Set(splitRecords((await job.store.git.asUser(job, folder, args, true)).stdout));
}
