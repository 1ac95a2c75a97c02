import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Store } from "../../src/store/store.ts";
import { isAlive } from "../../src/system/processes/marks.ts";
import { Draft } from "../../src/thread/rules/draft.ts";
import { EMPTY_THREAD, NO_USAGE } from "../../src/thread/state.ts";
import { puppet, puppetWorld } from "../support/puppets.ts";
import { eventually, gate, LINGERING, lingeringPids, ofType, shell, steps, userTexts } from "../support/world.ts";

const named = (name, traits) => puppet(traits, { env: { PUPPET_NAME: name } });
const agents = {
  twin: named("twin"),
  stranger: named("stranger", ["other-store"]),
  fixed: puppet(["fixed"]),
  off: puppet([], { enabled: false }),
};

test("a dry run gives each plan with its releases, and changes nothing", async () => {
  const w = await puppetWorld({ settings: { agents } });
  await w.run("hello");
  const id = await w.onlyThread();
  const before = await w.events(id);
  const release = [ofType(before, "session.started")[0].session];
  const plan = (...flags) => w.json("switch", id, "--dry-run", ...flags);
  expect(await plan()).toEqual({ plan: "reuse", release: [] });
  expect(await plan("--model", "large")).toEqual({ plan: "switch_model_in_session", release: [] });
  expect(await plan("--mode", "full")).toEqual({ plan: "restart_and_resume", release });
  expect(await plan("--agent", "twin")).toEqual({ plan: "restart_and_resume", release });
  expect(await plan("--agent", "stranger")).toEqual({ plan: "create_with_handoff", release });
  expect(await plan("--handoff")).toEqual({ plan: "create_with_handoff", release });
  expect((await w.tiller("switch", id, "--dry-run", "--agent", "native")).stdout).toMatch(
    /^native takes over and is given the thread's history\./,
  );
  expect(await w.events(id)).toEqual(before);
});

test("an agent with the same key resumes the conversation, and one that returns gets its model and only what it missed", async () => {
  const w = await puppetWorld({ settings: { agents } });
  await w.run("--model", "large", "first");
  for (const [agent, text] of [
    ["twin", "second"],
    ["stranger", "third"],
    ["puppet", "fourth"],
  ]) {
    expect((await w.tiller("run", "--continue", "--agent", agent, text)).stdout).toBe(`${agent} is done\n`);
  }
  const [, twin, stranger, returned] = w.prompts();
  expect(twin).toBe("second");
  expect(stranger).toMatch(/> first.*> puppet is done.*> second.*> twin is done.*third$/s);
  expect(returned).toMatch(/> third.*> stranger is done.*fourth$/s);
  expect(returned).not.toMatch(/first|second/);
  expect(await w.json("ls")).toMatchObject([{ agent: "puppet", model: "large" }]);
});

test("a switch in a command stops it, and the same turn goes on with the unread steering", async () => {
  const w = await puppetWorld({ script: steps(shell(LINGERING)) });
  const attached = w.start(["run", "--mode", "full", "do the work"]);
  const pids = await lingeringPids(w);
  const id = await w.onlyThread();
  await w.json("send", id, "mind the zebra");
  expect(await w.json("switch", id, "--agent", "puppet")).toEqual({ plan: "create_with_handoff", release: [] });
  expect(pids.filter(isAlive)).toEqual([]);
  expect(await attached.done).toMatchObject({ code: 0, stdout: "puppet is done\n" });
  expect(w.prompts()).toEqual([
    expect.stringMatching(/> do the work.*outcome unknown.*sleep 600.*end of the history.*mind the zebra$/s),
  ]);
  const events = await w.events(id);
  expect([...ofType(events, "tool.settled"), ...ofType(events, "turn.ended")]).toMatchObject([
    { status: "unknown" },
    { outcome: "completed" },
  ]);
});

test("a switch expires an open request, and the native agent gets the other's calls as real history", async () => {
  const w = await puppetWorld({ api: "anthropic" });
  expect((await w.run("approve")).code).toBe(3);
  const id = await w.onlyThread();
  expect(await w.tiller("run", "--thread", id, "--agent", "native", "take over")).toMatchObject({
    code: 0,
    stdout: "done\n",
  });
  expect(w.requests[0].messages).toMatchObject([
    { role: "user", text: "approve" },
    { role: "assistant", calls: [{ name: "shell", input: { command: "deploy" } }] },
    { role: "tool", text: expect.stringContaining("no effect") },
    { role: "user", text: "take over" },
  ]);
  const events = await w.events(id);
  expect([ofType(events, "request.closed")[0].decision, ofType(events, "turn.ended").length, w.refusals]).toEqual([
    "expired",
    1,
    [],
  ]);
});

test("a change of model stops nothing, and holds from the next turn", async () => {
  const reply = gate();
  const w = await puppetWorld({ script: steps(reply.hold(shell("echo ran"))) });
  const id = await w.detach("--mode", "full", "go");
  await reply.reached;
  expect((await w.tiller("switch", id, "--model", "test/other")).stdout).toContain("from the next turn");
  reply.open();
  await w.tiller("wait", id);
  await w.tiller("run", "--thread", id, "again");
  expect(w.requests.map(({ model }) => model)).toEqual(["coder", "coder", "other"]);
});

test("an agent that cannot change its model says so, and --handoff starts it afresh", async () => {
  const w = await puppetWorld({ settings: { agents } });
  await w.tiller("run", "--agent", "fixed", "first");
  const id = await w.onlyThread();
  expect(await w.tiller("switch", id, "--model", "large")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("--handoff"),
  });
  expect(await w.json("switch", id, "--model", "large", "--handoff")).toMatchObject({ plan: "create_with_handoff" });
  expect((await w.tiller("run", "--thread", id, "second")).stderr).toContain("uses its own in place of large");
  expect([w.frames("session/load"), w.prompts()[1]]).toEqual([[], expect.stringContaining("> first")]);
});

