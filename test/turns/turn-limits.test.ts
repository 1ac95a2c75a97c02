import { expect, test } from "vitest";
import { call, ofType, steps, userTexts, world } from "../support/world.ts";

const endless = (request) => call("glob", { pattern: `*.${request.messages.length}` });
const endingOf = async (w) => ofType(await w.events(await w.onlyThread()), "turn.ended").at(-1);

test("--max-steps ends the turn with every call answered, and resume gives as many again", async () => {
  const w = await world(endless);
  const { code, stderr } = await w.tiller("run", "--max-steps", "3", "go");
  expect([code, w.requests.length, stderr]).toEqual([130, 3, expect.stringContaining("its limit of 3 steps")]);
  await w.tiller("resume", await w.onlyThread(), "--wait");
  expect([w.requests.length, w.refusals]).toEqual([6, []]);
});

test("--max-cost needs a price, and stops at the first step that reaches it", async () => {
  const w = await world(endless);
  const configure = (coder) =>
    w.configure({
      providers: { test: { api: "openai-chat", baseUrl: `${w.url}/v1`, apiKeyEnv: "TEST_KEY", models: { coder } } },
    });
  configure({});
  expect(await w.tiller("run", "--max-cost", "1", "go")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("is not known"),
  });

  configure({ price: { input: 100, output: 0 } });
  await w.tiller("resume", await w.onlyThread(), "--wait");
  const { reason, usage } = await endingOf(w);
  const lastStep = ofType(await w.events(await w.onlyThread()), "step.ended").at(-1);
  expect(reason.code).toBe("cost_limit");
  expect(usage.cost).toBeCloseTo(usage.input / 10_000);
  expect([usage.cost >= 1, usage.cost - lastStep.usage.cost < 1]).toEqual([true, true]);
  expect((await w.tiller("ls")).stdout).toContain(`$${usage.cost.toFixed(2)}`);
});

test("the same failing call gets a warning, and then ends the turn", async () => {
  const w = await world(() => call("read", { path: "missing.txt" }));
  expect((await w.tiller("run", "go")).code).toBe(1);
  expect((await endingOf(w)).reason).toEqual({
    code: "repeated_failure",
    message: "test/coder made the same failing call 5 times: read missing.txt.",
  });
  expect(w.requests.map((request) => userTexts(request).length)).toEqual([1, 1, 1, 2, 2]);
});

test("a question waits across a crash, and the plan is shown", async () => {
  const plan = call("todowrite", {
    todos: [{ content: "Pick a colour", status: "in_progress" }, { content: "Paint" }],
  });
  const ask = call("question", { question: "Which colour?", options: ["red", "blue"] });
  const w = await world(steps(plan, ask, (request) => ({ text: request.messages.at(-1).text })));
  const { code, stderr } = await w.tiller("run", "--mode", "read", "go");
  expect([code, stderr]).toEqual([3, expect.stringMatching(/◐ Pick a colour\n {2}○ Paint.*2\. blue/s)]);
  const id = await w.onlyThread();
  await w.killHost();
  await w.json("answer", id, "2");
  expect((await w.tiller("wait", id)).stdout).toBe("The person answers: blue\n");
  expect(ofType(await w.events(id), "request.opened")).toHaveLength(1);
});
