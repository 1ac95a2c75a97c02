import { constants } from "node:fs";
import { lstat } from "node:fs/promises";
import { isMissing } from "../../system/files/files.ts";
import { readGuarded, stampOf } from "../disk.ts";
import { covers, onDisk, placeIn, type RawPath } from "../git/paths.ts";
import { MEGABYTE } from "../limits.ts";
import { stepsOf } from "../merge/edits.ts";
import { readPictures } from "../snapshot/manifest.ts";
import type { Job, Store } from "../store/store.ts";
import { Trash } from "../trash/trash.ts";
import type { Errand } from "../workspace.ts";
import { attribute } from "./attribute.ts";
import { moveHead, objectionToMove, planUncommit } from "./commits.ts";
import type { Authorship, FileState } from "./port.ts";
import { reflogSize } from "./reflog.ts";

const MAX_INSPECTED_BYTES = 2 * MEGABYTE;
const CACHED_SNAPSHOTS = 16;

export function gitAuthorship(
  store: Store,
  work: <T>(errand: Errand, task: (job: Job) => Promise<T>) => Promise<T>,
): Authorship {
  // Every edit of a turn asks about the same snapshot.
  const cache = new Map<string, ReadonlySet<RawPath>>();
  async function unseenIn(errand: Errand, tree: string): Promise<ReadonlySet<RawPath>> {
    const unseen = cache.get(tree) ?? (await work(errand, (job) => readPictures(job, [tree])))(tree).unseen;
    if (cache.size >= CACHED_SNAPSHOTS) cache.clear();
    cache.set(tree, unseen);
    return unseen;
  }

  return {
    reflogSize,
    inspect,
    attribute: (errand, folder, span, evidence) => work(errand, (job) => attribute(job, folder, span, evidence)),
    async keepCopy(errand, path, folder, tree) {
      const name = placeIn(folder, path)?.slice(0, -1);
      const isInScope = tree !== undefined && name !== undefined && !/(^|\/)\.git\//.test(name);
      if (isInScope && !covers(await unseenIn(errand, tree), name)) return undefined;
      if (!(await lstat(path).catch(() => undefined))?.isFile()) return undefined;
      return (await new Trash(store.home).putCopy(path, { thread: errand.thread, reason: "edit" })).id;
    },
    async keepDeleted(errand, folder, span) {
      const edits = (await work(errand, (job) => stepsOf(job, [span]))).flatMap((step) => step.edits);
      const paths = edits.filter(({ after }) => !after).map(({ path }) => onDisk(folder, path));
      await new Trash(store.home).putCopy(paths, { thread: errand.thread, reason: "rewind", folder });
    },
    planUncommit: (errand, folder, commits) => planUncommit(store.git, errand, folder, commits),
    objectionToMove: (errand, folder, move) => objectionToMove(store.git, errand, folder, move),
    moveHead: (errand, folder, move) => moveHead(store.git, errand, folder, move),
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
