// Takes a snapshot of the folder before and after each span of a turn that can change it. A snapshot that fails never
// fails the turn.

import type { Environment } from "../../base/environment.ts";
import { reasonOf } from "../../base/failure.ts";
import { SerialQueue } from "../../base/serial-queue.ts";
import { patient, within } from "../../system/clock.ts";
import type { EventBody } from "../../thread/events.ts";
import type { ChangedFile, FileList, Span, SpanMark } from "../../thread/folder-events.ts";
import { MAX_LISTED_CHANGES } from "../../thread/limits.ts";
import type { Draft } from "../../thread/rules/draft.ts";
import { LOST } from "../../thread/rules/rewind.ts";
import type { ThreadState } from "../../thread/state.ts";
import { totalsOf } from "../../thread/view/file-lists.ts";
import type { BackgroundJob, BackgroundJobs } from "../../tools/shell/jobs.ts";
import type { Attribution } from "../../workspace/authorship/port.ts";
import type { GitContext, Snapshot } from "../../workspace/workspace.ts";
import type { Services } from "../services.ts";
import type { Interval } from "./authorship/activity.ts";
import { caveatsOf } from "./authorship/caveats.ts";
import { evidenceFor, type Outage } from "./authorship/evidence.ts";
import { Observer } from "./authorship/observer.ts";

interface SnapshottedThread {
  state: ThreadState;
  env: Environment | undefined;
  jobs: BackgroundJobs;
  commit<T>(rule: (draft: Draft) => T): Promise<T>;
}

/** The absolute paths of the files that an edit will write, or that a command names. */
export interface CallFiles {
  paths: string[];
  isEdit: boolean;
}

const SNAPSHOT_LIMIT_MS = 120_000;
const MAX_SKIPPED = 20;
const MAX_COMMITS = 200;

export function listed(files: ChangedFile[]): FileList {
  const list = { files: files.slice(0, MAX_LISTED_CHANGES), count: files.length };
  return files.length > MAX_LISTED_CHANGES ? { ...list, totals: totalsOf({ files }) } : list;
}

export class Snapshots {
  /** The parent thread's `Snapshots`, while this thread is a subagent. Its calls then count as the parent's too. */
  parent: Snapshots | undefined;
  readonly #services: Services;
  readonly #thread: SnapshottedThread;
  /** The queue keeps a file from being inspected between a snapshot and the commit that records it. */
  readonly #queue = new SerialQueue();
  readonly #jobs = new Map<BackgroundJob, Interval>();
  /** The observer of the open span. There is none if an earlier host began the span. */
  #observer: Observer | undefined;
  #outage: Outage | undefined;

  constructor(services: Services, thread: SnapshottedThread) {
    this.#services = services;
    this.#thread = thread;
  }

