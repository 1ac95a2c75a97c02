import { Failure } from "../base/failure.ts";
import type { Cancel } from "../system/clock.ts";
import { Pacer } from "../system/pacer.ts";
import { activityOf, type ThreadState } from "../thread/state.ts";
import { Committer } from "./committer.ts";
import { EnvironmentPool } from "./environments/pool.ts";
import { LiveThread, type Shared, type StartThread } from "./live-thread.ts";
import type { Services } from "./services.ts";
import { Budgets } from "./subagents/budgets.ts";
import { Probation } from "./turn/probation.ts";
import { Supervisor } from "./turn/supervisor.ts";

export interface Loaded {
  thread: LiveThread;
  supervisor: Supervisor;
  users: number;
  cancelUnload?: Cancel;
}

export interface ThreadHooks {
  onBusyChange(): void;
  onCommit(before: ThreadState, state: ThreadState): void;
  onRemove(id: string): void;
  startThread: StartThread;
}

/** An idle thread stays in memory for this long, so that its next turn need not read its log again. */
const UNLOAD_AFTER_MS = 60_000;
const CHECKPOINT_MS = 750;
const HEARTBEAT_MS = 5000;

/** Holds the threads that are in memory: those with a turn, those in use, and those just used. */
export class Threads {
  readonly loaded = new Map<string, Loaded>();
  /** The ids of the threads that have a turn. */
  readonly busy = new Set<string>();
  /** Aborts when the host begins to stop. */
  readonly closing: AbortSignal;
  readonly #services: Services;
  readonly #shared: Shared;
  readonly #hooks: ThreadHooks;
  #cancelCheckpoint: Cancel | undefined;
  #heartbeatAt: number;

  constructor(services: Services, hooks: ThreadHooks, closing: AbortSignal) {
    this.closing = closing;
    this.#hooks = hooks;
    this.#services = services;
    const inUse = () => this.loaded.values().flatMap(({ thread }) => thread.environments.inUse);
    this.#shared = {
      committer: new Committer(services),
      pool: new EnvironmentPool(services, inUse),
      budgets: new Budgets(services, this.loaded),
      probation: new Probation(services),
      startThread: hooks.startThread,
    };
    this.#heartbeatAt = services.store.lastHeartbeat();
  }

  /** Returns a pacer for long work that ends when the host stops. */
  pacer(): Pacer {
    return new Pacer(this.#services.system.clock, this.closing);
  }

  /** Decides in which order the threads that a crash cut off go on. Call it before they are loaded. */
  beginProbation(unfinished: ThreadState[]): void {
    this.#shared.probation.begin(unfinished, (id) => this.loaded.get(id)?.thread, this.closing);
  }

  /** Finds a thread as `find` does. If its state must first be folded again, that happens in slices. */
  async open(prefix: string): Promise<ThreadState> {
    if (!this.loaded.has(prefix)) await this.pacer().each(this.#services.store.refold(prefix.toLowerCase()));
    return this.find(prefix);
  }

  find(prefix: string): ThreadState {
    const loaded = this.loaded.get(prefix)?.thread.state;
    const [state, other] = loaded ? [loaded] : this.#services.store.find(prefix.toLowerCase());
    if (state === undefined || prefix === "") {
      throw new Failure("unknown_thread", `No thread's id begins with "${prefix}". List them with: tiller ls`);
    }
    if (other) throw new Failure("unknown_thread", `Several threads' ids begin with "${prefix}". Give more of the id.`);
    return state;
  }

  /** Keeps a thread in memory until the result is disposed. Loading a thread with an open turn recovers that turn. */
  use(state: ThreadState): Loaded & Disposable {
    const entry = this.loaded.get(state.id) ?? this.#load(state);
    entry.users++;
    this.#updateActivity(state.id, entry);
    const release = () => {
      entry.users--;
      this.#updateActivity(state.id, entry);
    };
    return { ...entry, [Symbol.dispose]: release };
  }

  /** Deletes a thread at once, and resolves when its text has been overwritten. The caller must have stopped it. */
  async remove(thread: LiveThread): Promise<void> {
    const { id } = thread.state;
    const purging = this.#services.store.remove(id, this.#services.system.clock.now());
    thread.isRemoved = true;
    this.#hooks.onRemove(id);
    this.#unload(id);
    // The thread is gone either way, and the next host overwrites what is left.
    await this.pacer()
      .each(purging)
      .catch((error) => this.closing.aborted || this.#services.log(error));
  }

  close(): void {
    this.#cancelCheckpoint?.();
    for (const id of this.loaded.keys()) this.#unload(id);
  }

  #load(state: ThreadState): Loaded {
    const thread = new LiveThread(state, this.#services, this.#shared);
    const downMs = this.#services.system.clock.now() - Math.max(this.#heartbeatAt, state.updatedAt);
    const entry = { thread, supervisor: new Supervisor(this.#services, thread, downMs), users: 0 };
    this.loaded.set(state.id, entry);
    let before = state;
    thread.onChange(() => {
      if (thread.state !== before) this.#hooks.onCommit(before, thread.state);
      before = thread.state;
      this.#updateActivity(state.id, entry);
    });
    return entry;
  }

  #updateActivity(id: string, entry: Loaded): void {
    if (this.loaded.get(id) !== entry) return;
    const { clock } = this.#services.system;
    const activity = activityOf(entry.thread.state);
    if (activity === "running") this.#cancelCheckpoint ??= clock.after(CHECKPOINT_MS, () => this.#checkpoint());
    if (activity === "idle" && entry.users === 0) {
      entry.cancelUnload ??= clock.after(UNLOAD_AFTER_MS, () => {
        entry.cancelUnload = undefined;
        if (entry.thread.sessions.isLive || entry.thread.jobs.isRunning) this.#updateActivity(id, entry);
        else this.#unload(id);
      });
    } else {
      entry.cancelUnload?.();
      entry.cancelUnload = undefined;
    }
    if (this.busy.has(id) === (activity !== "idle")) return;
    if (!this.busy.delete(id)) this.busy.add(id);
    this.#hooks.onBusyChange();
  }

  #unload(id: string): void {
    const entry = this.loaded.get(id);
    this.loaded.delete(id);
    entry?.cancelUnload?.();
    entry?.supervisor.close();
    entry?.thread.close();
    entry?.thread.notify();
  }

  /** Saves the previews, and now and then a heartbeat, which tells the next host how long this one was down. */
  #checkpoint(): void {
    const { system, store } = this.#services;
    const now = system.clock.now();
    const running = [...this.loaded.values()].filter(({ thread }) => activityOf(thread.state) === "running");
    this.#cancelCheckpoint =
      running.length > 0 ? system.clock.after(CHECKPOINT_MS, () => this.#checkpoint()) : undefined;
    const previews = running.flatMap(({ thread }) =>
      thread.previews.takeUnsaved().map((preview) => ({ ...preview, thread: thread.state.id })),
    );
    if (previews.length === 0 && (running.length === 0 || now - this.#heartbeatAt < HEARTBEAT_MS)) return;
    try {
      store.checkpoint(now, previews);
      this.#heartbeatAt = now;
    } catch {
      // A lost preview does no harm. The turn's next commit meets the same error, and reports it.
    }
  }
}
