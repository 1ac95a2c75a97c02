// A command that destroys can name the last event that the person saw, and is refused if the thread has moved on.

import { Failure } from "../../base/failure.ts";
import type { ThreadEvent } from "../events.ts";

/**
 * These events change what a rewind, an apply or a deletion would affect. The others, such as a new title, the steps of
 * a turn that was seen running, or the end of an idle session, would only cause needless refusals.
 */
export const PROGRESS_EVENTS: ThreadEvent["type"][] = [
  ...(["message.accepted", "message.edited", "turn.started", "turn.ended"] as const),
  ...(["thread.rewound", "rewind.undone", "worktree.applied", "thread.relocated"] as const),
];

/** `latest` is the thread's last event of those types, and `seq` that of its last event of any type. */
export function requireNoProgress(expectedSeq: number, seq: number, latest: ThreadEvent | undefined): void {
  if (expectedSeq > seq)
    throw new Failure("conflict", `Nothing was changed: the thread ends at event ${seq}, not at ${expectedSeq}.`);
  if (latest === undefined || latest.seq <= expectedSeq) return;
  throw new Failure(
    "conflict",
    `Nothing was changed, since the thread has moved on: ${describe(latest)}. Look at it again, then repeat this.`,
  );
}

function describe({ type }: ThreadEvent): string {
  if (type === "turn.started") return "a turn has begun";
  if (type === "turn.ended") return "a turn has ended";
  if (type === "thread.rewound") return "it has been rewound";
  if (type === "thread.relocated") return "it has another folder";
  if (type === "rewind.undone") return "a rewind has been undone";
  return type === "worktree.applied" ? "its changes have been applied" : "it has a new message";
}
