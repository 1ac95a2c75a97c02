// Finds how a folder differs from its index. For an unchanged folder that is one `git status`.
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { hashOf } from "../../system/hash.ts";
import { type FolderView, filterInBatches, isFolder, stampOf } from "../disk.ts";
import { findRepository, type GitFolders, stampFile, trackedAnyway, trackedFiles } from "../git/ignore-rules.ts";
import { covers, onDisk, type RawPath, textOf } from "../git/paths.ts";
import type { Adoption } from "./adopt.ts";
import type { SnapshotAttempt } from "./attempt.ts";
import type { FolderIndex, Status } from "./folder-index.ts";
import type { IndexCache } from "./index-cache.ts";

export interface FolderStatus extends Status, Pick<IndexCache, "review" | "trackedAnyway" | "repositories"> {
  /** Taken out of the index on the way. */
  removed: Set<RawPath>;
}

/** Each round enters one more level of repositories within repositories. */
const MAX_ROUNDS = 8;

const isIgnoreFile = (path: RawPath) => path === ".gitignore" || path.endsWith("/.gitignore");

export async function readStatus(scene: SnapshotAttempt, adoption: Adoption | undefined): Promise<FolderStatus> {
  const { job, view, index, known, leftOut } = scene;
  const { signal } = job.gitContext;
  let status = adoption?.status ?? (await index.status());
  const touched = adoption?.status.changed ?? (await index.touched());
  let repositories = known?.repositories ?? [];
  let reviewed = adoption ? await reviewAdopted(scene, adoption) : await review(scene, status, repositories);
  const { stale } = reviewed;
  const removed = new Set<RawPath>();
  const entered = new Set<RawPath>();
  for (let round = 0; round < MAX_ROUNDS; round++) {
    // While a file is in the index, git says nothing of a repository or an ignored folder that has taken its place.
    const nowFolders = await filterInBatches(status.changed, signal, async (path) => isFolder(await view.at(path)));
    const remove = round === 0 ? [...stale, ...nowFolders] : nowFolders;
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
    reviewed = await review(scene, status, repositories);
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

/** All that was adopted is tracked, so nothing need be asked of the user's repository until the next snapshot. */
async function reviewAdopted({ index }: SnapshotAttempt, { status, passedOver }: Adoption) {
  const ignored = new Set(status.ignored);
  const trackedAnyway = passedOver.filter((path) => covers(ignored, path));
  return { review: "", trackedAnyway, stale: await unreachable(index, status) };
}

/** When the rules may have changed: which entries of the index are now ignored, or out of reach. */
async function review(
  { job, view, index, rules, repository, known, leftOut }: SnapshotAttempt,
  status: Status,
  inner: RawPath[],
) {
  const hidden = status.ignored.filter(isIgnoreFile);
  const stamps = await Promise.all(hidden.map(async (path) => path + stampOf(await view.at(path))));
  const isFirst = known === undefined;
  const isQuiet = status.ignored.length === 0 && (known?.trackedAnyway.length ?? 0) === 0;
  // With nothing ignored, what the user's repository tracks makes no difference.
  const userIndex = repository && !isQuiet ? await stampFile(join(repository.gitFolder, "index")) : "";
  const nested = await nestedRepositories(view, isQuiet ? [] : inner);
  const places = new Set(nested.keys());
  const nestedIndexes = await Promise.all(nested.values().map(({ gitFolder }) => stampFile(join(gitFolder, "index"))));
  const ignoredInside = status.ignored.filter((path) => covers(places, path));
  const review = hashOf(JSON.stringify([rules.stamp, stamps, status.closed, userIndex, nestedIndexes, ignoredInside]));
  if (review === known?.review && !status.changed.some(isIgnoreFile) && !status.added.some(isIgnoreFile)) {
    return { review, trackedAnyway: known.trackedAnyway, stale: [] };
  }
  const ignored = isFirst ? [] : (await index.ignoredEntries()).filter((path) => !covers(leftOut, path));
  const matters = !isQuiet || ignored.length > 0;
  const tracked = new Set(repository && matters ? await trackedAnyway(job, repository, view.folder) : []);
  // The rules of the folders above a nested repository may ignore what it tracks, so its own rules are no guide.
  const ignoredPlaces = new Set([...status.ignored, ...ignored]);
  for (const [place, inside] of await nestedRepositories(view, matters ? inner : [])) {
    const holdsSome = ignoredPlaces.values().some((path) => path.startsWith(place));
    for (const path of holdsSome ? await trackedFiles(job, inside) : []) {
      if (covers(ignoredPlaces, place + path) && !ignoredPlaces.has(place)) tracked.add(place + path);
    }
  }
  return {
    review,
    trackedAnyway: [...tracked],
    stale: [...ignored.filter((path) => !tracked.has(path)), ...(await unreachable(index, status))],
  };
}

async function unreachable(index: FolderIndex, status: Status): Promise<RawPath[]> {
  const closed = new Set(status.closed);
  return closed.size === 0 ? [] : (await index.entries()).filter((path) => covers(closed, path));
}

/** Those of the places that are still the top of a repository. */
async function nestedRepositories({ folder }: FolderView, places: RawPath[]): Promise<Map<RawPath, GitFolders>> {
  const found = await Promise.all(
    places.map(async (place) => {
      const top = join(folder, textOf(place.slice(0, -1)));
      const repository = await findRepository(top);
      return repository?.top === top ? [[place, repository] as const] : [];
    }),
  );
  return new Map(found.flat());
}

async function hasFiles(view: FolderView, repository: RawPath): Promise<boolean> {
  const names = await readdir(onDisk(view.folder, repository)).catch(() => [""]);
  return names.some((name) => name !== ".git");
}
