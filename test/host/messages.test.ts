import { describe, expect, test } from "vitest";
import { isRunning } from "../support/tool-context.ts";
import {
  call,
  eventually,
  gate,
  LINGERING,
  lingeringPids,
  ofType,
  shell,
  steps,
  userTexts,
  world,
} from "../support/world.ts";

const outcomes = (events) => ofType(events, "turn.ended").map(({ outcome }) => outcome);

/** A thread whose first reply is held. */
async function heldThread(first = { text: "first" }) {
  const reply = gate();
  const w = await world(() => (w.requests.length === 1 ? reply.hold(first)() : { text: "later" }));
  const id = await w.detach("--mode", "full", "go");
  await reply.reached;
  return { w, id, release: reply.open };
}

test.each([
  ["goes on", shell("true"), 1],
  ["ends the turn", { text: "first" }, 2],
])("a steer joins and reaches the model once when the held reply %s", async (_, first, turns) => {
  const { w, id, release } = await heldThread(first);
  const receipt = await w.json("send", id, "also this");
  expect(receipt).toEqual({ message: expect.any(String), turn: expect.any(String), status: "joined" });
  release();
  expect(await w.tiller("wait", id)).toMatchObject({ code: 0 });
  expect(w.requests.map(userTexts)).toEqual([["go"], ["go", "also this"]]);
  expect(outcomes(await w.events(id))).toHaveLength(turns);
  expect(await w.json("send", id, "also this")).toMatchObject({ status: "started" });
});

test("clients that send at once get one order, and a resend gets its first receipt", async () => {
  const { w, id, release } = await heldThread();
  const send = (key) => w.json("send", id, "--queue", "--id", key, `text ${key}`);
  const receipts = await Promise.all(["a", "b", "a", "c", "b"].map(send));
  expect([receipts[2], receipts[4]]).toEqual([receipts[0], receipts[1]]);
  const order = (await w.json("queue", id)).map(({ text }) => text);
  expect(order.toSorted()).toEqual(["text a", "text b", "text c"]);
  release();
  await w.tiller("wait", id);
  await w.tiller("host", "stop");
  expect(await send("a")).toEqual(receipts[0]);
  expect(userTexts(w.requests.at(-1))).toEqual(["go", ...order]);
  expect(ofType(await w.events(id), "turn.started").map(({ turn }) => turn)).toContain(receipts[0].turn);
});

test("an interrupt ends the turn, carries unread steering along, and leaves the queue to run", async () => {
  const { w, id } = await heldThread();
  await w.json("send", id, "--queue", "queued");
  await w.json("send", id, "steer");
  expect(await w.json("send", id, "--interrupt", "instead")).toMatchObject({ status: "started" });
  await w.tiller("wait", id);
  expect(w.requests.slice(1).map(userTexts)).toEqual([
    ["go", "steer", "instead"],
    ["go", "steer", "instead", "queued"],
  ]);
  expect(outcomes(await w.events(id))).toEqual(["interrupted", "completed", "completed"]);
});

test("stop holds the queue, which can be changed; resume goes on and then releases it", async () => {
  const { w, id } = await heldThread();
  for (const text of ["one", "two", "three"]) await w.json("send", id, "--queue", text);
  await w.json("send", id, "steer");
  expect(await w.json("stop", id)).toEqual({ stopped: true, held: 4, dropped: 0 });
  expect(await w.tiller("wait", id)).toMatchObject({ code: 130 });
  expect(await w.json("ls")).toMatchObject([{ id, title: "go", state: "idle", queued: 4, model: "test/coder" }]);

  await w.json("queue", id, "edit", "2", "uno");
  await w.json("queue", id, "move", "4", "1");
  expect(await w.json("queue", id, "drop", "4")).toMatchObject(
    ["three", "steer", "uno"].map((text) => ({ text, status: "held" })),
  );
  expect(await w.json("resume", id)).toEqual({ resumed: true, released: 3 });
  expect(await w.tiller("wait", id)).toMatchObject({ code: 0 });
  expect(userTexts(w.requests.at(-1)).filter((text) => !text.startsWith("[Tiller]"))).toEqual([
    "go",
    "three",
    "steer",
    "uno",
  ]);
});

