// The rules for a log that comes from another home.

import { type EventOf, MODES, type Mode, type Target, type ThreadEvent, type TurnOptions } from "../events.ts";
import { MAX_QUEUED_MESSAGES } from "../limits.ts";
import type { ThreadState } from "../state.ts";
import type { Draft } from "./draft.ts";
import { endsWhileWriting } from "./fork.ts";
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

/**
 * Copies the log without its references to anything outside the home, and ends all work that it left open. The
 * thread's mode is capped at `widest`, and the returned sentences tell the person what that took away. `exported` is
 * the state that `log` folds to.
 */
export function writeImport(
  draft: Draft,
  log: ThreadEvent[],
  exported: ThreadState,
  destination: ImportDestination,
  widest: Mode,
): string[] {
  draft.isCopy = true;
  for (const event of log.map((given) => restricted(given, exported, widest))) {
    // Deleting a thread deletes its worktree, so an imported file must never be able to name a worktree.
    if (event.type === "thread.created") draft.emit({ ...event, ...destination, worktree: undefined });
    else if (event.type === "thread.relocated") draft.emit({ ...event, cwd: destination.cwd, origin: undefined });
    // The conversation is on another machine, or belongs to the thread that was exported.
    else if (event.type === "session.started") draft.emit({ ...event, conversation: undefined });
    else draft.emit(event);
  }
  const { snapshots, inbox } = draft.state;
  if (endsWhileWriting(log))
    draft.emit({ type: "files.written", untouched: [], error: "The thread was exported meanwhile." });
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

/**
 * Removes what could widen the thread's permissions later: a held message's mode, the mode after a fallback, and a
 * `--verify` command that would run again.
 */
function restricted(event: ThreadEvent, exported: ThreadState, widest: Mode): ThreadEvent {
  const capped = (target?: Target) => (isWider(target?.mode, widest) ? { ...target, mode: widest } : target);
  const unchecked = (options?: TurnOptions) =>
    options?.verify === undefined || widest === "full" ? options : { ...options, verify: undefined };
  switch (event.type) {
    case "thread.switched":
      return { ...event, firstChoice: capped(event.firstChoice) };
    case "message.accepted": {
      const isUnread = exported.inbox.some(({ id }) => id === event.message);
      return isUnread ? { ...event, target: capped(event.target), options: unchecked(event.options) } : event;
    }
    case "turn.started":
      return event.seq === resumableTurn(exported)?.seq ? { ...event, options: unchecked(event.options) } : event;
    default:
      return event;
  }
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
