// Tracks which environment each turn of a thread has, or will have. The values stay in memory. Only salted hashes are
// stored, beside the log and not in it, so that no client and no export gets them.
import type { Environment } from "../../base/environment.ts";
import type { Reason } from "../../base/failure.ts";
import { differences, digestOf, exactHashOf, type Fingerprint, fingerprintOf } from "../../system/fingerprint.ts";
import type { Draft } from "../../thread/rules/draft.ts";
import type { ThreadState } from "../../thread/state.ts";
import type { Services } from "../services.ts";
import type { EnvironmentPool } from "./pool.ts";

const MAX_NAMED_VARIABLES = 20;

interface Binding {
  /** The environment's hash, from `exactHashOf`. */
  id: string;
  /** No client gave an environment, so the turn took the host's. */
  isHosts?: true;
}

export interface EnvironmentRecord {
  salt: string;
  /** The bindings by turn id. There is one for the current or last turn, and one for each unread message. */
  turns: Record<string, Binding>;
  fingerprints: Record<string, Fingerprint>;
  /** An editor had given the thread MCP servers, which are lost in a crash too. */
  hadServers?: true;
}

interface ThreadFacts {
  state: ThreadState;
  mcpServers: unknown[];
}

export class ThreadEnvironments {
  readonly #services: Services;
  readonly #pool: EnvironmentPool;
  readonly #thread: ThreadFacts;
  #record: EnvironmentRecord;
  /** The record that each draft will store if it is committed. */
  readonly #proposed = new WeakMap<Draft, EnvironmentRecord>();
  /** Caches lookups in the pool, by exact hash. A number is the pool's `version` when the lookup found nothing. */
  readonly #found = new Map<string, Environment | number>();
  #offered: Environment | undefined;

  constructor(services: Services, pool: EnvironmentPool, thread: ThreadFacts) {
    this.#services = services;
    this.#pool = pool;
    this.#thread = thread;
    const { id } = thread.state;
    // A thread's id is random, so it serves as the salt.
    this.#record = services.store.environments<EnvironmentRecord>(id) ?? { salt: id, turns: {}, fingerprints: {} };
  }

  /** Returns the environment of the current or last turn, or undefined if it is lost or unknown. */
  get own(): Environment | undefined {
    return this.#valueOf(this.#current);
  }

  /** Returns the environment for work outside a turn, such as a diff. It may be one that was only offered. */
  get best(): Environment | undefined {
    return (this.isHosts ? undefined : this.own) ?? this.#offered ?? this.own;
  }

  get isHosts(): boolean {
    return this.#current?.isHosts ?? false;
  }

  get hadServers(): boolean {
    return this.#record.hadServers ?? false;
  }

