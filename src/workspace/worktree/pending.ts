// A worktree is made before its thread is stored. A file beside it marks that time, so that a crash leaves no orphan.
import { readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { unlessMissing } from "../../system/files/files.ts";
import type { Worktree } from "../../thread/folder-events.ts";

export type PendingWorktree = Pick<Worktree, "origin" | "root" | "branch" | "base">;

const SUFFIX = ".pending";

export const pendingFile = (root: string) => root + SUFFIX;

export function markPending(place: PendingWorktree): Promise<void> {
  return writeFile(pendingFile(place.root), JSON.stringify(place), { flush: true });
}

export async function pendingThreads(home: string): Promise<string[]> {
  const names = (await unlessMissing(readdir(join(home, "worktrees")))) ?? [];
  return names.filter((name) => name.endsWith(SUFFIX)).map((name) => name.slice(0, -SUFFIX.length));
}

/** Nothing if the crash cut the mark itself short, in which case nothing else was made. */
export async function readPending(root: string): Promise<PendingWorktree | undefined> {
  const schema = z.object({ origin: z.string(), root: z.literal(root), branch: z.string(), base: z.string() });
  const text = await readFile(pendingFile(root), "utf8");
  try {
    return schema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}
