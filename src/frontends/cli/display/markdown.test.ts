import { expect, test } from "vitest";
import { LiveView } from "../../../thread/view/live-view.ts";
import { markdownOf } from "./markdown.ts";

test("no text can close its fence, leave one open, or bring in HTML", () => {
  const bodies = [
    { type: "thread.created", thread: "abc", cwd: "/p`q" },
    { type: "message.accepted", message: "m", text: "<b>hi</b>\n```\n# x", status: "started" },
    { type: "turn.started", turn: "t", number: 1, messages: ["m"] },
    { type: "agent.text", text: "<!-- `a<b>` ![x](y)\n```html\n<p>" },
    { type: "tool.requested", operation: "o", tool: "shell", title: "ls", input: { command: "ls" } },
    { type: "tool.settled", operation: "o", status: "error", exitCode: 2, output: "\x1b[31m`````\r\x07" },
  ];
  const view = new LiveView();
  for (const [index, body] of bodies.entries()) view.apply({ seq: index + 1, at: 0, ...body });
  expect([...markdownOf(view)].map((block) => block.trimEnd())).toEqual([
    "# \\<b\\>hi\\</b\\>",
    "- Thread: abc\n- Folder: `` /p`q ``",
    "## Turn 1",
    "_1970-01-01 00:00 UTC_",
    "### Message",
    "````text\n<b>hi</b>\n```\n# x\n````",
    "### Reply",
    "> \\<!-- `a<b>` \\![x](y)\n> ```html\n> <p>",
    "### Call: shell `ls` (error, exit code 2)",
    "``````text\n`````\n\\u0007\n``````",
    "_The turn was still running when this was written._",
  ]);
});
