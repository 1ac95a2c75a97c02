// A destructive command can name the last event that the person saw, and is refused if the thread has moved on.

import { Failure } from "../../base/failure.ts";
import type { ThreadEvent } from "../events.ts";

/**
 * These events change what a rewind, an apply or a deletion would affect. The others, such as a new title, the steps of
 * a turn that was seen running, or the end of an idle session, would only cause needless refusals.
 */
const PROGRESS = new Map<ThreadEvent["type"], string>([
  ["message.accepted", "it has a new message"],
  ["message.edited", "it has a new message"],
  ["turn.started", "a turn has begun"],
  ["turn.ended", "a turn has ended"],
  ["thread.rewound", "it has been rewound"],
  ["rewind.undone", "a rewind has been undone"],
  ["worktree.applied", "its changes have been applied"],
  ["thread.relocated", "it has another folder"],
]);
export const PROGRESS_EVENTS = [...PROGRESS.keys()];

/** Throws if `latest`, the last of the `PROGRESS_EVENTS`, came after `expectedSeq`. `seq` is the log's end. */
export function requireNoProgress(expectedSeq: number, seq: number, latest: ThreadEvent | undefined): void {
  if (expectedSeq > seq)
    throw new Failure("conflict", `Nothing was changed: the thread ends at event ${seq}, not at ${expectedSeq}.`);
  if (latest === undefined || latest.seq <= expectedSeq) return;
  const problem = `Nothing was changed, since the thread has moved on: ${PROGRESS.get(latest.type)}.`;
  throw new Failure("conflict", `${problem} Look at it again, then repeat this.`);
}
