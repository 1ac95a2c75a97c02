// A projection that follows one message from its sending to the end of the turn that reads it.

import type { Ending, ThreadEvent } from "../events.ts";

export type MessageStatus =
  // The log does not have the message yet.
  | { kind: "unsent" }
  // `turn` is the turn that is expected to read the message. If that turn ends first, a later turn reads it.
  | { kind: "unread"; turn: string; isQueued: boolean }
  // The message waits for `resume`. `ending` says how the previous turn ended, and is set one event after the hold.
  | { kind: "held"; turn: string; ending?: Ending }
  | { kind: "read"; turn: string }
  | { kind: "ended"; turn: string; ending: Ending }
  | { kind: "dropped" };

export const UNSENT: MessageStatus = { kind: "unsent" };

/** Returns the message's status after one more event. It returns `status` itself if the event changes nothing. */
export function foldMessageStatus(message: string, status: MessageStatus, event: ThreadEvent): MessageStatus {
  switch (event.type) {
    case "message.accepted":
      if (event.message !== message) return status;
      return { kind: "unread", turn: event.turn, isQueued: event.status === "queued" };
    case "message.dropped":
      return event.message === message ? { kind: "dropped" } : status;
    case "message.delivered":
      return event.message === message ? { kind: "read", turn: event.turn } : status;
    case "turn.started":
      return event.messages.includes(message) ? { kind: "read", turn: event.turn } : status;
    case "queue.held":
      return status.kind === "unread" ? { kind: "held", turn: status.turn } : status;
    case "queue.released":
      return status.kind === "held" ? { kind: "unread", turn: status.turn, isQueued: true } : status;
    case "turn.ended": {
      const ending = { outcome: event.outcome, reason: event.reason };
      if (status.kind === "read") return { kind: "ended", turn: status.turn, ending };
      return status.kind === "held" && status.ending === undefined ? { ...status, ending } : status;
    }
    default:
      return status;
  }
}
