import type { EventBody, EventOf, ThreadEvent } from "../events.ts";
import { fold } from "../fold.ts";
import { idAt, type ThreadState } from "../state.ts";
import type { Preview } from "../view/previews.ts";

/** The rules need these facts besides the state. */
export interface Facts {
  now: number;
  /** The text that is streaming now, or the text that had been saved when the host died. */
  previews: readonly Preview[];
  /** Returns the event that settled an operation which is no longer open. */
  settlementOf(operation: string): EventOf<"tool.settled"> | undefined;
}

/** Moves one of the thread's effects to its next stage in the journal. See `host/effects/journal.ts`. */
export type EffectChange =
  | { stage: "requested"; kind: string; request: unknown }
  | { stage: "prepared"; id: number; plan: unknown }
  | { stage: "settled"; id: number };

/** A draft collects a decision's events, and the state that they lead to. Nothing in it is stored yet. */
export class Draft {
  state: ThreadState;
  readonly facts: Facts;
  readonly events: ThreadEvent[] = [];
  readonly effects: EffectChange[] = [];
  /** A fork or an import sets this, so that consumers such as `notify` do not treat its events as new. */
  isCopy = false;

  constructor(state: ThreadState, facts: Facts) {
    this.state = state;
    this.facts = facts;
  }

  emit(body: EventBody): void {
    const event = { seq: this.state.seq + 1, at: this.facts.now, ...body };
    this.events.push(event);
    this.state = fold(this.state, event);
  }

  /** Returns the id for the turn, operation, request or session that the next emitted event will begin. */
  nextId(kind: Parameters<typeof idAt>[1]): string {
    return idAt(this.state.id, kind, this.state.seq + 1);
  }
}
