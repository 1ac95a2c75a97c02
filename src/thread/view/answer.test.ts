import { expect, test } from "vitest";
import { answerOf } from "./answer.ts";

const text = (text, cut) => ({ type: "agent.text", text, cut });
const step = { type: "step.ended" };
const call = { type: "tool.requested", call: "c1" };

test.each([
  ["joins the texts of one step", [text("a"), text("b"), step], "a\nb"],
  ["leaves out a remark before a call", [text("a"), call, text("b"), step], "b"],
  ["is empty if a call came last", [text("a"), call, step], ""],
  ["outlasts a call that Tiller makes", [text("a"), step, { type: "tool.requested", tool: "verify" }], "a"],
  ["is replaced by a later step's", [text("a"), step, text("b"), step], "b"],
  ["outlasts a step that says nothing", [text("a"), step, step], "a"],
  ["leaves out text that was cut off", [text("a"), step, text("b", true)], "a"],
  ["begins again after a crash", [text("a"), { type: "turn.recovered" }, text("b")], "b"],
  ["begins again after a wait for quota", [text("a"), { type: "turn.continued" }, text("b")], "b"],
  ["begins again after a switch", [text("a"), { type: "thread.switched", stops: true }, text("b")], "b"],
  ["goes on through a switch that stops nothing", [text("a"), { type: "thread.switched" }, text("b")], "a\nb"],
  ["has nothing of an earlier turn", [text("a"), { type: "turn.started" }], ""],
  ["has nothing of a later turn", [text("a"), { type: "turn.ended" }, { type: "turn.started" }, text("b")], "a"],
  ["loses its outer blank lines, but not its indentation", [text("\n \n  a\n\nb\n")], "  a\n\nb"],
])("a turn's answer %s", (_, events, expected) => {
  expect(answerOf(events)).toBe(expected);
});
