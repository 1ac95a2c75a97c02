// How turns begin and end, by command or by crash.

import { Failure, type Reason } from "../../base/failure.ts";
import type { Ending, Target, ToolResult, TurnOptions } from "../events.ts";
import { MAX_RECOVERIES } from "../limits.ts";
import { activityOf, type Operation, shortId, type ThreadState, type Turn } from "../state.ts";
import { isSpeech } from "../view/previews.ts";
import type { Draft } from "./draft.ts";
import { changeOf, resolveTarget } from "./target.ts";

export const HOST_DIED = "The host died";
const SESSION_LOST: Reason = { code: "host_crashed", message: "It ended with the last host." };

export function configure(draft: Draft, wanted?: Target): void {
  const change = changeOf(draft.state.target, resolveTarget(draft.state, wanted));
  if (change) draft.emit({ type: "thread.configured", ...change });
}

/** Throws if the thread has a turn. `what` completes the sentence "A busy thread cannot be …". */
export function requireIdle({ id, turn }: ThreadState, what: string): void {
  if (turn === undefined) return;
  throw new Failure("conflict", `A busy thread cannot be ${what}. Wait for it, or run: tiller stop ${shortId(id)}`);
}

export function startTurn(draft: Draft, turn: string, messages: string[], options: TurnOptions = {}): void {
  const number = (draft.state.last?.number ?? 0) + 1;
  const hasOptions = Object.values(options).some((value) => value !== undefined);
  draft.emit({ type: "turn.started", turn, number, messages, options: hasOptions ? options : undefined });
}

/** Starts a turn with the unread steering and any message that interrupted, or else with the first queued message. */
export function startNextTurn(draft: Draft): void {
  const { inbox, last } = draft.state;
  const urgent = inbox.filter(({ place }) => place === "steering" || place === "starting");
  const messages = urgent.length > 0 ? urgent : inbox.filter(({ place }) => place === "queued").slice(0, 1);
  const lead = messages.find(({ place }) => place === "starting") ?? messages[0];
  if (lead === undefined) return;
  configure(draft, lead.target);
  // Steering was meant for the last turn, so it keeps that turn's options.
  const options = lead.place === "steering" ? last?.options : lead.options;
  const ids = messages.map(({ id }) => id);
  startTurn(draft, lead.turn, ids, options);
}

/** Closes whatever the turn left open, then holds the queue or starts its next turn. */
export function endTurn(draft: Draft, ending: Ending): void {
  const { turn, inbox } = draft.state;
  if (turn === undefined) return;
  const crashed = ending.reason?.code === "host_crashed" || ending.reason?.code === "environment_lost";
  closeOpenWork(draft, crashed ? HOST_DIED : "The turn ended");
  // Stopping an outside agent's turn ends its process, since nothing else is sure to end its commands.
  if (ending.outcome === "interrupted") endSession(draft, crashed ? ending.reason : undefined);
  const holds = ending.outcome !== "completed" && ending.reason?.code !== "superseded";
  if (holds && inbox.some(({ place }) => place !== "held")) draft.emit({ type: "queue.held" });
  const { id, usage, byAgent } = turn;
  const steps = draft.state.parent && turn.steps;
  draft.emit({ type: "turn.ended", turn: id, outcome: ending.outcome, reason: ending.reason, usage, byAgent, steps });
  startNextTurn(draft);
}

export type Spending = Pick<Turn, "usage" | "steps">;

/** Returns the reason why a turn may not begin another step, or undefined if it may. */
export function limitReached({ maxSteps, maxCost }: TurnOptions, { steps, usage }: Spending): Reason | undefined {
  const { cost = 0 } = usage;
  if (maxSteps !== undefined && steps >= maxSteps) {
    const message = `The turn reached its limit of ${maxSteps} step${maxSteps === 1 ? "" : "s"}.`;
    return { code: "step_limit", message };
  }
  if (maxCost === undefined || cost < maxCost) return undefined;
  const [spent, limit] = [cost, maxCost].map((dollars) => Number(dollars.toPrecision(3)));
  return { code: "cost_limit", message: `The turn has cost $${spent}, and its limit is $${limit}.` };
}

