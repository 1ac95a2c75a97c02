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

/** Copies a log that ends between turns into a fork. Each event keeps its `seq`, since later events refer to it. */
export function writeFork(draft: Draft, log: ThreadEvent[], { from, number, cwd, worktree, target }: ForkOrigin): void {
  const { id } = draft.state;
  draft.isCopy = true;
  for (const event of log) {
    const ids = Object.entries(event).flatMap(([field, value]) =>
      ID_FIELDS.includes(field) && typeof value === "string" ? [[field, value.replace(from.id, id)]] : [],
    );
    const copy: ThreadEvent = { ...event, ...Object.fromEntries(ids) };
    if (copy.type === "thread.created") draft.emit({ ...copy, thread: id, cwd, worktree, parent: undefined });
    else if (copy.type === "thread.relocated") draft.emit({ ...copy, cwd, origin: worktree?.origin });
    // Two threads must never write to one conversation.
    else if (copy.type === "session.started") draft.emit({ ...copy, conversation: undefined });
    // Daily usage is summed from `byAgent`, and the source thread already counts these turns.
    else if (copy.type === "turn.ended") draft.emit({ ...copy, byAgent: undefined });
    else draft.emit(copy);
  }
  if (endsWhileWriting(log)) draft.emit({ type: "files.written", untouched: [] });
  endSession(draft);
  for (const { id: message } of draft.state.inbox) draft.emit({ type: "message.dropped", message });
  draft.emit({ type: "thread.forked", from: from.id, number });
  // Unless the person names a mode, the fork's mode is no wider than the one that its source has now.
  const mode = target.mode ?? narrowest(draft.state.target.mode, from.target.mode);
  configure(draft, { ...target, mode });
}

/** Whether a log has recorded a rewind, an undo or an apply, but not yet that its files were written. */
export function endsWhileWriting(log: ThreadEvent[]): boolean {
  const last = log.findLast((event) => event.type === "files.written" || ("writing" in event && event.writing));
  return last !== undefined && last.type !== "files.written";
}
