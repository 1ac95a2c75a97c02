// Opens a file for the editing tools, and plans a write that happens only if the file is still unchanged.

import { decodeText, isBinary } from "../../base/text.ts";
import { isStoreFile } from "../../config/home.ts";
import type { Files } from "../../system/files/files.ts";
import { lockedFileFailure } from "../../system/files/locked-files.ts";
import { hashOf } from "../../system/hash.ts";
import { type Computation, runHere } from "../../system/processes/offload.ts";
import type { FileChange, ToolResult } from "../../thread/events.ts";
import { MAX_BYTES_EDITED_IN_HOST, MAX_EDITED_FILE_BYTES } from "../limits.ts";
import { formatSize } from "../output/excerpt.ts";
import { hardLinksOf, locate, shownPath } from "../paths.ts";
import type { Plan, ToolContext } from "../tool.ts";
import { type Comparison, diffFiles } from "./diff.ts";
import { refuseUnseen } from "./unseen.ts";
import { type EditedFile, hashOfFile, knownAfter, versionOf } from "./versions.ts";
import { writeAll } from "./write-all.ts";

export interface PlannedChange {
  subject: EditedFile;
  /** The file's new content. It is absent if the file is to be deleted. */
  bytes?: Buffer;
  /** The file that was edited or moved to make `bytes`. It is absent if the model gave the whole content. */
  source?: EditedFile;
}

export async function openForChange(given: string, context: ToolContext): Promise<EditedFile> {
  const path = await locate(given, context);
  const name = shownPath(path, context.cwd);
  // `Files` refuses only the databases that this process has open. A standalone run must not touch the host's either.
  if (isStoreFile(context.home, path)) throw lockedFileFailure(name);
  const version = await versionOf(context.system.files, path);
  switch (version.kind) {
    // A deleted file may be created again even if the model once read it, since there is nothing left to overwrite.
    case "missing":
      return { path, name };
    case "folder":
      throw new Error(`${name} is a folder. Give the path of a file.`);
    case "other":
      throw new Error(`${name} is a pipe, socket or device, not a regular file.`);
    case "large":
      throw tooLarge(name);
    case "file": {
      const { bytes, hash } = version;
      if ((context.seen(path) ?? hash) !== hash) throw changedSince(name, "you last read it");
      const old = { bytes, hash, text: isBinary(bytes) ? undefined : decodeText(bytes) };
      return { path, name, old, links: await hardLinksOf(path, context) };
    }
  }
}

/** Works out a file's new content, in a helper process if the file is large. */
export function computeEdit<Input extends { bytes: Buffer }, Output>(
  computation: Computation<Input, Output>,
  input: Input,
  { system, signal }: ToolContext,
): Promise<Output> {
  return (input.bytes.length > MAX_BYTES_EDITED_IN_HOST ? system.offload : runHere)(computation, input, signal);
}

export function tooLarge(name: string): Error {
  const limit = formatSize(MAX_EDITED_FILE_BYTES);
  return new Error(`${name} is or would be over the ${limit} limit for an edited file. Change it with shell instead.`);
}

function changedSince(name: string, when: string): Error {
  return new Error(`${name} has changed since ${when}, so nothing was written. Read it again, then redo the change.`);
}

