// Frees old trash, and the snapshots and saved output of idle threads. Each step leaves a home that is whole, so a gc
// that was cut short needs no recovery: the next one does the rest.

import { lstat, readdir } from "node:fs/promises";
import { join } from "node:path";
import { type GcOptions, type GcReport, TRASH_DAYS } from "../../api/storage.ts";
import { Failure, messageOf, reasonOf } from "../../base/failure.ts";
import { DEFAULT_GC_DAYS } from "../../config/schema.ts";
import { loadSettings } from "../../config/settings.ts";
import { unlessMissing } from "../../system/files/files.ts";
import { removeTree } from "../../system/files/remove-tree.ts";
import type { ThreadState } from "../../thread/state.ts";
import type { Timeline } from "../../thread/view/timeline.ts";
import { sizeOfTree } from "../../workspace/file-tree.ts";
import { removeAbandonedStaging } from "../../workspace/staging.ts";
import { DAY_MS, readEntries } from "../../workspace/trash/entries.ts";
import type { RetainedSnapshots } from "../../workspace/workspace.ts";
import { readTimeline } from "../files/changes.ts";
import { appliedRecords, requireApplied } from "../files/worktrees.ts";
import type { LiveThread } from "../live-thread.ts";
import { type Services, withReserve } from "../services.ts";
import type { Threads } from "../threads.ts";

const NEXT_GC_MEMO = "next gc";
const TREE_ID = /\b[0-9a-f]{40}\b/g;

export async function collectGarbage(
  services: Services,
  threads: Threads,
  { olderThanDays, dryRun = false }: GcOptions,
  signal: AbortSignal,
): Promise<GcReport> {
  const days = olderThanDays ?? ((await gcDaysOf(services)) || DEFAULT_GC_DAYS);
  const trashDays = Math.min(olderThanDays ?? TRASH_DAYS, TRASH_DAYS);
  return new Collection(services, threads, { days, trashDays, dryRun, isUnattended: false, signal }).run();
}

/** Returns the time at which the host should next collect by itself. */
export function nextGcAt({ store }: Services): number {
  return store.memo<number>(NEXT_GC_MEMO) ?? 0;
}

/** Delays the next automatic gc. A restore needs this, since its data is old and gc would free it at once. */
export function postponeGc(store: Services["store"], now: number): void {
  store.saveMemo(NEXT_GC_MEMO, now + TRASH_DAYS * DAY_MS);
}

/** Runs the host's periodic gc. If the settings are invalid it frees nothing, since they might turn gc off. */
export async function collectUnattended(services: Services, threads: Threads, signal: AbortSignal): Promise<void> {
  const days = (await gcDaysOf(services)) || Number.POSITIVE_INFINITY;
  const options = { days, trashDays: TRASH_DAYS, dryRun: false, isUnattended: true, signal };
  await new Collection(services, threads, options).run();
  services.store.saveMemo(NEXT_GC_MEMO, services.system.clock.now() + DAY_MS);
}

async function gcDaysOf({ system, home }: Services): Promise<number | false> {
  return (await loadSettings(system.files, home.settings)).host.gcAfterDays;
}

interface CollectionOptions {
  days: number;
  trashDays: number;
  dryRun: boolean;
  isUnattended: boolean;
  signal: AbortSignal;
}

class Collection {
  readonly #services: Services;
  readonly #threads: Threads;
  readonly #options: CollectionOptions;
  readonly #now: number;
  readonly #report: GcReport;
  /** The snapshot trees that each thread keeps, by thread id. */
  readonly #plan = new Map<string, string[]>();
  readonly #errors: unknown[] = [];

  constructor(services: Services, threads: Threads, options: CollectionOptions) {
    this.#services = services;
    this.#threads = threads;
    this.#options = options;
    this.#now = services.system.clock.now();
    const bytes = { trash: 0, snapshots: 0, output: 0 };
    this.#report = { dryRun: options.dryRun, olderThanDays: options.days, threads: [], trash: [], kept: [], bytes };
  }

  /** Runs the gc. Plain files are deleted first, so that a full disk then has room to repack the snapshots. */
  async run(): Promise<GcReport> {
    const { trashDays, signal } = this.#options;
    const { workspace, home } = this.#services;
    const report = this.#report;
    await this.#collectTrash(trashDays);
    if (!report.dryRun) await this.#attempt(() => removeAbandonedStaging(home));
    const keepers = new Map((await workspace.listRetained()).map((snapshots) => [snapshots.thread, snapshots]));
    const withOutput = (await unlessMissing(readdir(home.output))) ?? [];
    const foundDiskFull: string[] = [];
    for (const id of new Set([...keepers.keys(), ...withOutput])) {
      await this.#collectThread(id, keepers.get(id), withOutput.includes(id)).catch((error) =>
        reasonOf(error).code === "disk_full" ? foundDiskFull.push(id) : this.#errors.push(error),
      );
      signal.throwIfAborted();
    }
    await this.#attempt(() => this.#freeSnapshots());
    // Shortening a thread's list of snapshots needs some space, which a full disk has only now.
    for (const id of foundDiskFull) await this.#attempt(() => this.#collectThread(id, keepers.get(id), false));
    if (foundDiskFull.length > 0) await this.#attempt(() => this.#freeSnapshots());
    if (this.#errors.length === 0) return report;
    const [error] = this.#errors;
    const rest = `What could not be freed is still in ${home.folder}, and tiller gc can be run again.`;
    const code = reasonOf(error).code === "disk_full" ? "disk_full" : "conflict";
    throw new Failure(code, `Not all could be freed (${messageOf(error)}). ${rest}`);
  }

