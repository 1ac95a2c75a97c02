// What the editing tools share: opening a file to change it, and the plan that replaces it only if nobody else has.
import { isStoreFile } from "../config/home.ts";
import type { Files } from "../system/files.ts";
import { hashOf } from "../system/hash.ts";
import { lockedFileFailure } from "../system/locked-files.ts";
import { decodeText, isBinary } from "../system/text.ts";
import type { ToolResult } from "../thread/events.ts";
import { joinDiffs, unifiedDiff } from "./diff.ts";
import { formatSize } from "./excerpt.ts";
import { MAX_EDITED_FILE_BYTES } from "./limits.ts";
import { locate, shownPath } from "./paths.ts";
import type { Plan, ToolContext } from "./tool.ts";
import { hashOfFile, seenAfter, versionOf } from "./versions.ts";
import { writeAll } from "./write-all.ts";

export interface Subject {
  path: string;
  name: string;
  /** Absent for a new file. A binary one has no `text`. */
  old?: { bytes: Buffer; hash: string; text?: string };
}

export interface Change {
  subject: Subject;
  /** Absent to delete it. */
  bytes?: Buffer;
  movedFrom?: Subject;
}

export async function openForChange(given: string, context: ToolContext): Promise<Subject> {
  const path = await locate(given, context);
  const name = shownPath(path, context.cwd);
  // The guard on opening knows only this process's own, and a standalone run works beside the host.
  if (isStoreFile(context.home, path)) throw lockedFileFailure(name);
  const version = await versionOf(context.system.files, path);
  switch (version.kind) {
    // Even if the model once read it: it could never read it again, and there is nothing left to overwrite.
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
      return { path, name, old: { bytes, hash, text: isBinary(bytes) ? undefined : decodeText(bytes) } };
    }
  }
}

export function tooLarge(name: string): Error {
  const limit = formatSize(MAX_EDITED_FILE_BYTES);
  return new Error(`${name} is or would be over the ${limit} limit for an edited file. Change it with shell instead.`);
}

function changedSince(name: string, when: string): Error {
  return new Error(`${name} has changed since ${when}, so nothing was written. Read it again, then redo the change.`);
}

/** The changes are made in their order: all of them, or none. */
export function planChanges(changes: Change[], summary: string, context: ToolContext): Plan {
  const { files } = context.system;
  const steps = changes.map(({ subject: { path, name, old }, bytes, movedFrom }) => {
    if (bytes && bytes.length > MAX_EDITED_FILE_BYTES) throw tooLarge(name);
    const hashes = { before: old?.hash ?? null, after: bytes ? hashOf(bytes) : null };
    return { path, name, bytes, old: old?.bytes, source: movedFrom?.path, ...hashes };
  });
  const hashes = steps.map(({ path, before, after }) => ({ path, before, after }));
  const names = steps.map(({ name }) => name).join(", ");
  const diff = joinDiffs(changes.flatMap((change) => diffsOf(change, changes)));

  const replace = async (): Promise<ToolResult> => {
    // An approval can take hours, in which a file may be edited or a folder above it become a link.
    for (const { path, name, before } of steps) {
      const [real, current] = await Promise.all([files.realPath(path), hashOfFile(files, path)]);
      if (real !== path || current !== before) throw changedSince(name, "this call was made");
    }
    if (context.signal.aborted) return { status: "cancelled", output: `Stopped before ${names} was changed.` };
    const seen = seenAfter(hashes);
    const writes = steps.filter(({ before, after }) => before !== after);
    if (writes.length === 0) return { status: "ok", output: `${names} already has this content.`, seen };
    return (await writeAll(files, writes, context.operation)) ?? { status: "ok", output: summary, diff, seen };
  };
  const paths = steps.map(({ path }) => path);
  return { diff, files: hashes, run: () => inTurn(files, paths, replace) };
}

/** A moved file is compared with its source, so that only what changes on the way is shown. */
function diffsOf({ subject, bytes, movedFrom }: Change, all: Change[]): string[] {
  const shown = ({ old }: Subject) => old && (old.text ?? `[${formatSize(old.bytes.length)} of binary data]\n`);
  const before = all.some((other) => other.movedFrom === subject) ? undefined : shown(subject);
  if (movedFrom === undefined) {
    return before === undefined && !bytes ? [] : [unifiedDiff(subject.name, before, bytes && decodeText(bytes))];
  }
  const after = bytes && bytes !== movedFrom.old?.bytes ? decodeText(bytes) : shown(movedFrom);
  const moved = unifiedDiff(movedFrom.name, shown(movedFrom), after, subject.name);
  return before === undefined ? [moved] : [unifiedDiff(subject.name, before, undefined), moved];
}

/** The last writer in line for each path. */
const writers = new WeakMap<Files, Map<string, Promise<unknown>>>();

/** One writer at a time, or two threads could both find a file unchanged and one would undo the other. */
async function inTurn<T>(files: Files, paths: string[], work: () => Promise<T>): Promise<T> {
  const lines = writers.get(files) ?? new Map<string, Promise<unknown>>();
  writers.set(files, lines);
  const turn = Promise.allSettled(paths.map((path) => lines.get(path))).then(work);
  for (const path of paths) lines.set(path, turn);
  try {
    return await turn;
  } finally {
    for (const path of paths) if (lines.get(path) === turn) lines.delete(path);
  }
}
