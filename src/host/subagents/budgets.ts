// A turn's limits on cost and steps are one budget for the turn and all of its subagents. What has been spent is read
// from the threads' committed states, so a crash loses none of it. Only the requests in flight are kept in memory.
import type { Reservation } from "../../agents/driver.ts";
import type { Reason } from "../../base/failure.ts";
import { unlessAborted } from "../../system/clock.ts";
import { limitReached, type Spending } from "../../thread/rules/turns.ts";
import { addUsage, NO_USAGE, type Operation, type ThreadState, type Turn } from "../../thread/state.ts";
import type { Services } from "../services.ts";

type LoadedThreads = ReadonlyMap<string, { thread: { state: ThreadState } }>;

/** The model requests of one turn and its subagents. */
interface Requests {
  inFlight: Set<{ estimate: number }>;
  /** The highest cost of any request that has been answered. */
  highestCost: number;
  /** Resolves when the next request in flight is over. */
  released: PromiseWithResolvers<void>;
  /** Counts the requests in flight and those that wait. */
  users: number;
}

const NOTHING: Spending = { usage: NO_USAGE, steps: 0 };
const UNLIMITED: Reservation = { [Symbol.dispose]() {} };

export class Budgets {
  readonly #services: Services;
  readonly #loaded: LoadedThreads;
  /** The requests by the id of their root turn, which is the turn whose limits apply. */
  readonly #requests = new Map<string, Requests>();

  constructor(services: Services, loaded: LoadedThreads) {
    this.#services = services;
    this.#loaded = loaded;
  }

  /** Returns the reason why the thread may not begin another step, or undefined if it may. */
  limitReached(state: ThreadState): Reason | undefined {
    const root = this.#rootOf(state);
    return root && limitReached(root.options, this.#spentBy(root));
  }

  /** Returns what a subagent's first turn has spent, whether or not it has ended. */
  spentOnTask({ id, turn }: ThreadState): Spending {
    if (turn?.number === 1) return this.#spentBy(turn);
    const [ended] = this.#services.store.eventsOfType(id, ["turn.ended"]);
    return ended ? { usage: ended.usage, steps: ended.steps ?? 0 } : NOTHING;
  }

  /** Returns what a turn has spent, including its subagents, both those that have answered and those at work. */
  #spentBy(turn: Turn): Spending {
    return turn.operations
      .map((operation) => this.#spentUnder(operation))
      .reduce((sum, { usage, steps }) => ({ usage: addUsage(sum.usage, usage), steps: sum.steps + steps }), {
        usage: turn.usage,
        steps: turn.steps,
      });
  }

  /** Reserves budget for a request. It waits while those in flight might use it all. `estimate` is in US dollars. */
  async reserve(thread: { state: ThreadState }, estimate: number, signal: AbortSignal): Promise<Reservation> {
    const key = this.#rootOf(thread.state)?.id;
    if (key === undefined) return UNLIMITED;
    const requests = this.#join(key);
    try {
      while (true) {
        const root = this.#rootOf(thread.state);
        const spent = root ? this.#spentBy(root) : NOTHING;
        const refusal = root && limitReached(root.options, spent);
        if (refusal) return { ...UNLIMITED, refusal };
        if (!root || !limitReached(root.options, withInFlight(spent, requests)))
          return this.#admit(key, thread, estimate);
        await unlessAborted(requests.released.promise, signal);
      }
    } finally {
      this.#leave(key, requests);
    }
  }

  #admit(key: string, thread: { state: ThreadState }, estimate: number): Reservation {
    const requests = this.#join(key);
    const costSoFar = () => thread.state.turn?.usage.cost ?? 0;
    const [request, before] = [{ estimate }, costSoFar()];
    requests.inFlight.add(request);
    return {
      [Symbol.dispose]: () => {
        requests.inFlight.delete(request);
        requests.highestCost = Math.max(requests.highestCost, costSoFar() - before);
        requests.released.resolve();
        requests.released = Promise.withResolvers();
        this.#leave(key, requests);
      },
    };
  }

  #join(key: string): Requests {
    const requests = this.#requests.get(key) ?? {
      inFlight: new Set(),
      highestCost: 0,
      released: Promise.withResolvers(),
      users: 0,
    };
    this.#requests.set(key, requests);
    requests.users++;
    return requests;
  }

  #leave(key: string, requests: Requests): void {
    if (--requests.users === 0) this.#requests.delete(key);
  }

  /** Returns the turn whose limits apply, if any. A subagent copies its parent's limits, so its own options tell. */
  #rootOf({ turn, parent }: ThreadState): Turn | undefined {
    if (turn === undefined || (turn.options.maxCost ?? turn.options.maxSteps) === undefined) return undefined;
    // Only a subagent's first turn works for its parent. A later one is a person's.
    const above = parent && turn.number === 1 ? this.#stateOf(parent.thread) : undefined;
    const isAwaited = above?.turn?.operations.some(({ id }) => id === parent?.operation);
    return above && isAwaited ? this.#rootOf(above) : turn;
  }

  #spentUnder({ id, child, prepared }: Operation): Spending {
    if (prepared?.recovery !== "rejoin") return NOTHING;
    // A subagent starts just before its parent records `child`, so until then it is found among the loaded threads.
    const state = child
      ? this.#stateOf(child)
      : this.#loaded.values().find(({ thread }) => thread.state.parent?.operation === id)?.thread.state;
    return state ? this.spentOnTask(state) : NOTHING;
  }

  #stateOf(id: string): ThreadState | undefined {
    return this.#loaded.get(id)?.thread.state ?? this.#services.store.find(id)[0];
  }
}

/** Adds the requests in flight, each at its estimate or at the cost of earlier requests, whichever is more. */
function withInFlight({ usage, steps }: Spending, { inFlight, highestCost }: Requests): Spending {
  const { cost = 0 } = usage;
  const usual = Math.max(highestCost, cost / Math.max(steps, 1));
  const expected = inFlight.values().reduce((sum, { estimate }) => sum + Math.max(estimate, usual), cost);
  return { usage: { ...usage, cost: expected }, steps: steps + inFlight.size };
}
