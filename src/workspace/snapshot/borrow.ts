// Brings objects of the user's repository into the store, where no `git gc` or `rm -rf .git` can take them away.
// Git never changes a pack or a loose object once it is written, so a hard link is as good as a copy.
import { existsSync, linkSync, lstatSync, mkdirSync, readdirSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import type { Environment } from "../../base/environment.ts";
import { codeOf } from "../../base/failure.ts";
import { inSlices } from "../disk.ts";
import { GitFailure } from "../git/git.ts";
import { MAX_NEW_BYTES } from "../limits.ts";
import { alternates, quarantined } from "../store/quarantine.ts";
import type { GitJob } from "../store/store.ts";

/** Garbage collection can read only pack indexes of version 2. */
const PACK_INDEX_HEADER = "ff744f6300000002";
const DIGIT_ZERO = 0x30;
const NEWLINE = 0x0a;

export const toLines = (ids: string[]): Buffer => Buffer.from(ids.map((id) => `${id}\n`).join(""));
const fromLines = (ids: Buffer) => ids.toString("latin1").split("\n").slice(0, -1);

/** Links or copies the objects in `ids`, one id on each line. Some may stay missing, as in a partial clone. */
export async function borrowObjects(job: GitJob, source: string, ids: Buffer): Promise<void> {
  // A hard link can fail, for example across file systems.
  const isLinked = await linkObjects(job, source, ids).catch(() => false);
  if (!isLinked || existsSync(join(source, "info/alternates"))) await copyObjects(job, source, ids);
}

/** Returns the size of each object, or NaN for one that is not in the store. */
export async function sizesOf(job: GitJob, ids: Buffer, env?: Environment): Promise<number[]> {
  if (ids.length === 0) return [];
  const args = ["cat-file", "--buffer", "--batch-check=%(objectsize)"];
  const { stdout } = await job.git(args, { input: ids, env });
  // Parse the bytes directly, since making a string for each line would take longer than git did.
  const sizes: number[] = [];
  let size = 0;
  for (let at = 0; at < stdout.length; at++) {
    const digit = (stdout[at] ?? 0) - DIGIT_ZERO;
    if (stdout[at] !== NEWLINE) size = digit >= 0 && digit <= 9 ? size * 10 + digit : Number.NaN;
    else {
      sizes.push(size);
      size = 0;
    }
  }
  return sizes;
}

async function linkObjects(job: GitJob, source: string, ids: Buffer): Promise<boolean> {
  const names = readdirSync(join(source, "pack"));
  const files: string[] = [];
  for (const name of names.filter((name) => /^pack-[0-9a-f]{40}\.idx$/.test(name))) {
    if ((await headerOf(join(source, "pack", name))) !== PACK_INDEX_HEADER) return false;
    files.push(`pack/${name.replace(/idx$/, "pack")}`, `pack/${name}`);
  }
  let wanted: Set<string> | undefined;
  const groups = readdirSync(source).filter((name) => /^[0-9a-f]{2}$/.test(name));
  await inSlices(groups, job.signal, (group) => {
    const loose = readdirSync(join(source, group)).filter((name) => {
      wanted ??= new Set(fromLines(ids));
      return wanted.has(group + name);
    });
    if (loose.length > 0) mkdirSync(join(job.objects, group), { recursive: true });
    for (const name of loose) files.push(`${group}/${name}`);
  });
  await inSlices(files, job.signal, (file) => linkOwn(join(source, file), join(job.objects, file)));
  return true;
}

/** Hard-links a regular file of this user. Another user could change theirs, and a symlink holds no content. */
function linkOwn(from: string, to: string): void {
  const stats = lstatSync(from);
  if (!stats.isFile() || stats.uid !== process.getuid?.()) throw new Error(`${from} is not the user's own file.`);
  try {
    linkSync(from, to);
  } catch (error) {
    if (codeOf(error) !== "EEXIST") throw error;
  }
}

async function headerOf(path: string): Promise<string> {
  await using file = await open(path);
  return (await file.read(Buffer.alloc(PACK_INDEX_HEADER.length / 2))).buffer.toString("hex");
}

/** Copies the missing objects with `git pack-objects`, which is far quicker than compressing the files again. */
async function copyObjects(job: GitJob, source: string, ids: Buffer): Promise<void> {
  const stored = await sizesOf(job, ids);
  const missing = fromLines(ids).filter((_, position) => Number.isNaN(stored[position]));
  const sizes = await sizesOf(job, toLines(missing), alternates(source));
  const available = missing.filter((_, position) => !Number.isNaN(sizes[position]));
  if (available.length === 0) return;
  if (sizes.reduce((sum, size) => sum + (size || 0), 0) > MAX_NEW_BYTES)
    throw new GitFailure("too_large", "The repository has too much to copy.");
  await quarantined(job, (env, folder) =>
    job.git(["pack-objects", "--quiet", "--window=0", "--delta-base-offset", join(folder, "pack/pack")], {
      input: toLines(available),
      env: { ...env, ...alternates(source) },
    }),
  );
}
