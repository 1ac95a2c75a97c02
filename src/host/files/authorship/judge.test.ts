import { expect, test } from "vitest";
import { periodAt } from "../../../workspace/authorship/periods.ts";
import { judge } from "./judge.ts";

test.each([
  ["a timer tick before the call began", 96.5, "agent"],
  ["during the call", 150.2, "agent"],
  ["in the millisecond in which the call ended", 200.8, "agent"],
  ["a millisecond after the call", 201.1, "probably other"],
  ["long before the call", 50.5, "other"],
])("a file that is stamped %s", (_, ctime, author) => {
  const own = { folder: "/p", windows: [{ kind: "edit", from: 100, to: 200, names: ["/p/a"] }] };
  expect(judge(own, [], "/p/a", periodAt(ctime, { after: 10, before: 300 }))).toBe(author);
});
