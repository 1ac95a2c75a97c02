// Providers through the built program.
import { expect, test } from "vitest";
import { call, KEY, ofType, steps, world } from "../support/world.ts";

test.each(["openai-responses", "gemini"])("over %s, signed reasoning goes back after a restart", async (api) => {
  const reading = { reasoning: "Hm", ...call("read", { path: "a.txt" }), quirks: ["noCallId"] };
  const w = await world(steps(reading, { reasoning: "So", text: "Read." }), { api, files: { "a.txt": "alpha" } });
  expect((await w.tiller("run", "--thinking", "low", "Read it")).stdout).toBe("Read.\n");
  await w.killHost();
  expect((await w.tiller("run", "-c", "Again")).stdout).toBe("done\n");
  const { body, messages } = w.requests.at(-1);
  expect(messages[2]).toMatchObject({ role: "tool", text: expect.stringContaining("alpha") });
  expect(JSON.stringify(body)).toContain(api === "gemini" ? btoa("thought 1") : "gAAA+1/enc==");
  expect(JSON.stringify(body)).toMatch(/"(effort|thinkingLevel)":"low"|"thinkingBudget":[1-9]/);
  expect(w.refusals).toEqual([]);
});

test("a key and an address are enough, and the turn has its price and window", async () => {
  const w = await world(steps({ text: "Hello." }), { settings: { defaults: {}, providers: {} } });
  Object.assign(w.env, { GOOGLE_API_KEY: KEY, GOOGLE_GEMINI_BASE_URL: w.url });
  expect((await w.tiller("run", "Hi")).stdout).toBe("Hello.\n");
  const [{ usage, context }] = ofType(await w.events(await w.onlyThread()), "step.ended");
  const [{ id, price, contextWindow }] = await w.json("models");
  expect([id, context.size]).toEqual([`gemini/${w.requests[0].model}`, contextWindow]);
  expect(usage.cost * 1e6).toBeCloseTo(usage.input * price.input + usage.output * price.output);
  expect(usage.cost).toBeGreaterThan(0);

  const { code, stderr } = await w.tiller("run", "--thinking", "hard", "Hi");
  expect([code, stderr]).toEqual([2, expect.stringContaining("Use one of: off, minimal, low, medium, high")]);
});

test("tiller models marks the default, filters, and says what to do with none", async () => {
  const w = await world(steps());
  const models = { coder: { contextWindow: 65_536, price: { input: 0.075, output: 3 } }, plain: {} };
  w.configure({ providers: { test: { api: "anthropic", baseUrl: w.url, models } } });
  expect((await w.tiller("models")).stdout.split("\n").slice(0, 3)).toEqual([
    "  MODEL       WINDOW  INPUT   OUTPUT",
    "* test/coder  65,536  $0.075  $3.00",
    "  test/plain  -       -       -",
  ]);
  expect(await w.json("models", "PLAIN")).toMatchObject([{ id: "test/plain", default: false }]);
  expect((await w.tiller("models", "nope")).stdout).toContain('No model matches "nope".');

  w.configure({ defaults: {}, providers: {} });
  expect(await w.tiller("models")).toMatchObject({ code: 2, stderr: expect.stringMatching(/DEEPSEEK_API_KEY.*local/) });
});
