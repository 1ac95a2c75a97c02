// Frees what nobody keeps. Only packs that hold such objects are written again, so a large store stays cheap to sweep.

import { createReadStream } from "node:fs";
import { readdir, readFile, rm, stat, symlink } from "node:fs/promises";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { unlessMissing } from "../../system/files/files.ts";
import { inBatches } from "../disk.ts";
import { sizeOfTree } from "../file-tree.ts";
import { isId } from "../git/objects.ts";
import { countIn, idsAmong, idsIn } from "../git/pack-index.ts";
import { readIndexCache } from "../snapshot/index-cache.ts";
import type { GitContext } from "../workspace.ts";
import type { GitJob, SnapshotStore } from "./store.ts";

const TREES_PER_COMMAND = 2000;
/** One thread's damaged snapshot must not keep every other thread from being removed. */
const LIST_OBJECTS = ["rev-list", "--objects", "--no-object-names", "--missing=allow-any", "--ignore-missing"];

/** What some threads are to keep, in place of what their lists say. */
type Plan = ReadonlyMap<string, string[]>;

/** This file exists from when a thread lets go of trees until a sweep has finished. */
export const unsweptMarker = (store: SnapshotStore) => join(store.root, "threads", ".unswept");

/** The job must have the store to itself. The thread's list goes last, so that a crash leaves this to be done again. */
export async function release(job: GitJob): Promise<void> {
  await sweep(job, new Map([[job.gitContext.thread, []]]));
  await rm(job.store.listOf(job.gitContext.thread), { force: true });
}

/** The job must have the store to itself. */
export async function sweep(job: GitJob, plan: Plan = new Map()): Promise<void> {
  const { trees, unusedShelves } = await rootsOf(job.store, plan);
  for (const shelf of unusedShelves) await rm(shelf, { recursive: true, force: true });
  await job.store.removeAbandoned();
  const live = await reachable(job, trees);
  await sweepLoose(job, live);
  await sweepPacks(job, live);
  await rm(unsweptMarker(job.store), { force: true });
}

/** Deletes what can be deleted without writing a block, to make room for a real sweep on a disk that has none. */
export async function sweepWithoutRoom(store: SnapshotStore, gitContext: GitContext): Promise<void> {
  using _lock = await store.lock("exclusive", gitContext.signal);
  // There is no room for a job's own git directory. The store is one too if it has a HEAD, and a link takes no block.
  const head = join(store.root, "HEAD");
  await rm(head, { force: true });
  await symlink("refs/heads/none", head);
  const job = store.jobIn(store.root, gitContext, join(store.root, "objects"));
  const { trees, unusedShelves } = await rootsOf(store, new Map());
  const live = new Set<string>();
  for (let start = 0; start < trees.length; start += TREES_PER_COMMAND) {
    const { stdout } = await job.git([...LIST_OBJECTS, ...trees.slice(start, start + TREES_PER_COMMAND)]);
    for (const id of stdout.toString("latin1").split("\n")) live.add(id);
  }
  for (const path of [head, ...unusedShelves]) await rm(path, { recursive: true, force: true });
  await sweepLoose(job, live);
  await removeDeadPacks(job, live);
}

export async function sweepableBytes(job: GitJob, plan: Plan): Promise<number> {
  const { trees, unusedShelves } = await rootsOf(job.store, plan);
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
  for (const path of [...unusedShelves, ...abandoned]) bytes += await sizeOfTree(path);
  return bytes;
}

/** The packs that hold objects which nobody keeps, each with the ids of its other objects. */
export async function wastefulPacks(job: GitJob): Promise<{ files: string[]; living: string[] }[]> {
  const packs = [];
  let live: Set<string> | undefined;
  for await (const { files, index } of packsIn(job)) {
    if (index === undefined) continue;
    live ??= await reachable(job, (await rootsOf(job.store, new Map())).trees);
    const living = idsAmong(index, live);
    if (living.length < countIn(index)) packs.push({ files, living });
  }
  return packs;
}

