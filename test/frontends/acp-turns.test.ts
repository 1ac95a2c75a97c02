// What an editor sees of turns: the queue, cancelling, failures, steering, other clients and crashes.
import { expect, test } from "vitest";
import { editor, NOTICES, session } from "../support/editor.ts";
import { gate, ofType, shell, steps, userTexts, world } from "../support/world.ts";

const END = { stopReason: "end_turn" };
const CANCELLED = { stopReason: "cancelled" };
const echo = (request) => ({ text: `<${userTexts(request).at(-1)}>` });

/** The model holds its first reply, after the text. */
async function busy(reply = { text: "Working." }, options = {}) {
  const first = gate();
  const w = await world((request) => (userTexts(request).length === 1 ? first.hold(reply)() : echo(request)));
  const e = await session(w, options);
  const answer = e.prompt("one");
  await e.hears("Working.");
  return { w, e, first, answer };
}

test("text and reasoning stream, and arrive exactly once", async () => {
  const text = "Zoë says 😀, at length. ".repeat(20);
  const w = await world(steps({ reasoning: "Hmm, well.", text, chunkChars: 7, chunkDelayMs: 2 }));
  const e = await session(w);
  expect(await e.prompt("Go")).toEqual(END);
  expect([e.said(), e.said("agent_thought_chunk"), e.said("user_message_chunk")]).toEqual([text, "Hmm, well.", ""]);
});

test("prompts during a turn are queued, announced twice, and each answered before the next turn's updates", async () => {
  const { e, first, answer } = await busy();
  const answers = [answer, e.prompt("two"), e.prompt("three")];
  await e.hears("position 2");
  first.open();
  expect(await Promise.all(answers)).toEqual([END, END, END]);
  const story = e.frames
    .map(({ params, result }) => result?.stopReason ?? params?.update?.content?.text ?? "")
    .join("");
  expect(story.replaceAll("\n\n", "|")).toBe(
    "Working.|Queued at position 1.|Queued at position 2.|end_turn" +
      "Starting a queued prompt (1 more in the queue).|<two>end_turn|" +
      "Starting a queued prompt (0 more in the queue).|<three>end_turn",
  );
  expect(e.activity().map(({ running, queueDepth }) => `${running} ${queueDepth}`)).toEqual([
    "true 0",
    "false 2",
    "true 1",
    "false 1",
    "true 0",
    "false 0",
  ]);
});

test("an editor that takes notices gets them in place of chat text", async () => {
  const { e, first } = await busy(undefined, { capabilities: NOTICES });
  const answer = e.prompt("two");
  await e.until(() => e.updates("notice")[0]);
  first.open();
  await answer;
  expect(e.updates("notice").map(({ title }) => title)).toEqual([
    "Queued at position 1.",
    "Starting a queued prompt (0 more in the queue).",
  ]);
  expect(e.said()).toBe("Working.<two>");
});

test("cancel ends the turn, drops this editor's queued prompts and no others, and spares the next prompt", async () => {
  const { w, e, answer } = await busy();
  const queued = e.prompt("two");
  await w.json("send", e.sessionId, "--queue", "from the terminal");
  e.cancel();
  const next = e.prompt("three");
  expect(await Promise.all([answer, queued, next])).toEqual([CANCELLED, CANCELLED, END]);
  expect(e.said()).toContain("Dropped a queued prompt.");
  expect(await w.json("queue", e.sessionId)).toMatchObject([{ text: "from the terminal", status: "held" }]);
  expect(w.requests.flatMap(userTexts)).not.toContain("two");
});

test("cancel is harmless with nothing running, and catches a prompt that has no receipt yet", async () => {
  const w = await world((request) =>
    userTexts(request).at(-1) === "hang" ? { hold: new Promise(() => {}) } : echo(request),
  );
  const e = await session(w);
  e.cancel();
  expect(await e.prompt("one")).toEqual(END);
  const answer = e.prompt("hang");
  e.cancel();
  e.cancel();
  expect(await Promise.all([answer, e.prompt("two")])).toEqual([CANCELLED, END]);
  const outcomes = ofType(await w.events(e.sessionId), "turn.ended").map(({ outcome }) => outcome);
  expect(outcomes).toEqual(["completed", "interrupted", "completed"]);
});

test("a cancelled turn is answered as cancelled, even if it fails", async () => {
  const w = await world(() => ({ error: { status: 401, message: "bad key" } }));
  const e = await session(w);
  // One write, so that the cancel is there before the model can refuse.
  e.child.stdin.cork();
  const answer = e.prompt("Go");
  e.cancel();
  e.child.stdin.uncork();
  expect(await answer).toEqual(CANCELLED);
});

test("when a turn fails, the prompts behind it are told that they are held, and can be resumed", async () => {
  const failure = Promise.withResolvers();
  let isBroken = true;
  const w = await world((request) => (isBroken ? failure.promise : echo(request)));
  const e = await session(w);
  const answers = [e.prompt("one"), e.prompt("two")];
  await e.hears("position 1");
  failure.resolve({ error: { status: 401, message: "bad key" } });
  expect(await Promise.all(answers)).toMatchObject([
    { error: { code: -32000, message: expect.stringContaining("TEST_KEY") } },
    { error: { message: expect.stringContaining("held"), data: { code: "held" } } },
  ]);
  expect(e.activity().at(-1)).toEqual({ running: false, queueDepth: 1 });

  isBroken = false;
  await e.prompt("/tiller-queue");
  expect(e.said()).toContain("1. (held) two");
  expect(await e.prompt("/tiller-resume")).toEqual(END);
  await e.hears("<two>");
  expect(userTexts(w.requests.at(-1))).toEqual(["one", "two"]);
});