  /** Runs a step and saves its error for later, so that one undeletable folder does not stop the others. */
  async #attempt(step: () => Promise<void>): Promise<void> {
    this.#options.signal.throwIfAborted();
    await step().catch((error) => this.#errors.push(error));
  }

  async #freeSnapshots(): Promise<void> {
    const { workspace, env } = this.#services;
    const { isUnattended, dryRun, signal } = this.#options;
    const gitContext = { thread: "gc", env, signal };
    this.#report.bytes.snapshots += await (dryRun
      ? workspace.collectableBytes(gitContext, this.#plan)
      : withReserve(this.#services, () => workspace.collectGarbage(gitContext, isUnattended ? "ifDue" : "always")));
  }

  async #collectTrash(days: number): Promise<void> {
    for (const { entry } of await readEntries(this.#services.home.trash)) {
      // A command may still be filling an empty entry, so an empty entry is kept for the full `TRASH_DAYS`.
      const keptDays = entry.files.length > 0 ? days : TRASH_DAYS;
      if (entry.at > this.#now - keptDays * DAY_MS) continue;
      await this.#attempt(async () => {
        this.#report.bytes.trash += await this.#delete(entry.path);
        if (entry.files.length > 0) this.#report.trash.push(entry);
      });
    }
  }

  async #collectThread(id: string, snapshots: RetainedSnapshots | undefined, hasOutput: boolean): Promise<void> {
    const state = this.#services.store.find(id).find((found) => found.id === id);
    if (state === undefined) return this.#collectOrphan(id, snapshots);
    if (!this.#isIdle(state)) return;
    // A thread that was just imported has old events, so the times of its files are checked too.
    if (this.#options.isUnattended && (await this.#hasFilesNewerThan(this.#options.days, id, snapshots))) return;
    const { rewinds } = await readTimeline(this.#services, state);
    const needed = neededTrees(this.#services, state, rewinds);
    const retained = snapshots?.trees.filter((tree) => needed.has(tree)) ?? [];
    const hasSpareTrees = snapshots !== undefined && retained.length < snapshots.trees.length;
    const canUndo = retained.length > 0 && rewinds.some(({ writing }) => writing);
    if (canUndo && !this.#report.kept.some(({ thread }) => thread === id)) {
      this.#report.kept.push({ thread: id, why: "its last rewind can still be undone" });
    }
    if (!hasSpareTrees && !hasOutput) return;

    // The thread may have been deleted while its log was read, and must then not be loaded.
    const current = this.#services.store.find(id).find((found) => found.id === id);
    if (current === undefined) return;
    using loaded = this.#threads.use(current);
    const { thread, supervisor } = loaded;
    await supervisor.inOrder(async () => {
      if (thread.isRemoved || thread.state.seq !== state.seq || thread.jobs.isRunning) return;
      if (hasOutput) this.#report.bytes.output += await this.#delete(join(this.#services.home.output, id));
      const why = hasSpareTrees ? await whyAllTreesStay(this.#services, thread) : undefined;
      if (why) this.#report.kept.push({ thread: id, why });
      else if (hasSpareTrees) await this.#keepOnly(id, retained);
      if (hasOutput || !why) this.#report.threads.push(id);
    });
  }

  #isIdle({ id, seq, turn, updatedAt }: ThreadState): boolean {
    const cutoff = this.#now - this.#report.olderThanDays * DAY_MS;
    if (turn || updatedAt > cutoff || this.#services.store.effects.of(id).length > 0) return false;
    return (this.#services.store.event(id, seq)?.at ?? updatedAt) <= cutoff;
  }

  /** Frees the files of a thread with no log. New ones stay: an import or a standalone run may yet store the log. */
  async #collectOrphan(id: string, snapshots: RetainedSnapshots | undefined): Promise<void> {
    const { home } = this.#services;
    if (await this.#hasFilesNewerThan(Math.max(this.#options.days, 1), id, snapshots)) return;
    if ((await unlessMissing(readdir(home.standalone)))?.length) return;
    this.#report.bytes.output += await this.#delete(join(home.output, id));
    if (snapshots) await this.#keepOnly(id, []);
  }

  async #hasFilesNewerThan(days: number, id: string, snapshots: RetainedSnapshots | undefined): Promise<boolean> {
    const output = await unlessMissing(lstat(join(this.#services.home.output, id)));
    return Math.max(snapshots?.changedAt ?? 0, output?.mtimeMs ?? 0) > this.#now - days * DAY_MS;
  }

  async #keepOnly(thread: string, trees: string[]): Promise<void> {
    const { workspace, env } = this.#services;
    this.#plan.set(thread, trees);
    if (!this.#report.dryRun) await withReserve(this.#services, () => workspace.keepOnly({ thread, env }, trees));
  }

  async #delete(path: string): Promise<number> {
    const bytes = await sizeOfTree(path);
    if (!this.#report.dryRun) await removeTree(path);
    return bytes;
  }
}

/** Returns the trees that `apply`, `rewind --undo` and the end of an open span can still ask for. */
function neededTrees(services: Services, state: ThreadState, rewinds: Timeline["rewinds"]): Set<string> {
  const { worktree, snapshots } = state;
  const applies = worktree && appliedRecords(services, state);
  const records = [worktree, applies, snapshots?.open, rewinds];
  return new Set(JSON.stringify(records).match(TREE_ID));
}

async function whyAllTreesStay(services: Services, thread: LiveThread): Promise<string | undefined> {
  const { worktree } = thread.state;
  if (worktree === undefined) return undefined;
  if (!(await services.system.files.stat(worktree.root))) return "its worktree is gone, so they may be the only copy";
  return requireApplied(services, thread).then(
    () => undefined,
    () => "its worktree has changes that have not been applied",
  );
}
