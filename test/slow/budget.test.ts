// A turn's limits hold for the turn and its subagents together.
import { expect, test } from "vitest";
import { puppet } from "../support/puppets.ts";
import { call, eventually, gate, ofType, userTexts, world } from "../support/world.ts";

const delegate = (task, count, agent?) => ({ calls: Array(count).fill({ name: "subagent", input: { task, agent } }) });
const endless = (request) => call("glob", { pattern: `*.${request.messages.length}` });
const isFirst = (request) => !request.messages.some(({ role }) => role === "assistant");

/** A request costs about ten cents, and each thread does what its first message names. */
async function rig(tasks, settings = {}) {
  const w = await world((request) => tasks[userTexts(request)[0]](request));
  const models = { coder: { price: { input: 50, output: 0 } } };
  const providers = { test: { api: "openai-chat", baseUrl: `${w.url}/v1`, apiKeyEnv: "TEST_KEY", models } };
  w.configure({ providers, ...settings });
  const spending = async () => {
    const threads = await w.json("ls");
    const logs = await Promise.all(threads.map(({ id }) => w.events(id)));
    const costs = ofType(logs.flat(), "step.ended").map(({ usage }) => usage.cost);
    const ending = ofType(logs[threads.findIndex(({ parent }) => !parent)], "turn.ended").at(-1);
    return { ending, steps: costs.length, total: costs.reduce((a, b) => a + b), highest: Math.max(...costs) };
  };
  return { ...w, spending };
}

async function expectOneDollar(w) {
  const { ending, total, highest } = await w.spending();
  expect(ending.reason.code).toBe("cost_limit");
  expect(ending.usage.cost).toBeCloseTo(total);
  expect(total).toBeGreaterThanOrEqual(1);
  expect(total).toBeLessThan(1 + highest);
}

test.each([
  ["side by side", { lead: () => delegate("work", 8), work: endless }],
  ["three deep", { lead: () => delegate("a", 2), a: () => delegate("b", 2), b: () => delegate("c", 2), c: endless }],
  ["that finish one after another", { lead: () => delegate("work", 3), work: () => ({ text: "done" }) }],
])("subagents %s pass --max-cost by less than one request", async (_, tasks) => {
  const w = await rig(tasks);
  expect((await w.tiller("run", "--max-cost", "1", "lead")).code).toBe(130);
  await expectOneDollar(w);
});

test("a crash gives no subagent a fresh budget", async () => {
  const held = gate();
  const work = (request) => (isFirst(request) ? endless(request) : held.hold(endless(request))());
  const w = await rig({ lead: () => delegate("work", 4), work });
  const id = await w.detach("--max-cost", "1", "lead");
  await held.reached;
  await w.killHost();
  held.open();
  expect((await w.tiller("wait", id)).code).toBe(130);
  await expectOneDollar(w);
});

test("subagents still work side by side while the budget has room", async () => {
  const held = gate();
  const lead = (request) => (isFirst(request) ? delegate("work", 8) : { text: "done" });
  const w = await rig({ lead, work: held.hold({ text: "done" }) });
  const run = w.start(["run", "--max-cost", "5", "--max-steps", "10", "lead"]);
  await eventually(() => expect(w.requests).toHaveLength(9));
  held.open();
  expect(await run.done).toMatchObject({ code: 0, stdout: "done\n" });
});

test.each([
  ["at work", { lead: () => delegate("a", 2), a: () => delegate("work", 4), work: endless }],
  ["that have answered", { lead: () => delegate("work", 2), work: () => ({ text: "done" }) }],
])("--max-steps counts the steps of subagents %s", async (_, tasks) => {
  const w = await rig(tasks);
  await w.tiller("run", "--max-steps", "8", "lead");
  expect(await w.spending()).toMatchObject({ ending: { reason: { code: "step_limit" } }, steps: 8 });
  expect(w.requests).toHaveLength(8);
});

test("an outside subagent is not started once the budget is spent", async () => {
  const w = await rig({ lead: () => delegate("say hello", 1, "puppet") }, { agents: { puppet: puppet([]) } });
  await w.tiller("run", "--max-steps", "1", "lead");
  const events = await w.events((await w.json("ls")).find(({ parent }) => parent).id);
  expect([ofType(events, "session.started"), events.at(-1)]).toMatchObject([[], { reason: { code: "step_limit" } }]);
});

test("a stopped turn's cost includes its subagents' subagents", async () => {
  const held = gate();
  const work = (request) => (isFirst(request) ? endless(request) : held.hold({ text: "late" })());
  const w = await rig({ lead: () => delegate("a", 1), a: () => delegate("work", 1), work });
  const id = await w.detach("lead");
  await held.reached;
  await w.json("stop", id);
  const { ending, total, steps } = await w.spending();
  expect([steps, ending.usage.cost]).toEqual([3, expect.closeTo(total)]);
});

test("--timeout ends the subagents with their parent", async () => {
  const w = await rig({ lead: () => delegate("work", 2), work: gate().hold({ text: "late" }) });
  expect((await w.tiller("run", "--timeout", "2", "lead")).stderr).toContain("time limit");
  expect((await w.json("ls")).filter(({ state }) => state !== "idle")).toEqual([]);
});
