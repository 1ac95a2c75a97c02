import { expect, test } from "vitest";
import { foldMessageStatus, UNSENT } from "./message-status.ts";

const accepted = (status, turn, message = "m") => ({ type: "message.accepted", message, status, turn });
const started = (turn, ...messages) => ({ type: "turn.started", turn, messages });
const ended = (outcome) => ({ type: "turn.ended", outcome });
const [held, released] = [{ type: "queue.held" }, { type: "queue.released" }];
const [joined, queued] = [accepted("joined", "t1"), accepted("queued", "t2")];
const failure = { outcome: "failed" };

test.each([
  ["is unsent while only others arrive", [accepted("started", "t1", "x"), started("t1", "x"), held], UNSENT],
  [
    "waits in the queue through another turn's end",
    [queued, ended("completed")],
    { kind: "unread", turn: "t2", isQueued: true },
  ],
  ["is unread when it has only joined a turn", [joined], { kind: "unread", turn: "t1", isQueued: false }],
  ["is read when it starts a turn", [accepted("started", "t1"), started("t1", "m")], { kind: "read", turn: "t1" }],
  [
    "is read when it is delivered",
    [joined, { type: "message.delivered", message: "m", turn: "t1" }],
    { kind: "read", turn: "t1" },
  ],
  [
    "is read by the next turn if its own ends first",
    [joined, ended("completed"), started("t2", "m")],
    { kind: "read", turn: "t2" },
  ],
  [
    "ends with its turn, and with no later one",
    [queued, started("t2", "m"), held, ended("failed"), ended("completed")],
    { kind: "ended", turn: "t2", ending: failure },
  ],
  [
    "is held by the turn that failed before it",
    [queued, held, ended("failed"), ended("completed")],
    { kind: "held", turn: "t2", ending: failure },
  ],
  [
    "is queued again when it is released",
    [joined, held, ended("failed"), released, ended("completed")],
    { kind: "unread", turn: "t1", isQueued: true },
  ],
  ["stays dropped", [queued, { type: "message.dropped", message: "m" }, held, ended("failed")], { kind: "dropped" }],
  [
    "is not dropped with another",
    [queued, { type: "message.dropped", message: "x" }],
    { kind: "unread", turn: "t2", isQueued: true },
  ],
])("a message %s", (_, events, expected) => {
  expect(events.reduce((status, event) => foldMessageStatus("m", status, event), UNSENT)).toEqual(expected);
});
