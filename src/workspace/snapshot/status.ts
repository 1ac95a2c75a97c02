// Finds how a folder differs from its index. For an unchanged folder that is one `git status`.
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { hashOf } from "../../system/hash.ts";
import { type FolderView, filterInBatches, isFolder, stampOf } from "../disk.ts";
import { type GitFolders, repositoryAt, stampFile, trackedAnyway, trackedFiles } from "../git/ignore-rules.ts";
import { covers, onDisk, type RawPath, textOf } from "../git/paths.ts";
import type { Adoption } from "./adopt.ts";
import type { SnapshotAttempt } from "./attempt.ts";
import type { FolderIndex, Status } from "./folder-index.ts";
import type { IndexCache } from "./index-cache.ts";

export interface FolderStatus extends Status, Pick<IndexCache, "review" | "trackedAnyway" | "repositories"> {
  /** These paths were removed from the index while the status was read. */
  removed: Set<RawPath>;
}

/** Each pass enters one more level of nested repositories. */
const MAX_PASSES = 8;

const isIgnoreFile = (path: RawPath) => path === ".gitignore" || path.endsWith("/.gitignore");

export async function readStatus(attempt: SnapshotAttempt, adoption: Adoption | undefined): Promise<FolderStatus> {
  const { job, view, index, known, leftOut } = attempt;
  const { signal } = job;
  let status = adoption?.status ?? (await index.status());
  const touched = adoption?.status.changed ?? (await index.touched());
  let repositories = known?.repositories ?? [];
  let reviewed = adoption ? await reviewAdopted(attempt, adoption) : await review(attempt, status, repositories);
  const { stale } = reviewed;
  const removed = new Set<RawPath>();
  const entered = new Set<RawPath>();
  for (let pass = 0; pass < MAX_PASSES; pass++) {
    // While a file is in the index, git says nothing of a repository or an ignored folder that has taken its place.
    const nowFolders = await filterInBatches(status.changed, signal, async (path) => isFolder(await view.at(path)));
    const remove = pass === 0 ? [...stale, ...nowFolders] : nowFolders;
    const closed = status.nested.filter((folder) => !entered.has(folder) && !covers(leftOut, folder));
    const enter = await filterInBatches(closed, signal, (folder) => hasFiles(view, folder));
    for (const folder of closed) entered.add(folder);
    if (remove.length + enter.length === 0) break;
    await index.edit({ remove, enter });
    for (const path of remove) removed.add(path);
    status = await index.status();
  }
  if (entered.difference(new Set(repositories)).size > 0) {
    repositories = [...entered.union(new Set(repositories))];
    reviewed = await review(attempt, status, repositories);
  }
  return {
    ...status,
    review: reviewed.review,
    trackedAnyway: reviewed.trackedAnyway,
    repositories,
    changed: [...new Set([...status.changed, ...touched.filter((path) => !removed.has(path))])],
    nested: await filterInBatches(status.nested, signal, (folder) => hasFiles(view, folder)),
    removed,
  };
}

/** Replaces `review` after an adoption. All adopted files are tracked, so git need not be asked which are ignored. */
async function reviewAdopted({ index }: SnapshotAttempt, { status, passedOver }: Adoption) {
  const ignored = new Set(status.ignored);
  const trackedAnyway = passedOver.filter((path) => covers(ignored, path));
  return { review: "", trackedAnyway, stale: await unreachable(index, status) };
}

/** If the ignore rules may have changed, finds the index entries that are now ignored or unreadable. */
async function review(attempt: SnapshotAttempt, status: Status, inner: RawPath[]) {
  const { job, view, index, rules, repository, known, leftOut } = attempt;
  const hidden = status.ignored.filter(isIgnoreFile);
  const stamps = await Promise.all(hidden.map(async (path) => path + stampOf(await view.at(path))));
  const isFirst = known === undefined;
  const isQuiet = status.ignored.length === 0 && (known?.trackedAnyway.length ?? 0) === 0;
  // The user's index matters only for tracked files that are also ignored, so skip it if nothing is ignored.
  const userIndex = repository && !isQuiet ? await stampFile(join(repository.gitFolder, "index")) : "";
  const nested = await nestedRepositories(view, isQuiet ? [] : inner);
  const paths = new Set(nested.keys());
  const nestedIndexes = await Promise.all(nested.values().map(({ gitFolder }) => stampFile(join(gitFolder, "index"))));
  const ignoredInside = status.ignored.filter((path) => covers(paths, path));
  const review = hashOf(JSON.stringify([rules.stamp, stamps, status.closed, userIndex, nestedIndexes, ignoredInside]));
  if (review === known?.review && !status.changed.some(isIgnoreFile) && !status.added.some(isIgnoreFile)) {
    return { review, trackedAnyway: known.trackedAnyway, stale: [] };
  }
  const ignored = isFirst ? [] : (await index.ignoredEntries()).filter((path) => !covers(leftOut, path));
  const matters = !isQuiet || ignored.length > 0;
  const tracked = new Set(repository && matters ? await trackedAnyway(job, repository, view.folder) : []);
  // Ignore rules from above a nested repository can match files that it tracks, so check all of its tracked files.
  const allIgnored = new Set([...status.ignored, ...ignored]);
  for (const [prefix, inside] of await nestedRepositories(view, matters ? inner : [])) {
    const holdsSome = allIgnored.values().some((path) => path.startsWith(prefix));
    for (const path of holdsSome ? await trackedFiles(job, inside) : []) {
      if (covers(allIgnored, prefix + path) && !allIgnored.has(prefix)) tracked.add(prefix + path);
    }
  }
  const stale = [...ignored.filter((path) => !tracked.has(path)), ...(await unreachable(index, status))];
  return { review, trackedAnyway: [...tracked], stale };
}

async function unreachable(index: FolderIndex, status: Status): Promise<RawPath[]> {
  const closed = new Set(status.closed);
  return closed.size === 0 ? [] : (await index.entries()).filter((path) => covers(closed, path));
}

/** Returns the paths that are still the top of a repository. */
async function nestedRepositories({ folder }: FolderView, paths: RawPath[]): Promise<Map<RawPath, GitFolders>> {
  const found = paths.map(async (prefix) => {
    const repository = await repositoryAt(join(folder, textOf(prefix.slice(0, -1))));
    return repository ? [[prefix, repository] as const] : [];
  });
  return new Map((await Promise.all(found)).flat());
}

async function hasFiles(view: FolderView, repository: RawPath): Promise<boolean> {
  const names = await readdir(onDisk(view.folder, repository)).catch(() => [""]);
  return names.some((name) => name !== ".git");
}
