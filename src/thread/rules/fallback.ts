// Which entry of the fallback list works next.

import type { FailureCode } from "../../base/failure.ts";
import type { Mode, Target } from "../events.ts";
import { NATIVE, type ThreadState } from "../state.ts";
import { narrowest } from "./target.ts";

/** The agent could do the work at another time, so another could do it now. */
const OUTAGES: FailureCode[] = ["quota", "rate_limit", "model_unavailable", "agent_silent"];

/** A model that is out of quota or out of reach. `isStated` is false when nobody said until when. */
export interface Limit {
  model?: string;
  until: number;
  isStated: boolean;
  isQuota: boolean;
}

export function isOutage(code: FailureCode): boolean {
  return OUTAGES.includes(code);
}

/** The first choice, then each fallback, none of them in a more permissive mode than `ceiling`. */
export function chainOf({ firstChoice, target }: ThreadState, fallback: Target[], ceiling?: Mode): Target[] {
  const first = firstChoice ?? target;
  const entries = fallback.map((entry) => ({ ...entry, agent: entry.agent ?? (entry.model ? NATIVE : first.agent) }));
  return [first, ...entries].map((entry) => ({ ...entry, mode: narrowest(entry.mode, first.mode, ceiling) }));
}

/** An entry that names no model stands for whichever its agent uses. */
export function covers(entry: Target, worker: Target): boolean {
  return (
    entry.agent === worker.agent &&
    (entry.model === undefined || worker.model === undefined || entry.model === worker.model)
  );
}
