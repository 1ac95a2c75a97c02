// A thread first releases trees, and garbage collection later deletes the objects that no thread keeps. Only packs with
// such objects are rewritten, so a large store stays cheap.
import { createReadStream, existsSync } from "node:fs";
import { readdir, readFile, rename, rm, stat, symlink, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { reasonOf } from "../../base/failure.ts";
import { unlessMissing } from "../../system/files/files.ts";
import { inBatches } from "../disk.ts";
import { sizeOfTree } from "../file-tree.ts";
import { isId } from "../git/objects.ts";
import { countIn, idsAmong, idsIn } from "../git/pack-index.ts";
import { readIndexCache } from "../snapshot/index-cache.ts";
import type { Collector, GitContext, RetainedSnapshots } from "../workspace.ts";
import type { GitJob, SnapshotStore } from "./store.ts";

const TREES_PER_COMMAND = 2000;
/** Lists objects and ignores missing ones, so that one damaged snapshot cannot block the removal of every thread. */
const LIST_OBJECTS = ["rev-list", "--objects", "--no-object-names", "--missing=allow-any", "--ignore-missing"];

/** A plan overrides, for some threads, the list of trees that they keep. */
type Plan = ReadonlyMap<string, string[]>;

/** This file exists from when a thread releases trees until garbage collection has finished. */
const gcPendingMarker = (store: SnapshotStore) => join(store.root, "threads", ".unswept");

export function collectorOf(store: SnapshotStore): Collector {
  const lists = dirname(gcPendingMarker(store));
  return {
    async listRetained() {
      const retained: RetainedSnapshots[] = [];
      for (const thread of (await unlessMissing(readdir(lists))) ?? []) {
        const info = thread.startsWith(".") ? undefined : await unlessMissing(stat(join(lists, thread)));
        if (info) retained.push({ thread, trees: (await store.kept(thread)).filter(isId), changedAt: info.mtimeMs });
      }
      return retained;
    },

    async keepOnly(context, trees) {
      const list = store.listOf(context.thread);
      // A rename needs no disk space, so this works on a full disk.
      if (trees.length === 0) return await unlessMissing(rename(list, gcPendingMarker(store)));
      const shorten = async (job: GitJob) => {
        const shorter = job.temporary();
        await writeFile(shorter, `${trees.join("\n")}\n`, { flush: true });
        await writeFile(gcPendingMarker(store), "");
        await rename(shorter, list);
      };
      await store.work(context, shorten, "exclusive");
    },

    async collectGarbage(context, when) {
      if (!existsSync(when === "always" ? lists : gcPendingMarker(store))) return 0;
      const before = await sizeOfTree(store.root);
      const attempt = () => store.work(context, (job) => collectGarbage(job), "exclusive");
      await attempt().catch(async (error) => {
        if (reasonOf(error).code !== "disk_full") throw error;
        await collectOnFullDisk(store, context);
        await attempt();
      });
      return Math.max(0, before - (await sizeOfTree(store.root)));
    },

    collectableBytes: async (context, plan) =>
      existsSync(lists) ? store.work(context, (job) => collectableBytes(job, plan)) : 0,

    async freed(context, trees) {
      const kept = new Set(await store.kept(context.thread));
      const others = trees.filter((tree) => isId(tree) && !kept.has(tree));
      if (others.length === 0) return [];
      // Another thread may still keep the same tree.
      const input = `${others.join("\n")}\n`;
      const { stdout } = await store.work(context, (job) => job.git(["cat-file", "--batch-check"], { input }));
      return stdout.toString().match(/^\w+(?= missing$)/gm) ?? [];
    },
  };
}

/** Frees what only this thread keeps, and needs the exclusive lock. The thread's list goes last, so a retry works. */
export async function release(job: GitJob): Promise<void> {
  await collectGarbage(job, new Map([[job.thread, []]]));
  await rm(job.store.listOf(job.thread), { force: true });
}

/** Deletes the objects and index caches that no thread keeps. The job must hold the exclusive lock. */
async function collectGarbage(job: GitJob, plan: Plan = new Map()): Promise<void> {
  const { trees, unusedCaches } = await rootsOf(job.store, plan);
  for (const cacheFolder of unusedCaches) await rm(cacheFolder, { recursive: true, force: true });
  await job.store.removeAbandoned();
  const live = await reachable(job, trees);
  await removeDeadLooseObjects(job, live);
  await repackLiveObjects(job, live);
  await rm(gcPendingMarker(job.store), { force: true });
}

/** Deletes what it can without writing a block. On a full disk, this frees the space that `collectGarbage` needs. */
async function collectOnFullDisk(store: SnapshotStore, context: GitContext): Promise<void> {
  using _lock = await store.lock("exclusive", context.signal);
  // There is no space for a job's own git directory. The store can serve as one if it has a HEAD, and a symbolic link
  // uses no block.
  const head = join(store.root, "HEAD");
  await rm(head, { force: true });
  await symlink("refs/heads/none", head);
  const job = store.jobIn(store.root, context, join(store.root, "objects"));
  // The folders' caches only save time, and can keep a large file alive that no thread needs.
  const caches = join(store.root, "folders");
  for (const name of await readdir(caches)) await rm(join(caches, name), { recursive: true, force: true });
  const { trees } = await rootsOf(store, new Map());
  const live = new Set<string>();
  for (let start = 0; start < trees.length; start += TREES_PER_COMMAND) {
    const { stdout } = await job.git([...LIST_OBJECTS, ...trees.slice(start, start + TREES_PER_COMMAND)]);
    for (const id of stdout.toString("latin1").split("\n")) live.add(id);
  }
  await rm(head);
  await removeDeadLooseObjects(job, live);
  await removeDeadPacks(job, live);
}

async function collectableBytes(job: GitJob, plan: Plan): Promise<number> {
  const { trees, unusedCaches } = await rootsOf(job.store, plan);
  const live = await reachable(job, trees);
  for await (const { index, isShared } of packsIn(job))
    if (index && isShared) for (const id of idsIn(index)) live.add(id);
  const outputFile = job.temporary();
  const format = "--batch-check=%(objectname) %(objectsize:disk)";
  await job.git(["cat-file", "--batch-all-objects", "--unordered", format], { outputFile });
  let bytes = 0;
  for await (const line of createInterface(createReadStream(outputFile))) {
    const [id = "", size] = line.split(" ");
    if (!live.has(id)) bytes += Number(size) || 0;
  }
  const abandoned = [];
  for (const folder of [job.objects, join(job.objects, "pack")]) {
    for (const name of await readdir(folder)) if (name.startsWith("tmp_")) abandoned.push(join(folder, name));
  }
  for (const path of [...unusedCaches, ...abandoned]) bytes += await sizeOfTree(path);
  return bytes;
}

/** Returns the packs that hold unreachable objects, each with the ids of its reachable ones. */
export async function packsWithGarbage(job: GitJob): Promise<{ files: string[]; liveIds: string[] }[]> {
  const packs = [];
  let live: Set<string> | undefined;
  for await (const { files, index } of packsIn(job)) {
    if (index === undefined) continue;
    live ??= await reachable(job, (await rootsOf(job.store, new Map())).trees);
    const liveIds = idsAmong(index, live);
    if (liveIds.length < countIn(index)) packs.push({ files, liveIds });
  }
  return packs;
}

async function rootsOf(store: SnapshotStore, plan: Plan): Promise<{ trees: string[]; unusedCaches: string[] }> {
  const kept = new Set<string>();
  for (const thread of await readdir(join(store.root, "threads"))) {
    if (thread.startsWith(".")) continue;
    for (const name of plan.get(thread) ?? (await store.kept(thread))) kept.add(name);
  }
  const unusedCaches = [];
  for (const name of await readdir(join(store.root, "folders"))) {
    const cacheFolder = join(store.root, "folders", name);
    const cache = kept.has(name) ? await readIndexCache(cacheFolder) : undefined;
    if (cache) kept.add(cache.head).add(cache.tree);
    else unusedCaches.push(cacheFolder);
  }
  return { trees: [...kept].filter(isId), unusedCaches };
}

async function reachable(job: GitJob, trees: string[]): Promise<Set<string>> {
  const live = new Set<string>();
  if (trees.length === 0) return live;
  const outputFile = job.temporary();
  await job.git([...LIST_OBJECTS, "--stdin"], { input: `${trees.join("\n")}\n`, outputFile });
  for await (const id of createInterface(createReadStream(outputFile))) live.add(id);
  return live;
}

async function removeDeadLooseObjects({ objects, signal }: GitJob, live: Set<string>): Promise<void> {
  for (const name of await readdir(objects)) {
    const folder = join(objects, name);
    if (name.startsWith("tmp_")) await rm(folder, { recursive: true, force: true });
    if (!/^[0-9a-f]{2}$/.test(name)) continue;
    const files = await readdir(folder);
    const dead = files.filter((file) => !live.has(name + file));
    await inBatches(dead, signal, (file) => rm(join(folder, file), { force: true }));
    if (dead.length === files.length) await rm(folder, { recursive: true });
  }
}

const removeAll = (folder: string, files: string[]) =>
  Promise.all(files.map((file) => unlessMissing(rm(join(folder, file)))));

/** Deletes the packs that hold no live object. Returns those that are worth rewriting without their dead objects. */
async function removeDeadPacks(job: GitJob, live: Set<string>): Promise<{ files: string[]; liveIds: string[] }[]> {
  const partlyLive = [];
  for await (const { files, index, isShared } of packsIn(job)) {
    const liveIds = index ? idsAmong(index, live) : [];
    if (index === undefined || liveIds.length === 0) await removeAll(join(job.objects, "pack"), files);
    else if (liveIds.length < countIn(index) && !isShared) partlyLive.push({ files, liveIds });
  }
  return partlyLive;
}

/** Removes dead objects from packs. Each old pack is deleted as early as possible, so little free space is needed. */
async function repackLiveObjects(job: GitJob, live: Set<string>): Promise<void> {
  const folder = join(job.objects, "pack");
  for (const { files, liveIds } of await removeDeadPacks(job, live)) {
    const args = ["pack-objects", "--quiet", "--window=0", join(folder, "pack")];
    await job.git(args, { input: `${liveIds.join("\n")}\n` }).catch(async (error) => {
      // A half-written pack would use up the last space on a nearly full disk.
      const halfWritten = (await readdir(folder)).filter((file) => file.startsWith("tmp_"));
      await removeAll(folder, halfWritten);
      throw error;
    });
    await removeAll(folder, files);
  }
}

/** Yields each pack. `isShared` means a hard link into the user's repository, so a rewrite would only use space. */
async function* packsIn(job: GitJob): AsyncIterable<{ files: string[]; index?: Buffer; isShared: boolean }> {
  const folder = join(job.objects, "pack");
  for (const [pack, files] of Map.groupBy(await readdir(folder), (file) => file.replace(/\.\w+$/, ""))) {
    // A pack that lacks either file was left behind by a killed git.
    const isWhole = files.includes(`${pack}.pack`) && files.includes(`${pack}.idx`);
    const index = isWhole ? await readFile(join(folder, `${pack}.idx`)) : undefined;
    yield { files, index, isShared: isWhole && (await stat(join(folder, `${pack}.pack`))).nlink > 1 };
  }
}