async function rootsOf(store: SnapshotStore, plan: Plan): Promise<{ trees: string[]; unusedShelves: string[] }> {
  const kept = new Set<string>();
  for (const thread of await readdir(join(store.root, "threads"))) {
    if (thread.startsWith(".")) continue;
    for (const name of plan.get(thread) ?? (await store.kept(thread))) kept.add(name);
  }
  const unusedShelves = [];
  for (const name of await readdir(join(store.root, "folders"))) {
    const shelf = join(store.root, "folders", name);
    const memory = kept.has(name) ? await readIndexCache(shelf) : undefined;
    if (memory) kept.add(memory.head).add(memory.tree);
    else unusedShelves.push(shelf);
  }
  return { trees: [...kept].filter(isId), unusedShelves };
}

async function reachable(job: GitJob, trees: string[]): Promise<Set<string>> {
  const live = new Set<string>();
  if (trees.length === 0) return live;
  const outputFile = job.temporary();
  await job.git([...LIST_OBJECTS, "--stdin"], { input: `${trees.join("\n")}\n`, outputFile });
  for await (const id of createInterface(createReadStream(outputFile))) live.add(id);
  return live;
}

async function sweepLoose({ objects, gitContext }: GitJob, live: Set<string>): Promise<void> {
  for (const name of await readdir(objects)) {
    const folder = join(objects, name);
    if (name.startsWith("tmp_")) await rm(folder, { recursive: true, force: true });
    if (!/^[0-9a-f]{2}$/.test(name)) continue;
    const files = await readdir(folder);
    const dead = files.filter((file) => !live.has(name + file));
    await inBatches(dead, gitContext.signal, (file) => rm(join(folder, file), { force: true }));
    if (dead.length === files.length) await rm(folder, { recursive: true });
  }
}

const removeAll = (folder: string, files: string[]) =>
  Promise.all(files.map((file) => unlessMissing(rm(join(folder, file)))));

/** Returns the packs that are worth writing again without their dead objects. */
async function removeDeadPacks(job: GitJob, live: Set<string>): Promise<{ files: string[]; living: string[] }[]> {
  const partlyLive = [];
  for await (const { files, index, isShared } of packsIn(job)) {
    const living = index ? idsAmong(index, live) : [];
    if (index === undefined || living.length === 0) await removeAll(join(job.objects, "pack"), files);
    else if (living.length < countIn(index) && !isShared) partlyLive.push({ files, living });
  }
  return partlyLive;
}

/** Dead packs go first, and each of the others once it has been written again, so that little free room is needed. */
async function sweepPacks(job: GitJob, live: Set<string>): Promise<void> {
  const folder = join(job.objects, "pack");
  for (const { files, living } of await removeDeadPacks(job, live)) {
    const args = ["pack-objects", "--quiet", "--window=0", join(folder, "pack")];
    await job.git(args, { input: `${living.join("\n")}\n` }).catch(async (error) => {
      // A half-written pack would hold the last room of a disk that is nearly full.
      await removeAll(
        folder,
        (await readdir(folder)).filter((file) => file.startsWith("tmp_")),
      );
      throw error;
    });
    await removeAll(folder, files);
  }
}

/** A shared pack is a hard link to one of the user's repository, so writing it again would only take more room. */
async function* packsIn(job: GitJob): AsyncIterable<{ files: string[]; index?: Buffer; isShared: boolean }> {
  const folder = join(job.objects, "pack");
  for (const [pack, files] of Map.groupBy(await readdir(folder), (file) => file.replace(/\.\w+$/, ""))) {
    // Without both, it is what a killed git left.
    const isWhole = files.includes(`${pack}.pack`) && files.includes(`${pack}.idx`);
    const index = isWhole ? await readFile(join(folder, `${pack}.idx`)) : undefined;
    yield { files, index, isShared: isWhole && (await stat(join(folder, `${pack}.pack`))).nlink > 1 };
  }
}
