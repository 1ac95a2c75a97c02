import type { ThreadEvent } from "../../thread/events.ts";

interface Sources {
  /** Returns the step's cost by the price list. */
  estimate(): Promise<number | undefined>;
  /** Returns the cost that the log has for the conversation so far, if there is any. */
  recall(): Promise<number | undefined>;
}

/** Works out each step's cost from the agent's running total. A step with no new total gets an estimate. */
export class CostMeter {
  /** How much of the total has been charged to steps. It is unknown at first, since a resumed total is not zero. */
  #charged: number | undefined;
  #total: number | undefined;

  /** Sets the total from before any work in this session. */
  beginAt(total: number): void {
    this.#charged ??= total;
  }

  /** Notes the agent's latest total. Zero means that the total was reset, or that the agent does not know the price. */
  reach(total: number): void {
    if (total === 0) this.#charged = 0;
    this.#total = total || undefined;
  }

  async charge({ estimate, recall }: Sources): Promise<number | undefined> {
    const total = this.#total;
    this.#total = undefined;
    if (total !== undefined && this.#charged === undefined) {
      const logged = await recall();
      // If the total is below the log's, the agent has started counting from zero on resuming.
      this.#charged = logged !== undefined && logged > total ? 0 : logged;
    }
    const charged = this.#charged;
    const cost = total === undefined || charged === undefined ? await estimate() : Math.max(0, total - charged);
    this.#charged = charged === undefined ? total : charged + (cost ?? 0);
    return cost;
  }
}

/** A projection that sums the logged cost of the conversation that the latest session belongs to. */
export class LoggedCost {
  readonly seq = 0;
  readonly #costs = new Map<string | undefined, number>();
  #conversation: string | undefined;

  get total(): number | undefined {
    return this.#costs.get(this.#conversation);
  }

  apply(event: ThreadEvent): void {
    if (event.type === "session.started") this.#conversation = event.conversation;
    if (event.type === "session.ended") this.#conversation = undefined;
    if (event.type === "step.ended" && event.usage.cost)
      this.#costs.set(this.#conversation, (this.total ?? 0) + event.usage.cost);
  }
}
