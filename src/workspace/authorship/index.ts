// Implements `Authorship` with the snapshot store and the person's own git.
import { constants } from "node:fs";
import { lstat } from "node:fs/promises";
import { isMissing } from "../../system/files/files.ts";
import { readGuarded, stampOf } from "../disk.ts";
import { covers, onDisk, prefixIn, type RawPath } from "../git/paths.ts";
import { MEGABYTE } from "../limits.ts";
import { readEdits } from "../merge/edits.ts";
import { readManifest } from "../snapshot/manifest.ts";
import type { GitJob, SnapshotStore } from "../store/store.ts";
import { Trash } from "../trash/trash.ts";
import type { GitContext } from "../workspace.ts";
import { attribute } from "./attribute.ts";
import { moveHead, objectionToMove, planUncommit } from "./commits.ts";
import type { Authorship, FileState } from "./port.ts";
import { markRepository } from "./reflog.ts";

const MAX_INSPECTED_BYTES = 2 * MEGABYTE;
const CACHED_SNAPSHOTS = 16;

export function gitAuthorship(
  store: SnapshotStore,
  work: <T>(context: GitContext, task: (job: GitJob) => Promise<T>) => Promise<T>,
): Authorship {
  // Caches each snapshot's `unseen` paths, because every edit of a turn asks about the same snapshot.
  const cache = new Map<string, ReadonlySet<RawPath>>();
  async function unseenIn(context: GitContext, tree: string): Promise<ReadonlySet<RawPath>> {
    const unseen = cache.get(tree) ?? (await work(context, (job) => readManifest(job, tree))).unseen;
    if (cache.size >= CACHED_SNAPSHOTS) cache.clear();
    cache.set(tree, unseen);
    return unseen;
  }

  return {
    markRepository,
    inspect,
    attribute: (context, folder, span, evidence) => work(context, (job) => attribute(job, folder, span, evidence)),
    async keepCopy(context, path, folder, tree) {
      const name = prefixIn(folder, path)?.slice(0, -1);
      const isInScope = tree !== undefined && name !== undefined && !/(^|\/)\.git\//.test(name);
      if (isInScope && !covers(await unseenIn(context, tree), name)) return undefined;
      if (!(await lstat(path).catch(() => undefined))?.isFile()) return undefined;
      return (await new Trash(store.home).putCopy(path, { thread: context.thread, reason: "edit" })).id;
    },
    async keepDeleted(context, folder, span) {
      const edits = (await work(context, (job) => readEdits(job, [span]))).flatMap((spanEdits) => spanEdits.edits);
      const paths = edits.filter(({ after }) => !after).map(({ path }) => onDisk(folder, path));
      await new Trash(store.home).putCopy(paths, { thread: context.thread, reason: "rewind", folder });
    },
    planUncommit: (context, folder, commits) => planUncommit({ ...context, store }, folder, commits),
    objectionToMove: (context, folder, move) => objectionToMove({ ...context, store }, folder, move),
    moveHead: (context, folder, move) => moveHead({ ...context, store }, folder, move),
  };
}

async function inspect(path: string, known?: FileState): Promise<FileState | undefined> {
  const lastSeenAt = Date.now();
  const stats = await lstat(path).catch((error: unknown) => (isMissing(error) ? "absent" : "unreadable"));
  if (stats === "unreadable") return undefined;
  const stamp = stampOf(stats);
  if (stamp === known?.stamp) return Object.assign(known, { lastSeenAt });
  if (stats === "absent") return { stamp, firstSeenAt: Date.now(), lastSeenAt };
  if (!stats.isFile() || stats.size > MAX_INSPECTED_BYTES) return undefined;
  const content = await readGuarded(path, constants.O_NOFOLLOW).catch(() => undefined);
  const file = content && { content, permissions: stats.mode & 0o777, changedAt: stats.ctimeMs };
  return file && { stamp, firstSeenAt: Date.now(), lastSeenAt, file };
}