test("a stop from an editor's command holds the queue, and another clears it", async () => {
  const { w, e, answer } = await busy();
  const queued = e.prompt("two");
  await e.prompt("/tiller-stop");
  expect([await answer, (await queued).error.data]).toEqual([CANCELLED, { code: "held" }]);
  await e.prompt("/tiller-clear");
  expect(e.said()).toContain("Dropped 1 message.");
  expect(await w.json("queue", e.sessionId)).toEqual([]);
});

test.each([
  ["length", "max_tokens"],
  ["content_filter", "refusal"],
])("a finish by %s stops with %s", async (finish, stopReason) => {
  const e = await session(await world(() => ({ text: "So", finish })));
  expect(await e.prompt("Go")).toEqual({ stopReason });
});

test("steering joins a running turn, and starts one or asks for a prompt when there is none", async () => {
  const { w, e, first, answer } = await busy({ text: "Working.", ...shell("true") }, { args: ["--mode", "full"] });
  expect(await e.steer("left")).toEqual({ outcome: "injected" });
  first.open();
  expect([await answer, e.said()]).toEqual([END, "Working.<left>"]);
  const _meta = { steering: { idleBehavior: "promptRequired" } };
  expect(await e.steer("unsent", { _meta })).toEqual({ outcome: "promptRequired", reason: "noRunningTurn" });
  expect(await e.steer("right")).toEqual({ outcome: "startedNewTurn" });
  await e.hears("<right>");
  expect(userTexts(w.requests.at(-1))).toEqual(["one", "left", "right"]);
  expect((await e.ask("_session/steering", { prompt: "text" })).error.code).toBe(-32602);
});

test("turns that another client starts are followed, with their messages and their failures", async () => {
  const w = await world(steps(echo, { error: { status: 400, message: "no such luck" } }));
  const e = await session(w);
  await w.tiller("run", "--thread", e.sessionId, "hello");
  await w.tiller("run", "--thread", e.sessionId, "again");
  await e.hears("no such luck");
  expect(e.updates("user_message_chunk").map(({ content }) => content.text)).toEqual(["hello", "again"]);
  expect(e.said()).toMatch(/^<hello>.*no such luck/);
});

test("an editor that is killed leaves the turn running, and a load replays it and follows it", async () => {
  const last = gate();
  const w = await world(
    steps({ text: "First. ", ...shell("echo hi") }, last.hold({ text: "Working.", ...shell("echo bye") }), {
      text: " Done.",
    }),
  );
  const gone = await session(w, { args: ["--mode", "full"] });
  gone.prompt("Go");
  await gone.hears("Working.");
  gone.child.kill("SIGKILL");

  const e = await editor(w);
  await e.open("session/load", { sessionId: gone.sessionId });
  const replay = e.frames.slice(
    1,
    e.frames.findLastIndex(({ result }) => result),
  );
  expect(replay.map(({ params }) => params.update.sessionUpdate)).toEqual([
    "user_message_chunk",
    "agent_message_chunk",
    "tool_call",
    "tool_call_update",
    "tool_call_update",
  ]);
  await e.hears("Working.");
  last.open();
  await e.until(() => e.activity().at(-1).running === false);
  expect([e.said(), e.finalCalls().map(({ rawOutput }) => rawOutput.output)]).toEqual([
    "First. Working. Done.",
    ["hi\n", "bye\n"],
  ]);
});

test("kill -9 of the host loses no prompt, and text that starts again says so", async () => {
  const { w, e, first, answer } = await busy();
  const queued = e.prompt("two");
  await e.hears("position 1");
  await w.killHost();
  first.open();
  expect([await answer, await queued]).toEqual([END, END]);
  expect(e.said()).toMatch(
    /^Working\.\n\nQueued.*\n\n\(The host died.*starts again\.\)\n\nWorking\.\n\nStarting.*\n\n<two>$/,
  );
  expect(userTexts(w.requests.at(-1))).toEqual(["one", "two"]);
});

test("a retry says that the text starts again", async () => {
  const first = gate();
  const replies = [first.hold({ text: "Working.", fault: "endWithoutFinish" })(), { text: "Working. Done." }];
  const e = await session(await world(() => replies.shift()));
  const answer = e.prompt("Go");
  await e.hears("Working.");
  first.open();
  await answer;
  expect(e.said()).toMatch(/^Working\.\n\n\(.*Retry 1.*starts again\.\)\n\nWorking\. Done\.$/);
});

test("a host that is stopped fails the prompt, and the next prompt starts another", async () => {
  const { w, e, answer } = await busy();
  await w.json("host", "stop");
  expect((await answer).error).toMatchObject({ code: -32603, data: { code: "host_stopped" } });
  expect(await e.prompt("two")).toEqual(END);
  expect(e.said()).toContain("<two>");
});
