import type { ThreadEvent } from "../../thread/events.ts";

interface Sources {
  /** What the step costs by the price list. */
  estimate(): Promise<number | undefined>;
  /** What the log has for the conversation so far, if it has any cost. */
  recall(): number | undefined;
}

/** Shares out an agent's running total of its costs among its steps. A step with no new total is estimated. */
export class CostMeter {
  /** How much of the total is accounted for. A resumed conversation may begin at any amount. */
  #charged: number | undefined;
  #total: number | undefined;

  /** The total before any work in this session. */
  beginAt(total: number): void {
    this.#charged ??= total;
  }

  /** Zero is a total that was reset, or the word of an agent that knows no price. */
  reach(total: number): void {
    if (total === 0) this.#charged = 0;
    this.#total = total || undefined;
  }

  async charge({ estimate, recall }: Sources): Promise<number | undefined> {
    const total = this.#total;
    this.#total = undefined;
    if (total !== undefined && this.#charged === undefined) {
      const logged = recall();
      // A total below the log's is that of an agent that counts afresh when it resumes.
      this.#charged = logged !== undefined && logged > total ? 0 : logged;
    }
    const charged = this.#charged;
    const cost = total === undefined || charged === undefined ? await estimate() : Math.max(0, total - charged);
    this.#charged = charged === undefined ? total : charged + (cost ?? 0);
    return cost;
  }
}

/** The cost of the steps of the latest session's conversation. */
export function loggedCost(events: Iterable<ThreadEvent>): number | undefined {
  const costs = new Map<string | undefined, number>();
  let conversation: string | undefined;
  for (const event of events) {
    if (event.type === "session.started") conversation = event.conversation;
    if (event.type === "session.ended") conversation = undefined;
    if (event.type === "step.ended" && event.usage.cost)
      costs.set(conversation, (costs.get(conversation) ?? 0) + event.usage.cost);
  }
  return costs.get(conversation);
}
