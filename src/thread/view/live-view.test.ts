import { expect, test } from "vitest";
import { LiveView } from "./live-view.ts";

test("previews that a new subscription sends again are not shown twice", () => {
  const view = new LiveView();
  const events = [
    { type: "turn.started", turn: "t", number: 1, messages: [] },
    { type: "tool.requested", operation: "op", call: "c", tool: "shell", kind: "execute", title: "make", input: {} },
  ];
  for (const [index, event] of events.entries()) view.apply({ ...event, seq: index + 1, at: 0 });
  const preview = (text) => {
    for (const item of ["op", "text"]) view.apply({ type: "preview", item, text });
  };
  preview("a");
  view.endPreviews();
  preview("ab");
  expect([view.items.at(-1).output, view.streams.get("text").text]).toEqual(["ab", "ab"]);
});