  gitContext(signal?: AbortSignal): GitContext {
    return { thread: this.#thread.state.id, env: this.#thread.env ?? this.#services.env, signal };
  }

  /**
   * Returns a function to await before anything can change the folder. Only that function takes the first snapshot, so
   * a turn that merely talks and reads never waits, and stores nothing.
   */
  open(number: number, signal: AbortSignal, driver?: string): () => Promise<void> {
    const start = async () => {
      const event = await this.#end()
        .then(async (): Promise<EventBody> => {
          const mark = await this.#mark();
          return { type: "snapshot.started", number, tree: (await this.#take(signal)).tree, mark, driver };
        })
        .catch((error) => this.#missed(number, error));
      await this.#thread.commit((draft) => {
        signal.throwIfAborted();
        draft.emit(event);
      });
      this.#observe();
    };
    // A span that an earlier turn left open ends now, before the person's next edits can fall into it.
    this.close().catch(() => {});
    let recording: Promise<void> | undefined;
    return () => {
      recording ??= this.#queue.run(start);
      return recording;
    };
  }

  /** Records the end of the open span, if there is one. That includes a span which a crash or a stop has left open. */
  close(): Promise<void> {
    return this.#queue.run(() => this.#end());
  }

  /** Ends the open span, if there is one, and begins the next with the same snapshot. */
  async cut(signal: AbortSignal): Promise<void> {
    const cut = this.#queue.run(async () => signal.aborted || this.#end(true));
    await Promise.all([cut, this.parent?.cut(signal)]);
  }

  noteOutage(outage: Outage): void {
    this.#outage = outage;
  }

  /** Inspects a call's files. With `keepsCopies`, files that an edit replaces and no snapshot has go to the trash. */
  async beforeCall(files: CallFiles, keepsCopies: boolean): Promise<void> {
    await this.#look(files);
    const { cwd, snapshots } = this.#thread.state;
    for (const path of files.isEdit && keepsCopies ? files.paths : []) {
      if (this.#observer?.isAsWritten(path)) continue;
      const entry = await this.#services.workspace.authorship.keepCopy(this.gitContext(), path, cwd, snapshots?.open);
      if (entry) for (const each of this.#selfAndAncestors()) each.#observer?.copies.push({ path, entry });
    }
  }

  async afterCall(files: CallFiles, hasSucceeded: boolean): Promise<void> {
    const { clock } = this.#services.system;
    for (const job of this.#thread.jobs.running.filter((job) => !this.#jobs.has(job))) {
      const interval = { from: clock.now(), to: Infinity };
      const end = () => Object.assign(interval, { to: clock.now() });
      job.exited.then(end, end);
      for (const each of this.#selfAndAncestors()) each.#jobs.set(job, interval);
    }
    await this.#look(files);
    if (files.isEdit && hasSucceeded) this.#observer?.noteWritten(files.paths);
  }

  /** Returns the agent's spans in the latest turn, skipping the first `known`. An open span is included up to now. */
  since(known: number): Promise<Span[]> {
    return this.#queue.run(async () => {
      const { spans = [], open: from } = this.#thread.state.snapshots ?? {};
      const found = from === undefined ? undefined : await this.#attribute({ from, to: (await this.#take()).tree });
      return [...spans.slice(known), ...(found?.spans ?? [])];
    });
  }

  #selfAndAncestors(): Snapshots[] {
    return [this, ...(this.parent ? this.parent.#selfAndAncestors() : [])];
  }

  async #look({ paths, isEdit }: CallFiles): Promise<void> {
    await Promise.all(
      this.#selfAndAncestors().map((each) => each.#queue.run(async () => each.#observer?.look(paths, !isEdit))),
    );
  }

  #observe(): void {
    this.#observer = new Observer(this.#services.workspace.authorship);
    this.#outage = undefined;
    for (const [job, { to }] of this.#jobs) if (to < Infinity) this.#jobs.delete(job);
  }

  async #end(goesOn = false): Promise<void> {
    const { number = 0, spans = [], open } = this.#thread.state.snapshots ?? {};
    if (open === undefined) return;
    const event = await this.#ending(number, spans, open, goesOn).catch((error) =>
      // If the folder is missing, the span stays open. The folder may be renamed, and a `relocate` then ends the span.
      reasonOf(error).code === "folder_missing" ? undefined : this.#missed(number, error),
    );
    if (event === undefined) return;
    await this.#thread.commit((draft) => draft.emit(this.#services.secrets.hide(event)));
    if (goesOn) this.#observe();
    else this.#observer = undefined;
  }

  async #ending(number: number, earlier: Span[], from: string, goesOn: boolean): Promise<EventBody> {
    const { store, workspace } = this.#services;
    const next = goesOn ? await this.#mark() : undefined;
    const { tree, skipped } = await this.#take();
    const found = await this.#attribute({ from, to: tree });
    const all = [...earlier, ...found.spans];
    const [files, lost] = await Promise.all([
      all.length > 0 ? workspace.changes(this.gitContext(), all) : [],
      tree === from ? [] : workspace.lost(this.gitContext(), { from, to: tree }),
    ]);
    const last = store.lastEventOfType(this.#thread.state.id, ["snapshot.ended"]);
    const before = last?.number === number ? last.skipped : undefined;
    const gaps = [
      ...(before ?? []).filter(({ why }) => why === LOST),
      ...lost.map((path) => ({ path, why: LOST })),
      ...skipped,
    ];
    return {
      ...{ type: "snapshot.ended", number, tree, next, spans: found.spans, ...listed(files) },
      skipped: gaps.length > 0 ? gaps.slice(0, MAX_SKIPPED) : undefined,
      commits: found.commits.length > 0 ? found.commits.slice(-MAX_COMMITS) : undefined,
      ...caveatsOf(found, this.#observer?.copies ?? [], this.#thread.state.cwd),
    };
  }

  #attribute(span: Span): Promise<Attribution> {
    const { store, workspace } = this.#services;
    const { state } = this.#thread;
    const start = store.lastEventOfType(state.id, ["snapshot.started", "snapshot.ended"]);
    const mark = start?.type === "snapshot.started" ? start.mark : start?.next;
    const seen = this.#observer && { states: this.#observer.states, jobs: [...this.#jobs.values()] };
    const evidence = evidenceFor(store, state, mark ?? { at: start?.at ?? 0 }, seen, this.#outage);
    return workspace.authorship.attribute(this.gitContext(), state.cwd, span, evidence);
  }

  async #mark(): Promise<SpanMark> {
    const { workspace, system } = this.#services;
    return { at: system.clock.now(), ...(await workspace.authorship.markRepository(this.#thread.state.cwd)) };
  }

  async #take(signal?: AbortSignal): Promise<Snapshot> {
    const { workspace, system } = this.#services;
    const limit = new AbortController();
    const gitContext = this.gitContext(signal ? AbortSignal.any([signal, limit.signal]) : limit.signal);
    const taking = workspace.snapshot(gitContext, this.#thread.state.cwd);
    const snapshot = await within(patient(system.clock), SNAPSHOT_LIMIT_MS, taking);
    if (snapshot) return snapshot;
    limit.abort();
    throw new Error(`A snapshot took over ${SNAPSHOT_LIMIT_MS / 1000} s.`);
  }

  #missed(number: number, error: unknown): EventBody {
    return { type: "snapshot.missed", number, why: reasonOf(error).message };
  }
}
