import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { unfired } from "../support/coverage.ts";
import { ROOT, steps, world } from "../support/world.ts";

test("three hundred seeds pass, and every kind fires", { timeout: 300_000 }, async () => {
  const w = await world(steps());
  const result = await w.json("sim", "--seed", "1", "--runs", "300");
  expect(Object.keys(result)).toEqual(["runs", "failures", "traceHash", "coverage"]);
  expect([result.runs, result.failures, unfired(result.coverage)]).toEqual([300, 0, []]);
});

test.each(readdirSync(join(ROOT, "test/scenarios")))("the fault that %s found stays mended", async (name) => {
  const w = await world(steps());
  expect(await w.json("sim", "replay", join(ROOT, "test/scenarios", name))).toMatchObject({ runs: 1, failures: 0 });
});