test.each([
  [["--agent", "nobody"], 2, /no agent "nobody"/],
  [["--agent", "off"], 2, /disabled/],
  [["--agent", "codex"], 2, /"codex" was not found.*\nThe thread stays on puppet/],
  [["--agent", "broken"], 1, /out of cheese/],
  [["--model", "huge"], 2, /no model "huge"/],
  [["--agent", "native", "--model", "nowhere/x"], 2, /"nowhere\/x" is unknown/],
])("a switch to %j fails, and leaves the running turn as it was", async (flags, code, complaint) => {
  const w = await puppetWorld({ settings: { agents: { ...agents, broken: puppet(["broken"]) } } });
  await w.run("approve");
  const id = await w.onlyThread();
  expect(await w.tiller("switch", id, ...flags)).toMatchObject({ code, stderr: expect.stringMatching(complaint) });
  await w.json("approve", id);
  expect(await w.tiller("wait", id)).toMatchObject({ code: 0, stdout: "id-allow_once\n" });
});

test("a switch whose agent fails at its first prompt is taken back, and the turn goes on", async () => {
  const w = await puppetWorld({ settings: { agents: { refused: puppet(["refused"]) } } });
  await w.run("approve");
  const id = await w.onlyThread();
  await w.json("switch", id, "--agent", "refused");
  await eventually(async () => expect(await w.json("ls")).toMatchObject([{ agent: "puppet", state: "idle" }]));
  expect(await w.tiller("wait", id)).toMatchObject({
    code: 0,
    stdout: "puppet is done\n",
    stderr: expect.stringMatching(/401 bad key.*Went back/s),
  });
});

function storeLongThread(w, id, turns) {
  const draft = new Draft(EMPTY_THREAD, { now: Date.now(), previews: [] });
  draft.emit({ type: "thread.created", thread: id, cwd: w.cwd, agent: "native", model: "test/coder", mode: "full" });
  for (let number = 1; number <= turns; number++) {
    const [message, turn, operation] = ["m", "t", "o"].map((letter) => letter + number);
    const step = { type: "step.ended", source: "openai-chat:test", finish: "stop", usage: NO_USAGE };
    for (const event of [
      {
        type: "message.accepted",
        message,
        text: `Task ${number}: make the tests pass`,
        delivery: "steer",
        status: "started",
        turn,
      },
      { type: "turn.started", turn, number, messages: [message] },
      {
        type: "tool.requested",
        operation,
        call: operation,
        tool: "shell",
        kind: "execute",
        title: "npm test",
        input: { command: "npm test" },
      },
      step,
      { type: "tool.settled", operation, status: "ok", output: `run ${number} passed\n`.repeat(20) },
      { type: "agent.text", text: `Finished ${number}.` },
      step,
      { type: "turn.ended", turn, outcome: "completed", usage: NO_USAGE },
    ])
      draft.emit(event);
  }
  const store = new Store(join(w.home, "tiller.db"));
  store.commit([draft]);
  store.close();
}

test.each(["native", "puppet"])(
  "2,000 turns hand off into 8,000 tokens of %s, and the rest can be read",
  async (agent) => {
    const w = await puppetWorld({ contextWindow: 8000 });
    const providers = {
      small: {
        api: "openai-chat",
        baseUrl: `${w.url}/v1`,
        apiKeyEnv: "TEST_KEY",
        models: { tiny: { contextWindow: 8000 } },
      },
    };
    w.configure({ providers, agents: { puppet: puppet([], { contextWindow: 8000 }) } });
    storeLongThread(w, "abc", 2000);
    const flags = agent === "native" ? ["--model", "small/tiny"] : ["--agent", agent];
    expect((await w.tiller("run", "--thread", "abc", ...flags, "what now?")).code).toBe(0);

    const [given] = agent === "native" ? userTexts(w.requests[0]) : w.prompts();
    expect(Buffer.byteLength(given)).toBeLessThan(8100);
    expect(given).toMatch(/Task 1:.*Task 2000:.*run 2000 passed.*Finished 2000.*left out.*what now\?$/s);
    expect(readFileSync(/the file (\S+),/.exec(given)[1], "utf8")).toContain("Task 1000:");
    expect((await w.tiller("run", "--thread", "abc", "and then?")).code).toBe(0);
    expect([w.refusals, ofType(await w.events("abc"), "handoff.given").length]).toEqual([[], 1]);
  },
);

test("a switch in mid-turn to a small model is fitted at the next turn, and the large one gets all of it back", async () => {
  const reply = gate();
  const w = await puppetWorld({
    script: (request) => (w.requests.length === 1 ? reply.hold({ text: "ok" })() : { text: request.model }),
  });
  const models = { coder: {}, tiny: { contextWindow: 8000 } };
  w.configure({ providers: { test: { api: "openai-chat", baseUrl: `${w.url}/v1`, apiKeyEnv: "TEST_KEY", models } } });
  storeLongThread(w, "abc", 100);
  await w.json("send", "abc", "first");
  await reply.reached;
  await w.json("switch", "abc", "--model", "test/tiny");
  reply.open();
  await w.tiller("wait", "abc");
  await w.tiller("run", "--thread", "abc", "second");
  await w.tiller("run", "--thread", "abc", "--model", "test/coder", "third");
  expect(w.requests.map((request) => userTexts(request).length)).toEqual([101, 1, 103]);
});
