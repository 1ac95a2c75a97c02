import type { ThreadCommit } from "../store/store.ts";
import type { Draft } from "../thread/rules/draft.ts";
import type { Services } from "./services.ts";

/** The part of a thread that the committer needs. */
export interface Committable {
  draft(): Draft;
  /** Returns the items whose previews the draft's events replace. */
  previewsEndedBy(draft: Draft): string[];
  /** `proposedBy` returns the hashes of environments to store with the draft, if the draft changes them. */
  environments: { proposedBy(draft: Draft): unknown };
  /** The committer calls `committed` once the draft is durable, and never otherwise. */
  committed(draft: Draft): void;
  /** The committer calls `fault` if `committed` throws. */
  fault(error: unknown): void;
}

interface PendingCommit {
  thread: Committable;
  /** Runs the rule. Returns undefined if there is nothing to store, in which case the caller already has its reply. */
  decide(): { draft: Draft; change: ThreadCommit; succeed(): void } | undefined;
  fail(error: unknown): void;
}

/** Every event reaches the log through this group commit. Decisions that are ready together share one disk sync. */
export class Committer {
  readonly #services: Services;
  #waiting: PendingCommit[] = [];

  constructor(services: Services) {
    this.#services = services;
  }

  /** Runs a rule on the thread's latest state, and stores its events. A repeated `key` returns the first reply. */
  commit<T>(thread: Committable, rule: (draft: Draft) => T, key?: string): Promise<T> {
    return new Promise((resolve, reject) => {
      const decide = () => {
        const earlier = key === undefined ? undefined : this.#services.store.reply<T>(key);
        if (earlier !== undefined) return void resolve(earlier);
        const draft = thread.draft();
        const value = rule(draft);
        const { state, events, effects, isCopy } = draft;
        if (events.length + effects.length === 0 && key === undefined) return void resolve(value);
        const reply = key === undefined ? undefined : { key, value };
        const endedPreviews = thread.previewsEndedBy(draft);
        const environments = thread.environments.proposedBy(draft);
        const change = { state, events, effects, isCopy, reply, endedPreviews, environments };
        return { draft, change, succeed: () => resolve(value) };
      };
      if (this.#waiting.push({ thread, decide, fail: reject }) === 1) this.#schedule();
    });
  }

  #schedule(): void {
    this.#services.system.clock.after(0, () => {
      // A transaction takes one job from each thread, so that every rule sees only what is already durable.
      const byThread = [...Map.groupBy(this.#waiting, ({ thread }) => thread).values()];
      this.#waiting = byThread.flatMap((jobs) => jobs.slice(1));
      if (this.#waiting.length > 0) this.#schedule();
      this.#flush(byThread.flatMap((jobs) => jobs.slice(0, 1)));
    });
  }

  #flush(jobs: PendingCommit[]): void {
    const decided = jobs.flatMap((job) => {
      try {
        const decision = job.decide();
        return decision ? [{ job, ...decision }] : [];
      } catch (error) {
        job.fail(error);
        return [];
      }
    });
    if (decided.length === 0) return;
    try {
      this.#services.store.commit(decided.map(({ change }) => change));
    } catch (error) {
      // Each job is tried again alone, so that one thread's large write does not fail the other threads.
      for (const { job } of decided) {
        if (decided.length > 1) this.#flush([job]);
        else job.fail(error);
      }
      return;
    }
    for (const { job, draft, succeed } of decided) {
      try {
        job.thread.committed(draft);
      } catch (error) {
        job.thread.fault(error);
      }
      succeed();
    }
  }
}
