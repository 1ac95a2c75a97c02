// The one rule for when a person is notified, by the `notify` command and by the web app.

import type { Reason } from "../../base/failure.ts";
import type { Outcome, ThreadEvent } from "../events.ts";
import { type Activity, activityOf, type ThreadState } from "../state.ts";

/** The part of a thread's summary that the rule reads. */
export interface ThreadStatus {
  state: Activity;
  /** The id of the thread that started this one as a subagent. */
  parent?: string;
  /** `outcome` and `reasonCode` say how the last turn ended. They are absent while a turn runs. */
  outcome?: Outcome;
  reasonCode?: Reason["code"];
}

export function statusOf(thread: ThreadState): ThreadStatus {
  const ending = thread.turn ? undefined : thread.last;
  return {
    state: activityOf(thread),
    parent: thread.parent?.thread,
    outcome: ending?.outcome,
    reasonCode: ending?.reason?.code,
  };
}

/** Says whether to notify the person: the thread has just begun to wait for them, or has just ended its work. */
export function isNews(before: Activity, { state, parent, reasonCode }: ThreadStatus): boolean {
  // A subagent's requests show in its parent.
  if (parent !== undefined || state === before) return false;
  // A stop is not news, since the person who stopped the turn already knows.
  return state === "waiting" || (state === "idle" && reasonCode !== "stopped");
}

/**
 * Applies `isNews` to an event of the log. `thread` is the state after the event's whole commit, or any later state.
 * An event that is out of date by then is no news: the request has been answered, or another turn has begun.
 */
export function isNewsEvent(event: ThreadEvent, thread: ThreadState): boolean {
  const isCurrent =
    (event.type === "request.opened" && thread.turn?.requests[0]?.id === event.request) ||
    (event.type === "turn.ended" && thread.turn === undefined && thread.last?.id === event.turn);
  return isCurrent && isNews("running", statusOf(thread));
}
