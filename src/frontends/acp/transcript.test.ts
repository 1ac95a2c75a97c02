// Orders of previews and events that real agents and a reconnecting client produce only by chance.
import { expect, test } from "vitest";
import { argumentsItem } from "../../thread/view/previews.ts";
import { Editor } from "./editor.ts";
import { EditorTranscript } from "./transcript.ts";

const preview = (item, text) => ({ type: "preview", item, text });
const ended = (item) => ({ type: "preview.ended", item });
const said = (text) => ({ type: "agent.text", text });

function shown(...updates) {
  const sent = [];
  const editor = new Editor({ notify: async (_, { update }) => void sent.push(update) }, {}, "s", "/p");
  editor.phase = "live";
  const transcript = new EditorTranscript(
    editor,
    () => `id${sent.length}`,
    () => false,
  );
  for (const update of updates) transcript[update.item ? "preview" : "apply"](update);
  return sent;
}

test.each([
  ["ends before its event", [preview("text", "ab"), ended("text"), said("abc")], "abc"],
  ["ends after its event", [preview("text", "ab"), said("abc"), ended("text"), preview("text", "ab")], "abcab"],
  [
    "is sent again",
    [preview("text", "ab"), ended("text"), preview("text", "a"), preview("text", "bc"), said("abc")],
    "abc",
  ],
  ["stands for two events", [preview("text", "a. b"), said("a."), said(" b. c")], "a. b. c"],
  ["is trimmed by its event", [preview("text", "\nab\n"), said("ab"), preview("text", "c"), said("c")], "\nab\nc"],
  ["is contradicted", [preview("text", "yes"), said("no")], expect.stringMatching(/^yes\n\n\(.*changed.*\)\n\nno$/)],
  ["holds half a character", [preview("text", "a\ud83d")], "a\ufffd"],
])("text whose preview %s", (_, updates, text) => {
  expect(
    shown(...updates)
      .map(({ content }) => content.text)
      .join(""),
  ).toEqual(text);
});

test("a late piece of arguments neither moves a call back nor makes another", () => {
  const item = argumentsItem("bash", "c1");
  const updates = shown(
    preview(item, '{"command":"ls"}'),
    { type: "tool.requested", operation: "op", call: "c1", tool: "bash", kind: "execute", title: "ls", input: {} },
    { type: "tool.prepared", operation: "op" },
    preview(item, " "),
    { type: "tool.settled", operation: "op", status: "ok", output: "" },
    preview(item, " "),
    { type: "turn.ended" },
  );
  expect(updates.map(({ toolCallId, status, title }) => [toolCallId, status, title])).toEqual([
    ["id0", "pending", "ls"],
    ["id0", "pending", "ls"],
    ["id0", "in_progress", undefined],
    ["id0", "completed", undefined],
  ]);
});