test("a new message runs at once and leaves held ones held, until stop --clear drops them", async () => {
  const { w, id } = await heldThread();
  await w.json("send", id, "--queue", "held");
  await w.json("stop", id);
  expect(await w.tiller("run", "--thread", id, "new")).toMatchObject({ code: 0, stdout: "later\n" });
  expect(await w.json("queue", id)).toMatchObject([{ text: "held", status: "held" }]);
  expect(await w.json("stop", id, "--clear")).toEqual({ stopped: false, held: 0, dropped: 1 });
  expect(w.requests.flatMap(userTexts)).not.toContain("held");
});

describe("stop", () => {
  const twoCalls = { calls: [...shell(LINGERING).calls, ...shell("touch second").calls] };

  test("six at once leave no process, end one turn, and do not disturb another thread", async () => {
    const other = gate();
    const w = await world((request) =>
      steps(userTexts(request)[0] === "other" ? other.hold({ text: "fine" }) : twoCalls)(request),
    );
    const bystander = w.start(["run", "other"]);
    const id = await w.detach("--mode", "full", "go");
    const [pids] = await Promise.all([lingeringPids(w), other.reached]);
    const replies = await Promise.all(Array.from({ length: 6 }, () => w.json("stop", id)));
    expect(pids.filter(isRunning)).toEqual([]);
    expect(replies.filter(({ stopped }) => stopped)).toHaveLength(1);
    other.open();
    expect(await bystander.done).toMatchObject({ code: 0, stdout: "fine\n" });

    await w.tiller("run", "--thread", id, "next");
    const events = await w.events(id);
    expect(outcomes(events)).toEqual(["interrupted", "completed"]);
    expect(ofType(events, "tool.settled").map(({ status }) => status)).toEqual(["unknown", "cancelled"]);
    expect(w.requests.at(-1).messages.map(({ role }) => role)).toEqual([
      "user",
      "assistant",
      "tool",
      "tool",
      "user",
      "user",
    ]);
    expect([w.text("second"), w.refusals]).toEqual([undefined, []]);
  });

  test("Ctrl-C stops the turn and its processes", async () => {
    const w = await world(steps(twoCalls));
    const run = w.start(["run", "--mode", "full", "go"]);
    const pids = await lingeringPids(w);
    run.child.kill("SIGINT");
    expect(await run.done).toMatchObject({ code: 130, stdout: "" });
    expect(pids.filter(isRunning)).toEqual([]);
  });

  test("a client that is killed leaves the turn running", async () => {
    const reply = gate();
    const w = await world(steps(reply.hold({ text: "still here" })));
    const run = w.start(["run", "go"]);
    await reply.reached;
    run.child.kill("SIGKILL");
    await run.done;
    reply.open();
    expect(await w.tiller("wait", await w.onlyThread())).toMatchObject({ code: 0, stdout: "still here\n" });
  });

  test("what a completed turn left in the background stays until the thread is stopped", async () => {
    const w = await world(steps(shell("sleep 600 & echo $! > pid")));
    await w.tiller("run", "--mode", "full", "go");
    const pid = Number(w.text("pid"));
    expect(isRunning(pid)).toBe(true);
    await w.json("stop", await w.onlyThread());
    expect(isRunning(pid)).toBe(false);
  });
});

