// What Tiller does around any outside agent, shown with one that misbehaves on request.
import { chmodSync, existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { isAlive } from "../../src/system/processes/marks.ts";
import { puppet, puppetWorld } from "../support/puppets.ts";
import { eventually, ofType } from "../support/world.ts";

const withPuppet = (...args) => puppetWorld({ settings: { agents: { puppet: puppet(...args) } } });

describe("an agent that cannot work fails the turn, names the fix, and keeps the message", () => {
  test.each([
    [
      "is not installed",
      { driver: "codex" },
      2,
      /"codex" was not found\. Install it \(npm install --global @openai\/codex\)/,
    ],
    [
      "is no program",
      { driver: "acp", asksFirst: true, command: ["/etc/passwd"] },
      1,
      /puppet cannot be started \(.*EACCES/,
    ],
    ["exits at once", puppet(["broken"]), 1, /puppet exited with code 7\. Its last output:\npuppet: out of cheese/],
    ["never answers", puppet(["mute"], { idleTimeoutSeconds: 1 }), 1, /puppet did not answer within 1 s/],
    ["is not logged in", puppet(["logged-out"]), 1, /puppet is not logged in.*log in with its own program/],
    ["dies at every prompt", puppet(["doomed"]), 1, /After 3 recoveries of this turn, puppet exited.*out of cheese/s],
  ])("one that %s", async (_, entry, code, complaint) => {
    const w = await puppetWorld({ settings: { agents: { puppet: entry } } });
    expect(await w.run("hello")).toMatchObject({ code, stdout: "", stderr: expect.stringMatching(complaint) });
    w.configure({ agents: { puppet: puppet() } });
    expect(await w.tiller("resume", await w.onlyThread(), "--wait")).toMatchObject({
      code: 0,
      stdout: "puppet is done\n",
    });
    expect(w.prompts().at(-1)).toContain("hello");
  });

  test.each([
    ["huge", /puppet sent a frame of over 32 MiB/],
    ["nothing", /puppet ended the turn without saying or doing anything/],
    ["hang", /puppet did nothing for 3 s/],
  ])("one whose reply is: %s", async (act, complaint) => {
    const w = await withPuppet([], act === "hang" ? { idleTimeoutSeconds: 3 } : {});
    expect(await w.run(act)).toMatchObject({ code: 1, stdout: "", stderr: expect.stringMatching(complaint) });
  });
});

test("junk and unknown frames are skipped, and a frame cut at every byte is read", async () => {
  const w = await puppetWorld();
  expect(await w.run("junk")).toMatchObject({ code: 0, stdout: "é\u2028😀 -32601\n" });
});

test("a flood of output is stored as its head and tail", async () => {
  const w = await puppetWorld();
  await w.run("--mode", "full", "flood");
  const [{ output }] = ofType(await w.events(await w.onlyThread()), "tool.settled");
  expect(output).toMatch(/^first\n.*bytes dropped.*last$/s);
  expect(output.length).toBeLessThanOrEqual(50_000);
});

test("six stops end an agent that ignores cancel and signals, and leave another thread's alone", async () => {
  const w = await puppetWorld();
  await w.run("hello");
  const [{ pid: neighbour }] = w.frames("initialize");
  const id = await w.detach("--agent", "puppet", "stubborn");
  const pids = await eventually(() => w.text("pids").trim().split(" ").map(Number));
  await eventually(async () => expect(ofType(await w.events(id), "tool.prepared")).toHaveLength(1));
  const replies = await Promise.all(Array.from({ length: 6 }, () => w.json("stop", id)));
  expect(replies.filter(({ stopped }) => stopped)).toHaveLength(1);
  await eventually(() => expect([...pids, neighbour].filter(isAlive)).toEqual([neighbour]));
  expect(ofType(await w.events(id), "tool.settled")).toMatchObject([{ status: "unknown" }]);
});

test("a stop ends an agent that is still starting", async () => {
  const w = await withPuppet(["mute"]);
  const id = await w.detach("--agent", "puppet", "hello");
  const pid = await eventually(() => w.frames("initialize")[0].pid);
  expect(await w.json("stop", id)).toMatchObject({ stopped: true });
  expect(isAlive(pid)).toBe(false);
});

test("a session serves many turns, and after its death it is resumed with nothing shown twice", async () => {
  const w = await puppetWorld();
  for (const text of ["one", "two"]) await w.run(...(text === "one" ? [] : ["--continue"]), text);
  const [{ pid }, ...others] = w.frames("initialize");
  expect(others).toEqual([]);
  process.kill(pid, "SIGKILL");
  await eventually(() => expect(isAlive(pid)).toBe(false));

  expect(await w.run("--continue", "three")).toMatchObject({ code: 0, stdout: "puppet is done\n" });
  const events = await w.events(await w.onlyThread());
  expect(w.prompts()).toEqual(["one", "two", "three"]);
  expect(ofType(events, "agent.text").map(({ text }) => text)).toEqual(Array(3).fill("puppet is done"));
  expect(ofType(events, "session.started")).toMatchObject([
    { resumed: false, conversation: "s", capabilities: { resume: true, switchModel: true, steer: false } },
    { resumed: true },
  ]);
});

test("an idle session is released, and one whose environment has changed is replaced", async () => {
  const w = await puppetWorld();
  await w.run("one");
  w.configure({ agents: { puppet: puppet() }, host: { idleSessionSeconds: 0.05 } });
  expect((await w.start(["run", "--continue", "two"], { env: { PUPPET_NAME: "other" } }).done).stdout).toBe(
    "other is done\n",
  );
  const id = await w.onlyThread();
  await eventually(async () => expect((await w.events(id)).at(-1).type).toBe("session.ended"));
  expect(w.frames("initialize").map(({ pid }) => isAlive(pid))).toEqual([false, false]);
});

test("a resume that fails falls to a handoff, which the log records", async () => {
  const w = await puppetWorld();
  await w.run("remember the zebra");
  const id = await w.onlyThread();
  await w.json("stop", id);
  w.put("amnesia", "");
  expect((await w.run("--continue", "two")).stderr).toMatch(/could not resume.*No such session/s);
  expect(w.prompts()[1]).toMatch(/The person:\n> remember the zebra\n\nThe agent:\n> puppet is done.*\n\ntwo$/s);
  expect(ofType(await w.events(id), "handoff.given")).toMatchObject([
    { agent: "puppet", text: w.prompts()[1], leftOut: 0 },
  ]);
});

test.each(["agent", "host"])(
  "an approval that is open when the %s dies expires, and blocks nothing",
  async (victim) => {
    const w = await puppetWorld();
    expect((await w.run("approve")).code).toBe(3);
    const id = await w.onlyThread();
    if (victim === "host") await w.killHost();
    else process.kill(w.frames("initialize")[0].pid, "SIGKILL");
    await eventually(async () =>
      expect(ofType(await w.events(id), "turn.ended")).toMatchObject([{ outcome: "completed" }]),
    );
    const events = await w.events(id);
    expect([...ofType(events, "request.closed"), ...ofType(events, "tool.settled")]).toMatchObject([
      { decision: "expired" },
      { status: "cancelled" },
    ]);
  },
);

test.each([
  [["--mode", "full"], "id-allow_once"],
  [["--mode", "read"], "id-reject_once"],
  [["--on-request", "deny"], "id-reject_once"],
])("with %j, a permission is answered by its option's kind, and never for always", async (flags, option) => {
  const w = await puppetWorld();
  expect(await w.run(...flags, "approve")).toMatchObject({ code: 0, stdout: `${option}\n` });
});

test("a call is judged by what it asks for, not only by how it was announced", async () => {
  const w = await puppetWorld();
  expect(await w.run("--mode", "edit", "--on-request", "deny", "widen")).toMatchObject({ stdout: "id-reject_once\n" });
});

test("a question is answered by number or in words, and only with what it allows", async () => {
  const w = await puppetWorld();
  expect(await w.run("question")).toMatchObject({
    code: 3,
    stderr: expect.stringMatching(/About it.*1\. red.*2\. blue.*tiller answer/s),
  });
  const id = await w.onlyThread();
  expect(await w.tiller("approve", id)).toMatchObject({ code: 1, stderr: expect.stringContaining("tiller answer") });
  expect(await w.tiller("answer", id, "green")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("red, blue"),
  });
  await w.json("answer", id, "2");
  await eventually(async () => expect(ofType(await w.events(id), "request.opened")).toHaveLength(2));
  await w.json("answer", id, "Zoë", "Smith");
  expect(JSON.parse((await w.tiller("wait", id)).stdout)).toEqual({
    action: "accept",
    content: { colour: "blue", name: "Zoë Smith" },
  });
});

test("a message to an agent that cannot steer is queued", async () => {
  const w = await puppetWorld();
  const id = await w.detach("--agent", "puppet", "hang");
  expect(await w.json("send", id, "more")).toMatchObject({ status: "queued" });
});

test("with no model, an agent on PATH is the default, and `agents` lists it beside one that has a problem", async () => {
  const w = await puppetWorld();
  w.put("../bin/gemini", `#!/bin/sh\nexec ${puppet().command.join(" ")}\n`);
  chmodSync(join(w.root, "bin/gemini"), 0o755);
  w.env.PATH += `:${w.root}/bin`;
  w.configure({ defaults: {}, providers: {} });
  expect(await w.tiller("run", "hello")).toMatchObject({ code: 0, stdout: "puppet is done\n" });
  expect(await w.json("ls")).toMatchObject([{ agent: "gemini", model: "small" }]);
  expect(await w.json("agents")).toMatchObject([
    { agent: "native", problem: { code: "no_model" } },
    { agent: "gemini", driver: "acp", models: [{ id: "small" }, { id: "large" }], capabilities: { resume: true } },
  ]);
  expect((await w.tiller("agents")).stdout).toMatch(
    /gemini +- +small \+1 +resume, switch model\n\nnative: No model was found/,
  );
});

test("rm stops a thread, and deletes its events and only its own large texts", async () => {
  const w = await puppetWorld();
  const [shared, own] = ["s", "o"].map((letter) => letter.repeat(5000));
  await w.run(shared);
  const kept = await w.onlyThread();
  await w.run(shared);
  await w.run("--continue", own);
  const id = await w.detach("--continue", "hang");
  w.put(`../home/output/${id}/x.txt`, "");
  const follower = w.start(["log", id, "--follow"]);
  await eventually(() =>
    expect([w.prompts().at(-1), follower.output.stdout]).toEqual(["hang", expect.stringContaining("hang")]),
  );

  await w.json("rm", id);
  expect(await follower.done).toMatchObject({ code: 2, stderr: expect.stringContaining("has been deleted") });
  expect([
    await w.onlyThread(),
    isAlive(w.frames("initialize")[1].pid),
    existsSync(join(w.home, "output", id)),
  ]).toEqual([kept, false, false]);
  expect(w.query("SELECT json FROM blobs").map(({ json }) => JSON.parse(json))).toEqual([shared]);
});
