import type { Target, ThreadEvent } from "../events.ts";
import type { Worktree } from "../folder-events.ts";
import type { ThreadState } from "../state.ts";
import type { Draft } from "./draft.ts";
import { narrowest } from "./target.ts";
import { configure, endSession } from "./turns.ts";

interface ForkOrigin {
  from: ThreadState;
  number: number;
  cwd: string;
  worktree?: Worktree;
  target: Target;
}

/** These fields hold an id that begins with the thread's id. */
const ID_FIELDS = ["turn", "operation", "request", "session"];

/** Returns the fork's copy of an event of its source. It keeps its `seq`, since later events refer to that. */
export function forkedEvent(event: ThreadEvent, fork: string, { from, cwd, worktree }: ForkOrigin): ThreadEvent {
  const ids = Object.entries(event).flatMap(([field, value]) =>
    ID_FIELDS.includes(field) && typeof value === "string" ? [[field, value.replace(from.id, fork)]] : [],
  );
  const copy: ThreadEvent = { ...event, ...Object.fromEntries(ids) };
  switch (copy.type) {
    case "thread.created":
      return { ...copy, thread: fork, cwd, worktree, parent: undefined };
    case "thread.relocated":
      return { ...copy, cwd, origin: worktree?.origin };
    // Two threads must never write to one conversation.
    case "session.started":
      return { ...copy, conversation: undefined };
    // Daily usage is summed from `byAgent`, and the source thread already counts these turns.
    case "turn.ended":
      return { ...copy, byAgent: undefined };
    default:
      return copy;
  }
}

/** Ends a copied log, which must stop between turns, and makes it a fork. */
export function finishFork(draft: Draft, { from, number, target }: ForkOrigin, isWriting: boolean): void {
  if (isWriting) draft.emit({ type: "files.written", untouched: [] });
  endSession(draft);
  for (const { id: message } of draft.state.inbox) draft.emit({ type: "message.dropped", message });
  draft.emit({ type: "thread.forked", from: from.id, number });
  // Unless the person names a mode, the fork's mode is no wider than the one that its source has now.
  const mode = target.mode ?? narrowest(draft.state.target.mode, from.target.mode);
  configure(draft, { ...target, mode });
}

/** Folds whether a log has recorded a rewind, an undo or an apply, but not yet that its files were written. */
export function isWritingAfter(wasWriting: boolean, event: ThreadEvent): boolean {
  return event.type !== "files.written" && (wasWriting || ("writing" in event && Boolean(event.writing)));
}
