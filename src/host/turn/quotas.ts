// Remembers each agent's quota. That only saves futile requests, so a failure to store it is ignored.
import type { QuotaWindow } from "../../api/api.ts";
import type { Reason } from "../../base/failure.ts";
import type { Target } from "../../thread/events.ts";
import { covers, type Limit } from "../../thread/rules/fallback.ts";
import type { Services } from "../services.ts";

/** An agent that has not said when it can work again is avoided for this long. */
const UNSTATED_MS = { quota: 30 * 60_000, outage: 5 * 60_000 };
/** A limit lasts at least this long, even if the agent says that it lifts at once. */
const LEAST_LIMIT_MS = 1000;

export class Quotas {
  readonly #services: Services;

  constructor(services: Services) {
    this.#services = services;
  }

  /** Returns the entry's limit that lifts last. */
  limitOn(entry: Target): Limit | undefined {
    const limits = this.#limitsOf(entry).filter(({ model }) => covers(entry, { agent: entry.agent, model }));
    return limits.toSorted((a, b) => b.until - a.until)[0];
  }

  remember(worker: Target, { code, resetsAt }: Reason): Limit {
    const now = this.#services.system.clock.now();
    const isQuota = code === "quota" || resetsAt !== undefined;
    const until = Math.max(now + LEAST_LIMIT_MS, resetsAt ?? now + UNSTATED_MS[isQuota ? "quota" : "outage"]);
    const limit = { model: worker.model, until, isStated: resetsAt !== undefined, isQuota };
    this.#save(`limits ${worker.agent}`, [
      ...this.#limitsOf(worker).filter(({ model }) => model !== worker.model),
      limit,
    ]);
    return limit;
  }

  forget(entry: Target): void {
    const limits = this.#limitsOf(entry);
    const others = limits.filter(({ model }) => !covers(entry, { agent: entry.agent, model }));
    if (others.length < limits.length) this.#save(`limits ${entry.agent}`, others);
  }

  /** Returns the windows as they were last reported, without those that have been reset since. */
  windowsOf(agent: string): QuotaWindow[] {
    const { store, system } = this.#services;
    return (store.memo<QuotaWindow[]>(`windows ${agent}`) ?? []).filter(
      ({ resetsAt = Infinity }) => resetsAt > system.clock.now(),
    );
  }

  note(agent: string, windows: QuotaWindow[]): void {
    if (windows.length > 0 && JSON.stringify(windows) !== JSON.stringify(this.windowsOf(agent)))
      this.#save(`windows ${agent}`, windows);
  }

  #limitsOf({ agent }: Target): Limit[] {
    const { store, system } = this.#services;
    return (store.memo<Limit[]>(`limits ${agent}`) ?? []).filter(({ until }) => until > system.clock.now());
  }

  #save(name: string, value: unknown): void {
    try {
      this.#services.store.saveMemo(name, value);
    } catch {
      // The agent is merely tried again sooner.
    }
  }
}
