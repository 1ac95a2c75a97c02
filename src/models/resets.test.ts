import { expect, test } from "vitest";
import { resetIn } from "./resets.ts";

const now = new Date(2030, 0, 1, 12, 0, 30).getTime();

test.each([
  ['429: {"type":"usage_limit_reached","resets_at":1893500000}', 1_893_500_000_000],
  ['{"resets_in_seconds": 90}', now + 90_000],
  ["Your quota will reset after 2h0m5s.", now + 7_205_000],
  ["Please retry in 30.5s.", now + 30_500],
  ["Try again in ~12 min.", now + 720_000],
  ["try again in 1 day 2 hours", now + 26 * 3_600_000],
  ["Please try again in 20ms", now + 20],
  ["retry after 500 milliseconds", now + 500],
  ["It resets in 1 month, 1 week 2 minutes", now + 37 * 86_400_000 + 120_000],
  ["or try again at 4:42 PM.", new Date(2030, 0, 1, 16, 43).getTime()],
  ["or try again at Jan 3rd, 2030 12:05 AM.", new Date(2030, 0, 3, 0, 6).getTime()],
  ["Please try again later.", undefined],
])("%s", (words, expected) => {
  expect(resetIn(words, now)).toBe(expected);
});
