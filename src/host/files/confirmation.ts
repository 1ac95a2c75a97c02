import { Failure } from "../../base/failure.ts";
import { PROGRESS_EVENTS, requireNoProgress } from "../../thread/rules/progress.ts";
import type { ThreadState } from "../../thread/state.ts";
import type { Services } from "../services.ts";

/** `expectedSeq` is the last event that the person saw. `signal` aborts when their client stops waiting. */
export interface Confirmation {
  expectedSeq?: number;
  signal?: AbortSignal;
}

/**
 * Throws if the person has cancelled, or has not seen the thread as it is now. Without `expectedSeq`, it checks
 * nothing. Call it just before the first change.
 */
export function requireConfirmed({ store }: Services, { id, seq }: ThreadState, given: Confirmation): void {
  if (given.expectedSeq === undefined) return;
  if (given.signal?.aborted) throw new Failure("conflict", "Nothing was changed, since the command was cancelled.");
  requireNoProgress(given.expectedSeq, seq, store.lastEventOfType(id, PROGRESS_EVENTS));
}
