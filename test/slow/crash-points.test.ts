// Real SIGKILL of the real host, at every point of a turn.

import { describe, expect, test } from "vitest";
import { crashAt } from "../support/crashes.ts";
import { call, eventually, gate, ofType, shell, steps, world } from "../support/world.ts";

// Each effect would show if it happened twice.
const TOOLS = {
  replay: { reply: call("read", { path: "../outside" }), after: "x" },
  reconcile: { reply: call("edit", { path: "effects", oldText: "x", newText: "x+" }), after: "x+" },
  never: { reply: shell("printf + >> effects"), after: "x+" },
};

const BOUNDARIES = {
  "message not yet accepted": "before message.accepted",
  "message accepted": "after message.accepted",
  "mid-stream": undefined,
  requested: "after tool.requested",
  "waiting for approval": "after request.opened",
  approved: "after request.closed",
  prepared: "after tool.prepared",
  "effect done": "before tool.settled",
  settled: "after tool.settled",
  "turn ending": "before turn.ended",
  "turn ended": "after turn.ended",
};

describe.each(Object.keys(TOOLS))("a tool that recovers by %s", (recovery) => {
  test.each(Object.keys(BOUNDARIES))("survives kill -9 at: %s", async (boundary) => {
    const reply = gate();
    const script = steps(reply.hold({ text: "Working on it.", ...TOOLS[recovery].reply }), { text: "the answer" });
    const w = await world(script, { files: { effects: "x", "../outside": "far" } });
    const hasCrashed = BOUNDARIES[boundary] ? crashAt(w, BOUNDARIES[boundary]) : () => true;
    const run = w.start(["run", "--on-request", "wait", "go"]);
    await reply.reached;
    const id = await w.onlyThread();
    await w.json("send", id, "--queue", "queued");
    if (boundary === "mid-stream") await w.killHost();
    reply.open();
    await eventually(() => w.json("approve", id));

    expect(await run.done).toMatchObject({ code: 0, stdout: "the answer\n" });
    expect(await w.tiller("wait", id)).toMatchObject({ code: 0 });
    expect(hasCrashed()).toBe(true);

    // Recorded as started, and then killed: it must not be started again, so here it never runs at all.
    const neverRan = recovery === "never" && boundary === "prepared";
    const isUnknown = neverRan || (recovery === "never" && boundary === "effect done");
    expect(w.text("effects")).toBe(neverRan ? "x" : TOOLS[recovery].after);
    const events = await w.events(id);
    expect(events.filter(({ type }) => type.startsWith("tool."))).toMatchObject([
      { type: "tool.requested" },
      { type: "tool.prepared", recovery },
      { type: "tool.settled", status: isUnknown ? "unknown" : "ok" },
    ]);
    expect(ofType(events, "request.opened")).toHaveLength(1);
    expect(ofType(events, "turn.ended").map(({ outcome }) => outcome)).toEqual(["completed", "completed"]);
    expect(w.refusals).toEqual([]);
    const said = w.requests.at(-1).messages.filter(({ text }) => !text.startsWith("[Tiller] Before the crash"));
    expect(said.map(({ role, text }) => (role === "tool" ? role : text))).toEqual([
      "go",
      "Working on it.",
      "tool",
      "the answer",
      "queued",
    ]);
    // A step that was committed is never asked for again.
    expect(
      w.requests.filter(({ messages }) => messages.filter(({ role }) => role === "assistant").length === 1),
    ).toHaveLength(1);
  });
});
