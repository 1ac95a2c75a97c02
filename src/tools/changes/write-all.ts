// Writes several files as one change: when one write fails, those before it are undone.
import { dirname } from "node:path";
import { codeOf, messageOf } from "../../base/failure.ts";
import type { Files } from "../../system/files/files.ts";
import type { ToolResult } from "../../thread/events.ts";
import { hashOfFile } from "./versions.ts";

/** `bytes` is absent to delete the file, and `old` is absent for a new file. */
interface Write {
  path: string;
  name: string;
  bytes?: Buffer;
  old?: Buffer;
  /** For a move, the file's old path. The new file gets the permissions of the old one. */
  source?: string;
  /** The file's other hard links. Each is linked to the new file, not written, so none is ever half written. */
  links: string[];
  before: string | null;
  after: string | null;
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

/** Makes the writes, and returns undefined on success. It ignores a stop, since half a change is worse than all. */
export async function writeAll(
  files: Files,
  writes: Write[],
  tag: string,
  cwd: string,
): Promise<ToolResult | undefined> {
  const put = (path: string, bytes?: Buffer, mode?: number) =>
    bytes ? files.write(path, bytes, tag, mode) : files.remove(path);
  const oldModes = new Map<string, number | undefined>();
  const undo = async ({ path, old, before, after, links }: Write) => {
    if ((await hashOfFile(files, path)) !== after) throw new Error("Somebody else has changed it since.");
    await put(path, old, oldModes.get(path));
    for (const link of links) {
      if ([before, after].includes(await hashOfFile(files, link))) await files.link(path, link, tag);
    }
  };
  const newFolders: string[] = [];
  const done: Write[] = [];

  for (const write of writes) {
    const { path, name, bytes, old, source, links } = write;
    try {
      const missing = old === undefined ? await missingFolders(files, path) : [];
      if (missing.includes(cwd)) throw new Error(`the working folder, ${cwd}, has been moved or deleted`);
      newFolders.unshift(...missing);
      if (source || !bytes) oldModes.set(path, (await files.stat(path))?.mode);
      await put(path, bytes, source ? (await files.stat(source))?.mode : undefined);
      done.push(write);
      for (const link of links) await files.link(path, link, tag);
    } catch (error) {
      const cause = WRITE_ERRORS[codeOf(error) ?? ""] ?? messageOf(error);
      const failure = `Could not ${bytes ? "write" : "delete"} ${name}: ${cause}.`;
      // Undo in reverse order, and stop at the first failure: a moved file may then be the only copy of its source.
      for (const made of done.toReversed()) {
        const [{ status }] = await Promise.allSettled([undo(made)]);
        if (status === "rejected") break;
        done.pop();
      }
      for (const folder of newFolders) await removeIfEmpty(files, folder).catch(() => {});
      if (done.length === 0) return { status: "error", output: `${failure} No file was changed.` };
      const names = done.map((made) => made.name).join(", ");
      return { status: "unknown", output: `${failure} These were changed, and could not be put back: ${names}.` };
    }
  }
  return undefined;
}

/** Returns the missing folders above a path, the deepest first. */
async function missingFolders(files: Files, path: string): Promise<string[]> {
  const folder = dirname(path);
  return (await files.stat(folder)) ? [] : [folder, ...(await missingFolders(files, folder))];
}

async function removeIfEmpty(files: Files, folder: string): Promise<void> {
  if ((await files.list(folder)).length === 0) await files.remove(folder);
}