describe("modes", () => {
  const write = (path) => call("write", { path, content: "new\n" });

  test("with no terminal, run exits 3 and another client answers", async () => {
    const w = await world(steps(write("a"), shell("touch b")));
    const { code, stderr } = await w.tiller("run", "go");
    const id = await w.onlyThread();
    expect([code, w.text("a")]).toEqual([3, undefined]);
    expect(stderr).toMatch(new RegExp(`\\+new\n.*tiller approve ${id.slice(0, 8)}`, "s"));
    expect(await w.json("ls")).toMatchObject([{ state: "waiting" }]);

    await w.json("approve", id);
    expect(await w.tiller("wait", id)).toMatchObject({ code: 3, stderr: expect.stringContaining("$ touch b") });
    await w.json("deny", id, "not today");
    expect(await w.tiller("wait", id)).toMatchObject({ code: 0 });
    expect([w.text("a"), w.text("b")]).toEqual(["new\n", undefined]);
    expect(w.requests.at(-1).messages.at(-1).text).toContain("not today");
    expect(await w.tiller("approve", id)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("No request is open"),
    });
  });

  test.each([
    ["read", ["ok", "denied", "denied", "denied", "denied"], 0],
    ["ask", ["ok", "denied", "denied", "denied", "denied"], 4],
    ["edit", ["ok", "ok", "denied", "denied", "denied"], 3],
    ["full", ["ok", "ok", "ok", "ok", "ok"], 0],
  ])("%s lets through only what it covers", async (mode, statuses, asked) => {
    const calls = [
      call("read", { path: "a" }),
      write("b"),
      write(".git/hooks/x"),
      call("read", { path: "../secret" }),
      shell("true"),
    ];
    const w = await world(steps(...calls), {
      files: { a: "A", "../secret": "S" },
      settings: { sandbox: { enabled: false } },
    });
    await w.tiller("run", "--mode", mode, "--on-request", "deny", "go");
    const events = await w.events(await w.onlyThread());
    expect(ofType(events, "tool.settled").map(({ status }) => status)).toEqual(statuses);
    expect(ofType(events, "request.opened")).toHaveLength(asked);
  });

  test("a queued message's mode waits for its own turn, and its run prints only its own answer", async () => {
    const reply = gate();
    const w = await world(
      steps(reply.hold(shell("touch early")), { text: "first" }, shell("touch late"), { text: "second" }),
    );
    const id = await w.detach("--mode", "read", "go");
    await reply.reached;
    const later = w.start(["run", "--thread", id, "--mode", "full", "--timeout", "1h", "later"]);
    await eventually(() => expect(later.output.stderr).toContain("(queued)"));
    reply.open();
    expect(await later.done).toMatchObject({ code: 0, stdout: "second\n" });
    expect([w.text("early"), w.text("late")]).toEqual([undefined, ""]);
  });

  test("an approval does not outlast a narrowing of the mode", async () => {
    const w = await world(steps(shell("touch made")));
    await w.tiller("run", "go");
    const id = await w.onlyThread();
    await w.json("resume", id, "--mode", "read");
    expect(await w.tiller("approve", id)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("No request is open"),
    });
    expect([(await w.tiller("wait", id)).code, w.text("made")]).toEqual([0, undefined]);
  });

  test("a failing edit does not quote a file that the model may not read", async () => {
    const probe = call("edit", { path: "../secret", oldText: "password = x", newText: "y" });
    const w = await world(steps(probe), { files: { "../secret": "password = hunter2\n" } });
    await w.tiller("run", "--mode", "edit", "--on-request", "deny", "go");
    expect(w.requests[1].messages.at(-1).text).toMatch(/^This call was denied/);
  });

  test("a file that changes while its edit waits for approval is left alone", async () => {
    const w = await world(steps(call("read", { path: "a" }), write("a")), { files: { a: "old\n" } });
    const run = w.start(["run", "--on-request", "wait", "go"]);
    await eventually(() => expect(run.output.stderr).toContain("needs approval"));
    w.put("a", "the person's\n");
    await w.json("approve", await w.onlyThread());
    expect(await run.done).toMatchObject({ code: 0, stderr: expect.stringContaining("has changed") });
    expect(w.text("a")).toBe("the person's\n");
  });
});
