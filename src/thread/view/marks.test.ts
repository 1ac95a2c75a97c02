import { expect, test } from "vitest";
import { EMPTY_THREAD } from "../state.ts";
import { markFor } from "./marks.ts";

const from = { agent: "native", model: "a", mode: "ask" };
const textOf = (event, target = from) => markFor(event, { ...EMPTY_THREAD, target, last: { number: 1 } })?.text;

test.each([
  [{ model: "b" }, "Switched from native a to native b"],
  [{ model: "b", mode: "full" }, "Switched from native a to native b, now in full mode"],
  [{ mode: "read" }, "Now in read mode"],
  [{ thinking: "high" }, "Now with high thinking"],
  [{ mode: "edit", thinking: "low" }, "Now in edit mode, with low thinking"],
  [{}, undefined],
])("the change %j is named, whether a switch or a queued message brings it", (change, text) => {
  expect(textOf({ type: "thread.switched", cause: "person", from, to: { ...from, ...change } })).toBe(text);
  expect(textOf({ type: "thread.configured", ...change })).toBe(text);
});

test("what only repeats a switch, or fills in a default, is not named", () => {
  expect(textOf({ type: "thread.configured", ...from })).toBeUndefined();
  expect(textOf({ type: "thread.configured", ...from }, {})).toBeUndefined();
});
