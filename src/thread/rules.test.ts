import { describe, expect, test } from "vitest";
import { decide } from "./rules/decide.ts";
import { Draft } from "./rules/draft.ts";
import { record } from "./rules/reports.ts";
import { reasonToStayDown } from "./rules/turns.ts";
import { EMPTY_THREAD } from "./state.ts";

function thread({ busy = true, canSteer = true } = {}) {
  const settlementOf = (id) => draft.events.find(({ type, operation }) => type === "tool.settled" && operation === id);
  const draft = new Draft(EMPTY_THREAD, { now: 0, previews: [], settlementOf });
  draft.emit({ type: "thread.created", thread: "t", cwd: "/" });
  const roster = { factsOf: () => ({ capabilities: { steer: canSteer } }) };
  const send = (delivery = "steer", more = {}) =>
    decide(draft, { type: "send", key: `m${draft.state.seq}`, text: "x", delivery, ...more }, roster);
  const report = (item) => record(draft, draft.state.turn.id, item);
  if (busy) send();
  return { draft, send, report };
}

test.each([
  ["idle", { busy: false }, ["started", "started", "started"]],
  ["busy, and its agent can steer", {}, ["joined", "queued", "started"]],
  ["busy, and its agent cannot", { canSteer: false }, ["queued", "queued", "started"]],
])("receipts for steer, queue and interrupt when the thread is %s", (_, setting, receipts) => {
  expect(["steer", "queue", "interrupt"].map((delivery) => thread(setting).send(delivery).status)).toEqual(receipts);
});

test("the queue takes 100 messages, and an interrupt still gets through", () => {
  const { send } = thread();
  for (let count = 0; count < 100; count++) send("queue");
  expect(() => send("steer")).toThrow("limit of 100 messages");
  expect(send("interrupt").status).toBe("started");
});

test("a failed turn holds the queue, unread steering first", () => {
  const { draft, send, report } = thread();
  const [queued, steer] = [send("queue"), send("steer")];
  report({ type: "turn.ended", outcome: "failed" });
  expect(draft.state.turn).toBeUndefined();
  expect(draft.state.inbox).toMatchObject([steer, queued].map(({ message }) => ({ id: message, place: "held" })));
});

test("a turn that has ended can report nothing more", () => {
  const { draft, send } = thread();
  const { id } = draft.state.turn;
  send("interrupt");
  expect(() => record(draft, id, { type: "turn.ended", outcome: "completed" })).toThrow("has ended");
});

describe("the tool journal", () => {
  function prepared() {
    const made = thread();
    made.report({ type: "tool.requested", call: "c", tool: "shell", kind: "execute", title: "", input: {} });
    const operation = made.draft.state.turn.operations[0].id;
    made.report({ type: "tool.prepared", operation, recovery: "never" });
    return { ...made, operation };
  }

  test("never prepares an operation twice", () => {
    const { report, operation } = prepared();
    expect(() => report({ type: "tool.prepared", operation, recovery: "never" })).toThrow("started before");
  });

  test("takes the same result twice with no change, and refuses another", () => {
    const { draft, report, operation } = prepared();
    const settle = (output) => report({ type: "tool.settled", operation, status: "ok", output });
    settle("one");
    const { seq } = draft.state;
    settle("one");
    expect(() => settle("two")).toThrow("not settled with this result");
    expect(draft.state.seq).toBe(seq);
  });

  test("keeps a turn that waits for a person through any outage", () => {
    const { draft, report, operation } = prepared();
    expect(reasonToStayDown(draft.state, 600_000, 600_000)).toBeUndefined();
    expect(reasonToStayDown(draft.state, 600_001, 600_000)).toMatchObject({ code: "host_crashed" });
    report({ type: "request.opened", operation, title: "", why: "", fingerprint: "f" });
    expect(reasonToStayDown(draft.state, 1e9, 600_000)).toBeUndefined();
  });
});
