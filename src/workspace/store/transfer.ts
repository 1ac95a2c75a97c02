// Exports and imports a thread's snapshots. The format is a heading, one tree id a line, an empty line, and a git pack.
import { createWriteStream } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { Failure } from "../../base/failure.ts";
import { isId } from "../git/objects.ts";
import type { GitContext } from "../workspace.ts";
import { moveIntoStore } from "./quarantine.ts";
import { pathsIn } from "./redact.ts";
import type { GitJob, SnapshotStore } from "./store.ts";

const HEADING = "tiller snapshots 1";
const MAX_LIST_BYTES = 16 * 1024 * 1024;

/** Writes the export in parts, and returns their paths in order. */
export async function writePack(job: GitJob, trees: string[], nameOf: (part: number) => string): Promise<string[]> {
  if (trees.length === 0) return [];
  const input = `${trees.join("\n")}\n`;
  await writeFile(nameOf(0), `${HEADING}\n${input}\n`);
  const args = ["pack-objects", "--revs", "--quiet", "--delta-base-offset", "--stdout"];
  await job.git(args, { input, outputFile: nameOf(1) });
  return [nameOf(0), nameOf(1)];
}

/** Imports snapshots. Nothing enters the store until the whole import has been checked. */
export async function unpack(store: SnapshotStore, context: GitContext, bytes: AsyncIterable<Buffer>): Promise<void> {
  await using scratch = store.scratch();
  const isolated = store.jobIn(scratch.path, context, join(scratch.path, "incoming"));
  const inputFile = isolated.temporary();
  const trees: string[] = [];
  await pipeline(afterList(bytes, trees), createWriteStream(inputFile), { signal: context.signal });
  if (trees.length === 0) return;
  const packs = join(isolated.objects, "pack");
  await mkdir(packs, { recursive: true });
  await check(isolated, inputFile, trees).catch((error: unknown) => {
    throw error instanceof Failure && ["internal", "conflict"].includes(error.code) ? damaged(error.message) : error;
  });
  await store.work(context, async (job) => {
    await moveIntoStore(job, isolated.objects);
    await store.keep(context.thread, trees);
  });
}

async function check(job: GitJob, inputFile: string, trees: string[]): Promise<void> {
  await job.git(["index-pack", "--stdin"], { inputFile });
  await job.git(["rev-list", "--objects", "--quiet", "--stdin"], { input: `${trees.join("\n")}\n` });
  // `pathsIn` visits every path, and throws for one that is unsafe to write.
  for await (const _ of pathsIn(job, trees)) job.signal?.throwIfAborted();
}

/** Parses the heading and the ids into `trees`, and yields the remaining bytes. */
async function* afterList(bytes: AsyncIterable<Buffer>, trees: string[]): AsyncGenerator<Buffer> {
  let start = Buffer.alloc(0);
  for await (const chunk of bytes) {
    if (trees.length > 0) {
      yield chunk;
      continue;
    }
    start = Buffer.concat([start, chunk]);
    const end = start.indexOf("\n\n");
    if (end < 0 && start.length <= MAX_LIST_BYTES) continue;
    const [heading, ...ids] = start.toString("latin1", 0, Math.max(0, end)).split("\n");
    if (heading !== HEADING || ids.length === 0 || !ids.every(isId)) throw damaged("They do not begin as Tiller's do.");
    for (const id of ids) trees.push(id);
    yield start.subarray(end + 2);
  }
  if (trees.length === 0 && start.length > 0) throw damaged("They end too soon.");
}

const damaged = (why: string) => new Failure("usage", `The snapshots to import are damaged. ${why}`);
