import type { Environment } from "../../base/environment.ts";
import { exactHashOf } from "../../system/fingerprint.ts";
import type { Services } from "../services.ts";

/** The pool keeps this many environments besides those that threads in memory use. */
const MAX_SPARE_ENVIRONMENTS = 64;

/** Holds every environment in memory. The watchdog gets a copy of each, to give to the next host after a crash. */
export class EnvironmentPool {
  readonly #services: Services;
  readonly #inUse: () => Iterable<Environment>;
  /** The environments by hash. The one that was added least recently comes first. */
  readonly #entries = new Map<string, { env: Environment; slot: number }>();
  readonly #freeSlots: number[] = [];
  /** `version` rises with each new environment. A search that found nothing need not be repeated until it rises. */
  version = 0;

  constructor(services: Services, inUse: () => Iterable<Environment>) {
    this.#services = services;
    this.#inUse = inUse;
    // No inherited environment is evicted yet, since no thread has had the chance to claim its own.
    for (const env of services.keeper?.inherited ?? []) this.#insert(env);
  }

  /** Adds an environment, and returns the pool's own copy of it. */
  add(env: Environment): Environment {
    const kept = this.#insert(env);
    if (this.#entries.size > MAX_SPARE_ENVIRONMENTS) this.#evict();
    return kept;
  }

  /** Returns the latest environment that `isWanted` accepts. The host's own environment is tried last. */
  find(isWanted: (env: Environment) => boolean): Environment | undefined {
    const found = [this.#services.env, ...this.#entries.values().map(({ env }) => env)].findLast(isWanted);
    // The host's own environment joins the pool, since the next host may start with a different one.
    return found === this.#services.env ? this.#insert(found) : found;
  }

  #insert(env: Environment): Environment {
    const hash = exactHashOf(env, "");
    let entry = this.#entries.get(hash);
    if (entry === undefined) {
      entry = { env, slot: this.#freeSlots.pop() ?? this.#entries.size };
      this.#services.keeper?.keep(entry.slot, env);
      this.version++;
    }
    this.#entries.delete(hash);
    this.#entries.set(hash, entry);
    return entry.env;
  }

  #evict(): void {
    const used = new Set(this.#inUse());
    const spare = [...this.#entries].filter(([, { env }]) => !used.has(env));
    for (const [hash, { slot }] of spare.slice(0, -MAX_SPARE_ENVIRONMENTS)) {
      this.#entries.delete(hash);
      this.#freeSlots.push(slot);
      this.#services.keeper?.keep(slot, undefined);
    }
  }
}
