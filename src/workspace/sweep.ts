// Frees what nobody keeps. Only packs that hold such objects are written again, so a large store stays cheap to sweep.

import { createReadStream } from "node:fs";
import { readdir, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { unlessMissing } from "../system/files.ts";
import { inBatches } from "./disk.ts";
import { isId } from "./objects.ts";
import { recall } from "./shelf.ts";
import type { Job } from "./store.ts";

/** In a pack's index, version 2: a header, 256 running counts, and then the ids. */
const PACK_IDS_OFFSET = 8 + 256 * 4;
const ID_BYTES = 20;

/** The job must have the store to itself. The thread's list goes last, so that a crash leaves this to be done again. */
export async function release(job: Job): Promise<void> {
  const { store, errand } = job;
  const kept = new Set<string>();
  for (const thread of await readdir(join(store.root, "threads"))) {
    if (thread === errand.thread || thread.startsWith(".")) continue;
    for (const name of await store.kept(thread)) kept.add(name);
  }
  for (const name of await readdir(join(store.root, "folders"))) {
    const shelf = join(store.root, "folders", name);
    const memory = kept.has(name) ? await recall(shelf) : undefined;
    if (memory) kept.add(memory.head).add(memory.tree);
    else await rm(shelf, { recursive: true, force: true });
  }
  const live = await reachable(job, [...kept].filter(isId));
  await sweepLoose(job, live);
  await sweepPacks(job, live);
  await store.removeAbandoned();
  await rm(store.listOf(errand.thread), { force: true });
}

async function reachable(job: Job, trees: string[]): Promise<Set<string>> {
  const live = new Set<string>();
  if (trees.length === 0) return live;
  const outputFile = job.temporary();
  // One thread's damaged snapshot must not keep every other thread from being removed.
  const args = ["rev-list", "--objects", "--no-object-names", "--missing=allow-any", "--ignore-missing", "--stdin"];
  await job.git(args, { input: `${trees.join("\n")}\n`, outputFile });
  for await (const id of createInterface(createReadStream(outputFile))) live.add(id);
  return live;
}

async function sweepLoose({ objects, errand }: Job, live: Set<string>): Promise<void> {
  for (const name of await readdir(objects)) {
    const folder = join(objects, name);
    if (name.startsWith("tmp_")) await rm(folder, { recursive: true, force: true });
    if (!/^[0-9a-f]{2}$/.test(name)) continue;
    const files = await readdir(folder);
    const dead = files.filter((file) => !live.has(name + file));
    await inBatches(dead, errand.signal, (file) => rm(join(folder, file), { force: true }));
    if (dead.length === files.length) await rm(folder, { recursive: true });
  }
}

async function sweepPacks(job: Job, live: Set<string>): Promise<void> {
  const folder = join(job.objects, "pack");
  const packOf = (file: string) => file.replace(/\.\w+$/, "");
  const needed = new Set<string>();
  const files = await readdir(folder);
  for (const pack of new Set(files.map(packOf))) {
    // Without both, it is what a killed git left.
    if (!files.includes(`${pack}.pack`) || !files.includes(`${pack}.idx`)) continue;
    const ids = idsIn(await readFile(join(folder, `${pack}.idx`)));
    const living = ids.filter((id) => live.has(id));
    if (living.length === ids.length) needed.add(pack);
    else if (living.length > 0) {
      const args = ["pack-objects", "--quiet", "--window=0", join(folder, "pack")];
      needed.add(`pack-${(await job.git(args, { input: `${living.join("\n")}\n` })).stdout.toString().trim()}`);
    }
  }
  for (const file of files) if (!needed.has(packOf(file))) await unlessMissing(rm(join(folder, file)));
}

function idsIn(index: Buffer): string[] {
  return Array.from({ length: index.readUInt32BE(PACK_IDS_OFFSET - 4) }, (_, position) => {
    const start = PACK_IDS_OFFSET + position * ID_BYTES;
    return index.toString("hex", start, start + ID_BYTES);
  });
}
