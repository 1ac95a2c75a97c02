// The rules for which entry of the fallback list works next.

import type { FailureCode } from "../../base/failure.ts";
import type { Mode, Target } from "../events.ts";
import { NATIVE, type ThreadState } from "../state.ts";
import { narrowest } from "./target.ts";

/** These failures are caused by the agent or its provider and not by the task, so another agent may succeed. */
const OUTAGES: FailureCode[] = ["quota", "rate_limit", "model_unavailable", "agent_silent"];

/** A limit says that a model is out of quota or unreachable. `isStated` is false if `until` is only a guess. */
export interface Limit {
  model?: string;
  until: number;
  isStated: boolean;
  isQuota: boolean;
}

export function isOutage(code: FailureCode): boolean {
  return OUTAGES.includes(code);
}

/** Lists the person's first choice and then each fallback. No mode is wider than the first's, or than `ceiling`. */
export function chainOf({ firstChoice, target }: ThreadState, fallback: Target[], ceiling?: Mode): Target[] {
  const first = firstChoice ?? target;
  const entries = fallback.map((entry) => ({ ...entry, agent: entry.agent ?? (entry.model ? NATIVE : first.agent) }));
  return [first, ...entries].map((entry) => ({ ...entry, mode: narrowest(entry.mode, first.mode, ceiling) }));
}

/** Says whether a fallback entry names the agent and model in `worker`. A missing model matches any model. */
export function covers(entry: Target, worker: Target): boolean {
  if (entry.agent !== worker.agent) return false;
  return entry.model === undefined || worker.model === undefined || entry.model === worker.model;
}