  /** Returns the environments of the thread's turns, and the offered one, which a command may be about to bind. */
  get inUse(): Environment[] {
    const bound = Object.values(this.#record.turns).map((binding) => this.#valueOf(binding));
    return [...bound, this.#offered].filter((env) => env !== undefined);
  }

  /** Adds a client's environment to the pool, where a turn that lost an equal one finds it. Returns the pooled copy. */
  offer(env: Environment): Environment {
    this.#offered = this.#pool.add(env);
    return this.#offered;
  }

  /** Returns the reason why the current turn cannot go on, or undefined if it has its environment. */
  whyLost(): Reason | undefined {
    if (this.own) return undefined;
    const names = this.differencesFrom(this.#services.env);
    const cause = names
      ? `This thread's environment ended with an earlier host, and the host's own differs in ${names}.`
      : "It is not known which environment this turn had, since an earlier version of Tiller began it.";
    const cure = "Resume it from a shell that has the right variables. A browser resumes it with the host's.";
    return { code: "environment_lost", message: `${cause} ${cure}` };
  }

  /** Names the variables in which `env` differs from the turn's own. Returns undefined if no difference is known. */
  differencesFrom(env: Environment): string | undefined {
    const own = this.#record.fingerprints[this.#current?.id ?? ""];
    const other = fingerprintOf(env, this.#record.salt);
    if (own === undefined || own.digest === other.digest) return undefined;
    const names = differences(own, other);
    const more = names.length - MAX_NAMED_VARIABLES;
    return `${names.slice(0, MAX_NAMED_VARIABLES).join(", ") || "one variable"}${more > 0 ? ` and ${more} more` : ""}`;
  }

  /** Binds a message's turn to `given`, or else to the thread's environment, even if lost. Call it after the rule. */
  bindMessage(draft: Draft, given: Environment | undefined): void {
    const turns = turnsOf(draft.state).filter((id) => !turnsOf(this.#thread.state).includes(id));
    if (given) this.#bind(draft, turns, given);
    else this.#inherit(draft, turns);
  }

  /** Binds resumed work to an environment, which may be a new one. Call it after the rule for `resume`. */
  bindResumed(draft: Draft, given: Environment | undefined): void {
    const { turn, last } = this.#thread.state;
    const isAtWork = turn !== undefined && turn.pausedUntil === undefined;
    if (isAtWork && this.own) return;
    // Queued messages from the same environment as the unfinished work are rebound with it. Others keep their own.
    const digestAt = (binding?: Binding) => this.#record.fingerprints[binding?.id ?? ""]?.digest;
    const turns = turnsOf(draft.state).filter((id) =>
      [undefined, digestAt(this.#current)].includes(digestAt(this.#record.turns[id])),
    );
    const cause = turn ? "host_crashed" : last?.reason?.code;
    if (given) this.#bind(draft, turns, given);
    else if (this.own) this.#copy(draft, turns, this.#record, this.#current);
    // The host's environment is bound, since the failed turn has already told the person how it differs.
    else if (cause === "environment_lost") this.#bind(draft, turns, undefined);
    else if (cause === "host_crashed") this.#copy(draft, turns, this.#record, this.#current);
    else this.#inherit(draft, turns);
  }

  /** Gives a subagent's first turn the environment of its parent. */
  bindLike(draft: Draft, parent: ThreadEnvironments): void {
    this.#copy(draft, turnsOf(draft.state), parent.#record, parent.#current);
  }

  proposedBy(draft: Draft): EnvironmentRecord | undefined {
    return this.#proposed.get(draft);
  }

  committed(draft: Draft): void {
    const record = this.#proposed.get(draft);
    if (record === undefined) return;
    this.#record = record;
    for (const id of this.#found.keys()) if (!(id in record.fingerprints)) this.#found.delete(id);
  }

  get #current(): Binding | undefined {
    return currentOf(this.#thread.state, this.#record);
  }

  #valueOf(binding: Binding | undefined): Environment | undefined {
    if (binding === undefined) return undefined;
    const { salt, fingerprints } = this.#record;
    const { id } = binding;
    const known = this.#found.get(id);
    if (typeof known === "object") return known;
    if (known === this.#pool.version) return undefined;
    const env =
      this.#pool.find((other) => exactHashOf(other, salt) === id) ??
      this.#pool.find((other) => digestOf(other, salt) === fingerprints[id]?.digest);
    this.#found.set(id, env ?? this.#pool.version);
    return env;
  }

  /** Binds the turns to the thread's last environment, or to this host's if no client has ever given one. */
  #inherit(draft: Draft, turns: string[]): void {
    const [record, binding] = this.#current ? [this.#record, this.#current] : this.#ofSource();
    if (record && binding && !binding.isHosts) this.#copy(draft, turns, record, binding);
    else this.#bind(draft, turns, undefined);
  }

  /** If this thread is a fork, returns its source's record and binding. A fork inherits that environment. */
  #ofSource(): [EnvironmentRecord?, Binding?] {
    const { store } = this.#services;
    const { id, last } = this.#thread.state;
    const forks = last ? store.eventsOfType(id, ["thread.forked"]) : [];
    for (const event of forks.toReversed()) {
      const [source] = store.find(event.from);
      const record = source && store.environments<EnvironmentRecord>(source.id);
      if (source && record) return [record, currentOf(source, record)];
    }
    return [];
  }

  /** Binds the turns to `given`, or to the host's environment if none is given. */
  #bind(draft: Draft, turns: string[], given: Environment | undefined): void {
    const { salt, fingerprints } = this.#record;
    const env = given ?? this.#pool.add(this.#services.env);
    const id = exactHashOf(env, salt);
    this.#found.set(id, env);
    const source = { salt, fingerprints: { [id]: fingerprints[id] ?? fingerprintOf(env, salt) } };
    this.#copy(draft, turns, source, given ? { id } : { id, isHosts: true });
  }

  #copy(draft: Draft, turns: string[], source: Omit<EnvironmentRecord, "turns">, binding: Binding | undefined): void {
    if (binding === undefined) return;
    const record: EnvironmentRecord = { salt: source.salt, turns: {}, fingerprints: {} };
    for (const turn of turnsOf(draft.state)) {
      const [bound, from] = turns.includes(turn) ? [binding, source] : [this.#record.turns[turn], this.#record];
      const fingerprint = bound && from.fingerprints[bound.id];
      if (bound === undefined || fingerprint === undefined) continue;
      record.turns[turn] = bound;
      record.fingerprints[bound.id] = fingerprint;
    }
    if (this.#thread.mcpServers.length > 0) record.hadServers = true;
    this.#proposed.set(draft, record);
  }
}

function currentOf({ turn, last }: ThreadState, record: EnvironmentRecord): Binding | undefined {
  return record.turns[(turn ?? last)?.id ?? ""];
}

/** The ids of the current or last turn, and of those that the unread messages may start. */
function turnsOf({ turn, last, inbox }: ThreadState): string[] {
  return [(turn ?? last)?.id ?? [], inbox.map((pending) => pending.turn)].flat();
}
