// What write and edit share: opening a file to change it, and the plan that replaces it only if nobody else has.
import type { Files } from "../system/files.ts";
import { hashOf } from "../system/hash.ts";
import { decodeText, detectEncoding, encodeAs, encodeLegacy, isBinary, isLegacy } from "../system/text.ts";
import type { ToolResult } from "../thread/events.ts";
import { codeOf, messageOf } from "../thread/failure.ts";
import { unifiedDiff } from "./diff.ts";
import { formatSize } from "./excerpt.ts";
import { MAX_EDITED_FILE_BYTES } from "./limits.ts";
import { locate, shownPath } from "./paths.ts";
import type { Plan, ToolContext } from "./tool.ts";
import { hashOfFile, versionOf } from "./versions.ts";

interface Subject {
  path: string;
  name: string;
  /** Absent for a new file. A binary one has no `text`. */
  old?: { bytes: Buffer; hash: string; text?: string };
}

const WRITE_ERRORS: Record<string, string> = {
  EACCES: "it or its folder is read-only",
  EPERM: "it or its folder is read-only",
  EROFS: "its file system is read-only",
  ENOSPC: "the disk is full",
  EDQUOT: "the disk is full",
  ENOTDIR: "a part of its path is a file, not a folder",
  EEXIST: "a part of its path is a file, not a folder",
};

export async function openForChange(given: string, context: ToolContext): Promise<Subject> {
  const path = await locate(given, context);
  const name = shownPath(path, context.cwd);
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

/** Encodes as `old` was. `note` tells the model when that cannot hold `newText`. */
export function encoderLike(old: Buffer, newText: string): { encode(text: string): Buffer; note: string } {
  const { charset } = detectEncoding(old);
  const legacy = isLegacy(old);
  const fits = legacy && encodeLegacy(newText) !== undefined;
  return {
    encode: (text) => (fits ? encodeLegacy(text) : undefined) ?? encodeAs(charset, text),
    note:
      legacy && !fits ? " The file's Windows-1252 encoding cannot hold the new text, so that was saved as UTF-8." : "",
  };
}

export function planChange({ path, name, old }: Subject, bytes: Buffer, summary: string, context: ToolContext): Plan {
  if (bytes.length > MAX_EDITED_FILE_BYTES) throw tooLarge(name);
  const { files } = context.system;
  const before = old?.hash ?? null;
  const after = hashOf(bytes);
  const oldText = old && (old.text ?? `[${formatSize(old.bytes.length)} of binary data]\n`);
  const diff = unifiedDiff(name, oldText, decodeText(bytes));

  const replace = async (): Promise<ToolResult> => {
    // An approval can take hours, in which the file may be edited or a folder above it become a link.
    const [real, current] = await Promise.all([files.realPath(path), hashOfFile(files, path)]);
    if (real !== path || current !== before) throw changedSince(name, "this call was made");
    if (context.signal.aborted) return { status: "cancelled", output: `Stopped before ${name} was changed.` };
    const seen = { [path]: after };
    if (after === before) return { status: "ok", output: `${name} already has this content.`, seen };
    await files.write(path, bytes, context.operation).catch((error: unknown) => {
      throw new Error(`Could not write ${name}: ${WRITE_ERRORS[codeOf(error) ?? ""] ?? messageOf(error)}.`);
    });
    return { status: "ok", output: summary, diff, seen };
  };
  return { diff, files: [{ path, before, after }], run: () => inTurn(files, path, replace) };
}

/** The last writer in line for each path. */
const writers = new WeakMap<Files, Map<string, Promise<unknown>>>();

/** One writer at a time, or two threads could both find the file unchanged and one would undo the other. */
async function inTurn<T>(files: Files, path: string, work: () => Promise<T>): Promise<T> {
  const lines = writers.get(files) ?? new Map<string, Promise<unknown>>();
  writers.set(files, lines);
  const turn = lines.get(path)?.then(work, work) ?? work();
  lines.set(path, turn);
  try {
    return await turn;
  } finally {
    if (lines.get(path) === turn) lines.delete(path);
  }
}
