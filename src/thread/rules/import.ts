// The rules for a log that comes from another home.

import { type EventOf, MODES, type Mode, type Target, type ThreadEvent } from "../events.ts";
import { MAX_QUEUED_MESSAGES } from "../limits.ts";
import type { ThreadState } from "../state.ts";
import type { Draft } from "./draft.ts";
import { isWider } from "./switching.ts";
import { endSession, endTurn } from "./turns.ts";

/** The limit is well over the queue's own, since a message that starts a turn may exceed the queue's limit. */
const MAX_UNREAD_MESSAGES = 10 * MAX_QUEUED_MESSAGES;

/** Returns the reason why a well-formed event cannot come next, or undefined if it can. */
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

/** The folder in which an imported thread will work, and its parent if it is a subagent. */
export type ImportDestination = Pick<EventOf<"thread.created">, "cwd" | "parent">;

/** Returns an event without its references to anything outside the home. A mode to return to is capped at `widest`. */
export function importedEvent(event: ThreadEvent, destination: ImportDestination, widest: Mode): ThreadEvent {
  switch (event.type) {
    // Deleting a thread deletes its worktree, so an imported file must never be able to name a worktree.
    case "thread.created":
      return { ...event, ...destination, worktree: undefined };
    case "thread.relocated":
      return { ...event, cwd: destination.cwd, origin: undefined };
    // The conversation is on another machine, or belongs to the thread that was exported.
    case "session.started":
      return { ...event, conversation: undefined };
    case "thread.switched":
      return { ...event, firstChoice: capped(event.firstChoice, widest) };
    default:
      return event;
  }
}

/**
 * Removes from an event what could widen the thread's permissions later: a held message's mode, and a `--verify`
 * command that would run again. Returns undefined if it has neither. Only the end of the log shows which events those
 * are, so `exported` is the state at the end. Without it, every event that could be one is restricted.
 */
export function restricted(event: ThreadEvent, widest: Mode, exported?: ThreadState): ThreadEvent | undefined {
  if (event.type !== "message.accepted" && event.type !== "turn.started") return undefined;
  const hasCheck = event.options?.verify !== undefined && widest !== "full";
  const options = hasCheck ? { ...event.options, verify: undefined } : event.options;
  if (event.type === "turn.started")
    return hasCheck && (!exported || event.seq === resumableTurn(exported)?.seq) ? { ...event, options } : undefined;
  const isUnread = exported?.inbox.some(({ id }) => id === event.message) ?? true;
  const target = capped(event.target, widest);
  return isUnread && (hasCheck || target !== event.target) ? { ...event, target, options } : undefined;
}

function capped(target: Target | undefined, widest: Mode): Target | undefined {
  return isWider(target?.mode, widest) ? { ...target, mode: widest } : target;
}

/**
 * Ends all work that a copied log left open, and caps the thread's mode at `widest`. The returned sentences tell the
 * person what that took away. `exported` is the state that the file's own events fold to.
 */
export function finishImport(draft: Draft, exported: ThreadState, widest: Mode, isWriting: boolean): string[] {
  const { snapshots, inbox } = draft.state;
  if (isWriting) draft.emit({ type: "files.written", untouched: [], error: "The thread was exported meanwhile." });
  if (snapshots?.open !== undefined)
    draft.emit({ type: "snapshot.missed", number: snapshots.number, why: "It was exported before it ended." });
  if (inbox.some(({ place }) => place !== "held")) draft.emit({ type: "queue.held" });
  const message = "The thread was exported during this turn.";
  endTurn(draft, { outcome: "interrupted", reason: { code: "host_stopped", message } });
  endSession(draft);

  const restrictions = restrictionsOn(exported, widest);
  if (isWider(draft.state.target.mode, widest)) draft.emit({ type: "thread.configured", mode: widest });
  for (const text of restrictions) draft.emit({ type: "notice", text });
  return restrictions;
}

function restrictionsOn(exported: ThreadState, widest: Mode): string[] {
  const { target, firstChoice, inbox } = exported;
  const modes = [target, firstChoice, ...inbox.map((message) => message.target)].map((each) => each?.mode);
  const had = MODES.findLast((mode) => modes.includes(mode));
  const hasCheck = [resumableTurn(exported), ...inbox].some((each) => each?.options?.verify !== undefined);
  return [
    isWider(had, widest) && `The export had ${had} mode. Here the thread gets at most the default, ${widest} mode.`,
    hasCheck && widest !== "full" && "The export's --verify command is left out, since it would run without asking.",
  ].filter((sentence) => sentence !== false);
}

/** Returns the turn whose options a later turn would inherit, through `resume` or through unread steering. */
function resumableTurn({ turn, last, inbox }: ThreadState) {
  return turn ?? (last?.outcome !== "completed" || inbox.length > 0 ? last : undefined);
}