/** Returns a plan that makes the changes in order. It makes either all of them or none. */
export async function planChanges(changes: PlannedChange[], summary: string, context: ToolContext): Promise<Plan> {
  const { files, offload } = context.system;
  for (const change of changes) checkChange(change, changes, context);
  const steps = changes.map((change) => {
    const { subject, bytes } = change;
    const { path, name, old } = subject;
    if (bytes && bytes.length > MAX_EDITED_FILE_BYTES) throw tooLarge(name);
    const hashes = { before: old?.hash ?? null, after: bytes ? hashOf(bytes) : null };
    const links = bytes ? (subject.links?.inside ?? []) : [];
    return { path, name, bytes, old: old?.bytes, source: movedFrom(change)?.path, links, ...hashes };
  });
  const hashes = steps.flatMap(({ path, before, after, links }): FileChange[] => [
    { path, before, after },
    ...links.map((link) => ({ path: link, before, after, linkOf: path })),
  ]);
  const names = steps.map(({ name }) => name).join(", ");
  const diff = await diffFiles(
    changes.flatMap((change) => comparisonsOf(change, changes)),
    offload,
    context.signal,
  );

  const replace = async (): Promise<ToolResult> => {
    // Check each file again. An approval can take hours, and meanwhile a file can change or its folder become a link.
    for (const { path, before } of hashes) {
      const [real, current] = await Promise.all([files.realPath(path), hashOfFile(files, path)]);
      if (real !== path || current !== before) throw changedSince(shownPath(path, context.cwd), "this call was made");
    }
    if (context.signal.aborted) return { status: "cancelled", output: `Stopped before ${names} was changed.` };
    const known = knownAfter(hashes, (path) => changes.find(({ subject }) => subject.path === path)?.source?.path);
    const writes = steps.filter(({ before, after }) => before !== after);
    if (writes.length === 0) return { status: "ok", output: `${names} already has this content.`, ...known };
    const output = [summary, ...changes.flatMap((change) => notesOnLinks(change, context.cwd))].join("\n");
    return (await writeAll(files, writes, context.operation, context.cwd)) ?? { status: "ok", output, diff, ...known };
  };
  const paths = hashes.map(({ path }) => path);
  return { diff, files: hashes, run: () => withWriteLock(files, paths, replace) };
}

export function movedFrom({ subject, source }: PlannedChange): EditedFile | undefined {
  return source === subject ? undefined : source;
}

function checkChange({ subject, bytes }: PlannedChange, all: PlannedChange[], context: ToolContext): void {
  const { name, old, links } = subject;
  const isKept = all.some(({ source }) => source === subject) || (bytes && old?.bytes.equals(bytes));
  if (!isKept) refuseUnseen(subject, context);
  const otherName = all.find((other) => links?.inside.includes(other.subject.path))?.subject;
  if (otherName && bytes)
    throw new Error(`${name} and ${otherName.name} are hard links to one file. Name only one of them.`);
  if (links?.inside.length && all.some((other) => movedFrom(other) === subject)) {
    throw new Error(`${name} is a hard link, which a move would break. Move it with shell.`);
  }
}

/**
 * Tells the model what happens to the file's other hard links. A link outside the working folder keeps the old content,
 * because it may be in a package manager's store, which other projects share.
 */
function notesOnLinks({ subject: { name, old, links }, bytes }: PlannedChange, cwd: string): string[] {
  if (links === undefined || bytes === undefined || old?.bytes.equals(bytes)) return [];
  const inside = links.inside.map((path) => shownPath(path, cwd)).join(", ");
  const kept = `${name} is one file with ${inside}, by a hard link, and the change shows there too.`;
  const left = `${name} was hard-linked to a file that was not found in the working folder, which keeps the old content.`;
  return [...(inside ? [kept] : []), ...(links.outside > 0 ? [left] : [])];
}

/**
 * Returns the texts to compare for one change. A moved file is compared with its source, so only its edits are shown.
 */
function comparisonsOf(change: PlannedChange, all: PlannedChange[]): Comparison[] {
  const { subject, bytes } = change;
  const origin = movedFrom(change);
  const shown = ({ old }: EditedFile) => old && (old.text ?? `[${formatSize(old.bytes.length)} of binary data]\n`);
  const before = all.some((other) => movedFrom(other) === subject) ? undefined : shown(subject);
  if (origin === undefined) {
    return before === undefined && !bytes ? [] : [[subject.name, before, bytes && decodeText(bytes)]];
  }
  const after = bytes && bytes !== origin.old?.bytes ? decodeText(bytes) : shown(origin);
  const moved: Comparison = [origin.name, shown(origin), after, subject.name];
  return before === undefined ? [moved] : [[subject.name, before, undefined], moved];
}

/** Holds the last queued write for each path. */
const writers = new WeakMap<Files, Map<string, Promise<unknown>>>();

/** Runs one write at a time for each path. Otherwise two threads could both find a file unchanged, and overwrite it. */
async function withWriteLock<T>(files: Files, paths: string[], work: () => Promise<T>): Promise<T> {
  const queues = writers.get(files) ?? new Map<string, Promise<unknown>>();
  writers.set(files, queues);
  const write = Promise.allSettled(paths.map((path) => queues.get(path))).then(work);
  for (const path of paths) queues.set(path, write);
  try {
    return await write;
  } finally {
    for (const path of paths) if (queues.get(path) === write) queues.delete(path);
  }
}
