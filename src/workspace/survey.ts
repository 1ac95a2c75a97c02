// Finds how a folder differs from its index. For an unchanged folder that is one `git status`.
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { hashOf } from "../system/hash.ts";
import { filterInBatches, isFolder, stampOf, type View } from "./disk.ts";
import type { FolderIndex, Status } from "./folder-index.ts";
import { covers, onDisk, type RawPath } from "./paths.ts";
import { type Repository, type Rules, stampFile, trackedAnyway } from "./rules.ts";
import type { Memory } from "./shelf.ts";
import type { Job } from "./store.ts";

export interface Scene {
  job: Job;
  view: View;
  index: FolderIndex;
  rules: Rules;
  repository: Repository | undefined;
  known: Memory | undefined;
  /** Places where no new file is taken. */
  leftOut: Set<RawPath>;
}

export interface Survey extends Status, Pick<Memory, "review" | "trackedAnyway"> {
  /** Taken out of the index on the way. */
  removed: Set<RawPath>;
}

/** Each round enters one more level of repositories within repositories. */
const MAX_ROUNDS = 8;

const isIgnoreFile = (path: RawPath) => path === ".gitignore" || path.endsWith("/.gitignore");

export async function survey(scene: Scene): Promise<Survey> {
  const { job, view, index, leftOut } = scene;
  const { signal } = job.errand;
  let status = await index.status();
  const touched = await index.touched();
  const { stale, ...reviewed } = await review(scene, status);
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
  return {
    ...status,
    ...reviewed,
    changed: [...new Set([...status.changed, ...touched.filter((path) => !removed.has(path))])],
    nested: await filterInBatches(status.nested, signal, (folder) => hasFiles(view, folder)),
    removed,
  };
}

/** When the rules may have changed: which entries of the index are now ignored, or out of reach. */
async function review({ job, view, index, rules, repository, known, leftOut }: Scene, status: Status) {
  const hidden = status.ignored.filter(isIgnoreFile);
  const stamps = await Promise.all(hidden.map(async (path) => path + stampOf(await view.at(path))));
  const isFirst = known === undefined;
  const isQuiet = status.ignored.length === 0 && (known?.trackedAnyway.length ?? 0) === 0;
  // With nothing ignored, what the user's repository tracks makes no difference.
  const userIndex = repository && !isQuiet ? await stampFile(join(repository.gitFolder, "index")) : "";
  const review = hashOf(JSON.stringify([rules.stamp, stamps, status.closed, userIndex]));
  if (review === known?.review && !status.changed.some(isIgnoreFile) && !status.added.some(isIgnoreFile)) {
    return { review, trackedAnyway: known.trackedAnyway, stale: [] };
  }
  const ignored = isFirst ? [] : (await index.ignoredEntries()).filter((path) => !covers(leftOut, path));
  const tracked = new Set(repository && (!isQuiet || ignored.length > 0) ? await trackedAnyway(job, view.folder) : []);
  const closed = new Set(status.closed);
  const unreachable = closed.size === 0 ? [] : (await index.entries()).filter((path) => covers(closed, path));
  return {
    review,
    trackedAnyway: [...tracked],
    stale: [...ignored.filter((path) => !tracked.has(path)), ...unreachable],
  };
}

async function hasFiles(view: View, repository: RawPath): Promise<boolean> {
  const names = await readdir(onDisk(view.folder, repository)).catch(() => [""]);
  return names.some((name) => name !== ".git");
}
