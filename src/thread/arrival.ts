// The rules for a log that comes from another home.
import type { Draft } from "./draft.ts";
import type { EventOf, ThreadEvent } from "./events.ts";
import { MAX_QUEUED_MESSAGES } from "./limits.ts";
import type { ThreadState } from "./state.ts";
import { endSession, endTurn } from "./turns.ts";

/** Well over the queue's limit, which a message that starts a turn does not count against. */
const MAX_UNREAD_MESSAGES = 10 * MAX_QUEUED_MESSAGES;

/** Why a well-formed event cannot come next, if there is a reason. */
export function objectionTo(event: ThreadEvent, { seq, turn, last, inbox }: ThreadState): string | undefined {
  if (event.seq !== seq + 1) return `event ${event.seq} stands where event ${seq + 1} should`;
  if ((event.type === "thread.created") !== (seq === 0)) return "a thread begins with thread.created, and has only one";
  switch (event.type) {
    case "turn.started":
      if (turn) return `a turn begins before turn ${turn.number} has ended`;
      return event.number === (last?.number ?? 0) + 1 ? undefined : `turn ${event.number} is out of order`;
    case "turn.ended":
      return event.turn === turn?.id ? undefined : "a turn ends that has not begun";
    case "message.accepted":
      return inbox.length < MAX_UNREAD_MESSAGES ? undefined : `over ${MAX_UNREAD_MESSAGES} messages are unread`;
    case "thread.rewound":
      return (event.hides ?? 0) <= event.seq ? undefined : "a rewind takes back events that come after it";
    case "context.compacted": {
      const through = Math.max(event.summary?.through ?? 0, event.clearedThrough ?? 0);
      return through <= event.seq ? undefined : "a compaction covers events that come after it";
    }
    default:
      return undefined;
  }
}

/** Where a thread is to work, and under which other. */
export type Berth = Pick<EventOf<"thread.created">, "cwd" | "parent">;

/** Copies the log without its claims on anything outside the home, and leaves nothing in it that would go on. */
export function writeArrival(draft: Draft, log: ThreadEvent[], berth: Berth): void {
  for (const event of log) {
    // Deleting a thread deletes its worktree, so a file must never be able to name one.
    if (event.type === "thread.created") draft.emit({ ...event, ...berth, worktree: undefined });
    // The conversation is on another machine, or belongs to the thread that was exported.
    else if (event.type === "session.started") draft.emit({ ...event, conversation: undefined });
    else draft.emit(event);
  }
  const { writing, snapshots, inbox } = draft.state;
  if (writing) draft.emit({ type: "files.written", untouched: [], error: "The thread was exported meanwhile." });
  if (snapshots?.open !== undefined)
    draft.emit({ type: "snapshot.missed", number: snapshots.number, why: "It was exported before it ended." });
  if (inbox.some(({ place }) => place !== "held")) draft.emit({ type: "queue.held" });
  const message = "The thread was exported during this turn.";
  endTurn(draft, { outcome: "interrupted", reason: { code: "host_stopped", message } });
  endSession(draft);
}
