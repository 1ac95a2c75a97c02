// Records the folder around each stretch of a turn that can change it. A snapshot that fails never fails the turn.
import { within } from "../system/clock.ts";
import type { Environment } from "../system/environment.ts";
import type { Draft } from "../thread/draft.ts";
import type { EventBody } from "../thread/events.ts";
import { reasonOf } from "../thread/failure.ts";
import { totalsOf } from "../thread/file-lists.ts";
import type { ChangedFile, FileList } from "../thread/folder-events.ts";
import { MAX_LISTED_CHANGES } from "../thread/limits.ts";
import type { ThreadState } from "../thread/state.ts";
import type { Errand, Snapshot } from "../workspace/workspace.ts";
import type { Services } from "./services.ts";

/** A thread, as far as snapshots go. */
interface Subject {
  state: ThreadState;
  env: Environment | undefined;
  commit<T>(rule: (draft: Draft) => T): Promise<T>;
}

const SNAPSHOT_LIMIT_MS = 120_000;
const MAX_SKIPPED = 20;
const LOST = "it was ignored or too large when the turn began, and has been moved, replaced or deleted";

export function listed(files: ChangedFile[]): FileList {
  const list = { files: files.slice(0, MAX_LISTED_CHANGES), count: files.length };
  return files.length > MAX_LISTED_CHANGES ? { ...list, totals: totalsOf({ files }) } : list;
}

export class Snapshots {
  readonly #services: Services;
  readonly #thread: Subject;
  #closing: Promise<void> | undefined;

  constructor(services: Services, thread: Subject) {
    this.#services = services;
    this.#thread = thread;
  }

  errand(signal?: AbortSignal): Errand {
    return { thread: this.#thread.state.id, env: this.#thread.env ?? this.#services.env, signal };
  }

  /**
   * Returns what must be awaited before anything can change the folder. Only that takes and records the start of a
   * span, so a turn that merely talks and reads never waits, and stores nothing.
   */
  open(number: number, signal: AbortSignal): () => Promise<void> {
    const take = () =>
      this.close()
        .then(() => this.#take(signal))
        .then(
          ({ tree }): EventBody => ({ type: "snapshot.started", number, tree }),
          (error) => this.#missed(number, error),
        );
    // A span that an earlier turn left open ends now, before the person's next edits can fall into it.
    this.close().catch(() => {});
    let recording: Promise<void> | undefined;
    return () => {
      recording ??= take().then((event) =>
        this.#thread.commit((draft) => {
          signal.throwIfAborted();
          draft.emit(event);
        }),
      );
      return recording;
    };
  }

  /** Records the end of the open span, if there is one, also one that a crash or a stop has left. */
  close(): Promise<void> {
    this.#closing ??= this.#close().finally(() => {
      this.#closing = undefined;
    });
    return this.#closing;
  }

  async #close(): Promise<void> {
    const { number = 0, spans = [], open } = this.#thread.state.snapshots ?? {};
    if (open === undefined) return;
    const event = await this.#take()
      .then(async ({ tree, skipped }): Promise<EventBody> => {
        const all = tree === open ? spans : [...spans, { from: open, to: tree }];
        const { workspace } = this.#services;
        const [files, lost] = await Promise.all([
          all.length > 0 ? workspace.changes(this.errand(), all) : [],
          tree === open ? [] : workspace.lost(this.errand(), { from: open, to: tree }),
        ]);
        const gaps = [...lost.map((path) => ({ path, why: LOST })), ...skipped];
        const named = gaps.length > 0 ? gaps.slice(0, MAX_SKIPPED) : undefined;
        return { type: "snapshot.ended", number, tree, ...listed(files), skipped: named };
      })
      .catch((error) => this.#missed(number, error));
    await this.#thread.commit((draft) => draft.emit(this.#services.secrets.hide(event)));
  }

  async #take(signal?: AbortSignal): Promise<Snapshot> {
    const { workspace, system } = this.#services;
    const limit = new AbortController();
    const errand = this.errand(signal ? AbortSignal.any([signal, limit.signal]) : limit.signal);
    const snapshot = await within(system.clock, SNAPSHOT_LIMIT_MS, workspace.snapshot(errand, this.#thread.state.cwd));
    if (snapshot) return snapshot;
    limit.abort();
    throw new Error(`A snapshot took over ${SNAPSHOT_LIMIT_MS / 1000} s.`);
  }

  #missed(number: number, error: unknown): EventBody {
    return { type: "snapshot.missed", number, why: reasonOf(error).message };
  }
}