/** Says whether a paused or waiting turn still waits after a crash. An outside agent's request does not survive. */
export function waitsThroughOutage(thread: ThreadState): boolean {
  return (activityOf(thread) === "waiting" && thread.session === undefined) || thread.turn?.pausedUntil !== undefined;
}

/** Returns the reason why a turn that a crash cut off must not go on by itself, or undefined if it may. */
export function reasonToStayDown(
  thread: ThreadState,
  downMs: number,
  maxDownMs: number,
  maxRecoveries = MAX_RECOVERIES,
): Reason | undefined {
  if (waitsThroughOutage(thread)) return undefined;
  if ((thread.turn?.recoveries ?? 0) >= maxRecoveries) {
    return {
      code: "host_crashed",
      message: `The host died again after ${thread.turn?.recoveries} recoveries of this turn.`,
    };
  }
  if (downMs <= maxDownMs) return undefined;
  const time = downMs < 120_000 ? `${Math.ceil(downMs / 1000)} s` : `${Math.round(downMs / 60_000)} minutes`;
  return { code: "host_crashed", message: `The host was down for ${time}, so the turn did not go on by itself.` };
}

/** Records a crash, and settles the calls that cannot be repeated or checked. The native agent resolves the rest. */
export function recoverTurn(draft: Draft, isBlameless = false): void {
  const { turn, session } = draft.state;
  if (turn === undefined) return;
  keepCutSpeech(draft);
  draft.emit({ type: "turn.recovered", turn: turn.id, died: "host", blameless: isBlameless || undefined });
  if (session === undefined) {
    for (const operation of turn.operations) {
      if (operation.prepared?.recovery === "never") abandon(draft, operation, HOST_DIED);
    }
  } else {
    abandonAll(draft, HOST_DIED);
    endSession(draft, SESSION_LOST);
  }
}

export function endSession(draft: Draft, reason?: Reason): void {
  const { session } = draft.state;
  if (session !== undefined) draft.emit({ type: "session.ended", session, reason });
}

/** Saves cut-off text, expires requests, and settles each open call with a sentence that begins with `cause`. */
export function closeOpenWork(draft: Draft, cause: string): void {
  keepCutSpeech(draft);
  abandonAll(draft, cause);
}

function abandonAll(draft: Draft, cause: string): void {
  const { requests = [], operations = [] } = draft.state.turn ?? {};
  for (const { id } of requests) draft.emit({ type: "request.closed", request: id, decision: "expired" });
  for (const operation of operations) {
    const wasHeldUp = requests.some((request) => request.operation === operation.id && operation.unguarded);
    const neverRan = wasHeldUp && !operation.answer;
    abandon(draft, neverRan ? { ...operation, prepared: undefined, unguarded: undefined } : operation, cause);
  }
}

function keepCutSpeech(draft: Draft): void {
  for (const { item, text } of draft.facts.previews) {
    if (isSpeech(item) && text !== "") draft.emit({ type: `agent.${item}`, text, cut: true });
  }
}

function abandon(draft: Draft, { id, prepared, unguarded }: Operation, cause: string): void {
  const output = draft.facts.previews.find(({ item }) => item === id)?.text;
  const result: ToolResult =
    (prepared === undefined && !unguarded) || prepared?.recovery === "replay"
      ? { status: "cancelled", output: `${cause} before this call could run. It had no effect.` }
      : unknownOutcome(`${cause} while this call was running`, output);
  draft.emit({ type: "tool.settled", operation: id, ...result });
}

export function unknownOutcome(cause: string, outputSoFar?: string): ToolResult {
  const warning = `${cause}, so its outcome is unknown. Check whether it took effect before you repeat it.`;
  return { status: "unknown", output: outputSoFar ? `${warning}\nOutput so far:\n${outputSoFar}` : warning };
}
