import { expect, test } from "vitest";
import { hasTooManyValues } from "./json.ts";

const commas = ",".repeat(1_000_001);

test.each([
  ["values", `[${"0,".repeat(1_000_001)}0]`, true],
  ["commas in a string", JSON.stringify([commas]), false],
  ["commas after an escaped quote", JSON.stringify([`"${commas}`]), false],
  ["values after a string that ends in a backslash", `["\\\\"${",0".repeat(1_000_001)}]`, true],
])("a million %s", (_, text, expected) => {
  expect(hasTooManyValues(text)).toBe(expected);
});
