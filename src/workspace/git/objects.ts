// Reads and writes git objects. The few small ones that every snapshot needs are handled without starting git.

import { constants, type Stats } from "node:fs";
import { mkdir, open, readFile, rename, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { Failure } from "../../base/failure.ts";
import { unlessMissing } from "../../system/files/files.ts";
import { filterInBatches, readAt } from "../disk.ts";
import { MAX_GIT_OUTPUT_BYTES } from "../limits.ts";
import { quarantined } from "../store/quarantine.ts";
import type { GitJob } from "../store/store.ts";
import { bytesOf, joinRecords, type RawPath } from "./paths.ts";

export const EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";
export const FOLDER_MODE = "40000";
export const PLAIN_MODE = "100644";
export const EXECUTABLE_MODE = "100755";
export const LINK_MODE = "120000";
export const GITLINK_MODE = "160000";
const MAX_HEADER_BYTES = 80;

export interface TreeEntry {
  mode: string;
  id: string;
}

/** Sets a path to an entry, or removes the path if the entry is undefined. */
type TreeEdit = readonly [RawPath, TreeEntry | undefined];

export function isSameEntry(a: TreeEntry | undefined, b: TreeEntry | undefined): boolean {
  return a?.id === b?.id && a?.mode === b?.mode;
}

export function modeOf(stats: Stats): string {
  if (stats.isSymbolicLink()) return LINK_MODE;
  return stats.mode & constants.S_IXUSR ? EXECUTABLE_MODE : PLAIN_MODE;
}

export const isId = (text: string) => /^[0-9a-f]{40}$/.test(text);

// These modules load on first use, since a host that takes no snapshot needs neither.
const zlib = () => process.getBuiltinModule("node:zlib");
const sha1 = (bytes: Buffer) => process.getBuiltinModule("node:crypto").hash("sha1", bytes, "hex");

const framed = (type: string, content: Buffer) => Buffer.concat([bytesOf(`${type} ${content.length}\0`), content]);
const looseFile = (job: GitJob, id: string) => join(job.objects, id.slice(0, 2), id.slice(2));
const isLoose = async (job: GitJob, id: string) => ((await unlessMissing(stat(looseFile(job, id))))?.size ?? 0) > 0;

export const blobId = (content: Buffer): string => sha1(framed("blob", content));

export async function writeObject(job: GitJob, type: "blob" | "tree", content: Buffer): Promise<string> {
  const bytes = framed(type, content);
  const id = sha1(bytes);
  if (await isLoose(job, id)) return id;
  const temporary = job.temporary();
  await writeFile(temporary, await promisify(zlib().deflate)(bytes, { level: 1 }), { flush: true });
  await mkdir(dirname(looseFile(job, id)), { recursive: true });
  await rename(temporary, looseFile(job, id));
  return id;
}

/** Writes a tree object and returns its id. The entries must be in git's sort order. */
export function writeTree(job: GitJob, entries: [RawPath, TreeEntry][]): Promise<string> {
  const parts = entries.flatMap(([name, { mode, id }]) => [bytesOf(`${mode} ${name}\0`), Buffer.from(id, "hex")]);
  return writeObject(job, "tree", Buffer.concat(parts));
}

/** Formats the input of `git update-index --index-info`. */
export function indexInfo(entries: TreeEdit[]): Buffer {
  return joinRecords(entries.map(([path, entry]) => `${entry?.mode ?? 0} ${entry?.id ?? "0".repeat(40)}\t${path}`));
}

/** Applies the entries to the tree `base`, in order, and returns the new tree's id. */
export async function editTree(job: GitJob, base: string, entries: TreeEdit[]): Promise<string> {
  if (entries.length === 0) return base;
  const env = { GIT_INDEX_FILE: job.temporary() };
  if (base !== EMPTY_TREE) await job.git(["read-tree", base], { env });
  await job.git(["update-index", "-z", "--index-info"], { env, input: indexInfo(entries) });
  const { stdout } = await quarantined(job, (apart) => job.git(["write-tree"], { env: { ...env, ...apart } }));
  return stdout.toString().trim();
}

/** Yields each object with its content, in order. Git is started at most once. */
export async function* readObjects(job: GitJob, ids: string[]): AsyncGenerator<[string, Buffer], void> {
  const invalid = ids.find((id) => !isId(id));
  if (invalid !== undefined) throw lost(invalid);
  const loose = new Set(await filterInBatches(ids, job.signal, (id) => isLoose(job, id)));
  const packed = ids.filter((id) => !loose.has(id));
  const outputFile = job.temporary();
  if (packed.length > 0) await job.git(["cat-file", "--batch"], { input: `${packed.join("\n")}\n`, outputFile });
  await using batch = packed.length > 0 ? await open(outputFile) : undefined;
  let offset = 0;
  for (const id of ids) {
    if (batch === undefined || loose.has(id)) {
      yield [id, await readLoose(job, id)];
      continue;
    }
    const header = /^\w+ (\w+) (\d+)\n/.exec((await readAt(batch, offset, MAX_HEADER_BYTES)).toString("latin1"));
    const size = Number(header?.[2]);
    if (header === null || size > MAX_GIT_OUTPUT_BYTES) throw lost(id);
    const content = await readAt(batch, offset + header[0].length, size);
    // Check the hash, since git does not. The pack may be a hard link into the user's repository, and be damaged there.
    if (sha1(framed(header[1] ?? "", content)) !== id) throw lost(id);
    yield [id, content];
    offset += header[0].length + size + 1;
  }
}

export async function readAll(job: GitJob, ids: string[]): Promise<(id: string) => Buffer> {
  const contents = new Map(await Array.fromAsync(readObjects(job, [...new Set(ids)])));
  return (id) => {
    const content = contents.get(id);
    if (content === undefined) throw lost(id);
    return content;
  };
}

export function lost(id: string): Failure {
  return new Failure("conflict", `A snapshot is missing or damaged (object ${id.slice(0, 12)}).`);
}

async function readLoose(job: GitJob, id: string): Promise<Buffer> {
  const bytes = await promisify(zlib().inflate)(await readFile(looseFile(job, id))).catch(() => undefined);
  if (bytes === undefined || sha1(bytes) !== id) throw lost(id);
  return bytes.subarray(bytes.indexOf(0) + 1);
}
