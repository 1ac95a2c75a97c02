import { expect, test } from "vitest";
import { elapsed } from "./words.ts";

test.each([
  [-500, "0 s"],
  [59_999, "59 s"],
  [61_900, "1 min 1 s"],
  [3_725_000, "1 h 2 min"],
])("a turn that has run for %i ms shows %s", (ms, text) => {
  expect(elapsed(ms)).toBe(text);
});
