import { expect, test } from "vitest";
import { generateForTarget, targetWeights } from "./generate.ts";

test("a target's scenarios are in every wire format, as the simulator's own are", () => {
  const formats = Array.from({ length: 40 }, (_, seed) => generateForTarget(seed + 1, targetWeights([]), 1).api);
  expect(new Set(formats).size).toBe(4);
});
