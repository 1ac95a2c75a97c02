// The gate decides whether a call may run. The native agent's calls, outside agents' calls and the person's own
// commands all ask for permission here.

import type { Mode, Verdict } from "../../thread/events.ts";
import { type ApprovalNeeded, decidePermission, type JudgedCall, type PermissionContext } from "./policy.ts";

/** What the gate needs from the code that makes a call. */
export interface GateCaller {
  /** Returns the thread's current mode, which the person can change while a request is open. */
  mode(): Mode;
  /**
   * Shows the call to the person and waits for the answer. Returns undefined if the call will not run anyway.
   *
   * The native agent's request outlives a crash, and its answer is found again by the request's fingerprint. An
   * outside agent's request ends with the agent's process.
   */
  ask(needed: ApprovalNeeded): Promise<Verdict | undefined>;
}

export type GateResult =
  | { outcome: "allowed" }
  // `words` is the message for the agent. `note` is the reason that the person gave.
  | { outcome: "denied"; words: string; note?: string }
  // The caller dropped the call before anyone answered.
  | { outcome: "abandoned" };

/** Checks the deny rules, then the mode, then the allow rules, and last asks the person. */
export async function passGate(call: JudgedCall, context: PermissionContext, caller: GateCaller): Promise<GateResult> {
  const decision = await decidePermission(call, context);
  if (decision.verdict === "allow") return { outcome: "allowed" };
  if (decision.verdict === "refuse") return { outcome: "denied", words: decision.words };

  const answer = await caller.ask(decision);
  if (answer === undefined) return { outcome: "abandoned" };
  if (answer.decision !== "approved") return { outcome: "denied", words: denial(answer.note), note: answer.note };

  // If the mode changed while the person was deciding, check again. An approval does not override a stricter mode.
  const mode = caller.mode();
  const latest = mode === context.mode ? decision : await decidePermission(call, { ...context, mode });
  return latest.verdict === "refuse" ? { outcome: "denied", words: latest.words } : { outcome: "allowed" };
}

/** Returns what the agent is told about a call that the person denied. */
export function denial(note: string | undefined): string {
  return `This call was denied, and did not run. ${note ? `The reason given: ${note}` : "Do not try it another way."}`;
}
