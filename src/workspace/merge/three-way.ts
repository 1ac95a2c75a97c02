// Merges the versions of one file in the snapshot store.
import { constants } from "node:fs";
import { writeFile } from "node:fs/promises";
import { EXECUTABLE_MODE, LINK_MODE, PLAIN_MODE, readAll, writeObject } from "../git/objects.ts";
import type { GitJob } from "../store/store.ts";
import { type Edit, isSame, type SnapshotFile } from "./edits.ts";

export type Replayed = SnapshotFile | undefined | "conflict";

/** Applies an edit to `current`, which may differ from the version that the edit started from. */
export async function replayEdit(job: GitJob, edit: Edit, current: SnapshotFile | undefined): Promise<Replayed> {
  const { before, after } = edit;
  if (isSame(current, before)) return after;
  if (isSame(current, after)) return current;
  if (!current) return "conflict";
  if (!after) return before && (await differOnlyInLineEnds(job, before, current)) ? undefined : "conflict";
  if (!before) return current.id === after.id && isLink(current) === isLink(after) ? current : "conflict";
  if ([before, current, after].some(isLink)) return "conflict";
  const id = await mergeContent(job, before.id, current.id, after.id);
  if (id === undefined) return "conflict";
  const flipped = before.permissions ^ after.permissions;
  const permissions = (current.permissions & ~flipped) | (after.permissions & flipped);
  return { id, permissions, mode: permissions & constants.S_IXUSR ? EXECUTABLE_MODE : PLAIN_MODE };
}

const isLink = ({ mode }: SnapshotFile) => mode === LINK_MODE;

/**
 * Git may check out a file with different line endings in two worktrees. The returned function converts content from
 * the endings of `original` to those of `template`.
 */
export function lineEndConverter(template: Buffer, original: Buffer): (content: Buffer) => Buffer {
  const hasCrlf = template.includes("\r\n");
  if (hasCrlf === original.includes("\r\n") || template.includes(0) || original.includes(0))
    return (content) => content;
  return hasCrlf ? withCrlf : withLf;
}

export const withLf = (bytes: Buffer) => Buffer.from(bytes.toString("latin1").replaceAll("\r\n", "\n"), "latin1");
export const withCrlf = (bytes: Buffer) => Buffer.from(bytes.toString("latin1").replace(/\r?\n/g, "\r\n"), "latin1");

async function differOnlyInLineEnds(job: GitJob, before: SnapshotFile, current: SnapshotFile): Promise<boolean> {
  if (before.id === current.id || before.mode !== current.mode || isLink(before)) return false;
  const contentOf = await readAll(job, [before.id, current.id]);
  const [old, now] = [contentOf(before.id), contentOf(current.id)];
  return lineEndConverter(now, old)(old).equals(now);
}

async function mergeContent(job: GitJob, before: string, current: string, after: string): Promise<string | undefined> {
  if (current === before) return after;
  if (after === before || after === current) return current;
  const contentOf = await readAll(job, [current, before, after]);
  const fitted = lineEndConverter(contentOf(current), contentOf(before));
  const merged = await mergeText(job, [contentOf(current), fitted(contentOf(before)), fitted(contentOf(after))]);
  return merged && writeObject(job, "blob", merged);
}

/** Runs `git merge-file`. Returns undefined on a conflict, and for binary files. */
export async function mergeText(
  job: GitJob,
  contents: [ours: Buffer, base: Buffer, theirs: Buffer],
  ...flags: string[]
): Promise<Buffer | undefined> {
  const files = contents.map((content) => ({ name: job.temporary(), content }));
  await Promise.all(files.map(({ name, content }) => writeFile(name, content)));
  const args = ["merge-file", "--stdout", ...flags, ...files.map(({ name }) => name)];
  const merged = await job.git(args, { mayFail: true });
  return merged.code === 0 ? merged.stdout : undefined;
}
