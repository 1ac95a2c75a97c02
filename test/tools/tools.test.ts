// The wiring of tools, attachments and commands through the built program. Their details are tested beside them.
import { expect, test } from "vitest";
import { session } from "../support/editor.ts";
import { IMAGES } from "../support/images.ts";
import { serveSite } from "../support/site.ts";
import { call, ofType, steps, userTexts, world } from "../support/world.ts";

const results = (w) => w.requests.at(-1).messages.filter(({ role }) => role === "tool");

test("a command with attachments reaches the model, which loads a personal skill in the read mode", async () => {
  const files = {
    ".claude/commands/fix.md": '---\ndescription: "Fix a bug"\n---\nFix bug $1.',
    "../.agents/skills/bugs/SKILL.md": "---\ndescription: How to fix bugs\n---\nSee steps.md",
    "../.agents/skills/bugs/steps.md": "Write a test first.",
    "log.txt": "It broke",
    "shot.png": IMAGES.png.bytes,
  };
  const w = await world(steps(call("skill", { name: "bugs/steps.md" })), { files });
  expect(await w.tiller("run", "--mode", "read", "-f", "log.txt", "-f", "shot.png", "/fix 12")).toMatchObject({
    code: 0,
  });
  expect(userTexts(w.requests[0])[0]).toBe(`Fix bug 12.\n\n<file path="${w.cwd}/log.txt">\nIt broke\n</file>`);
  expect(results(w)).toMatchObject([{ text: "Write a test first." }]);
  expect(ofType(await w.events(await w.onlyThread()), "message.accepted")).toMatchObject([
    { text: expect.stringMatching(/^\/fix 12/), images: [{ mimeType: "image/png" }] },
  ]);
  expect((await w.tiller("agents", "native")).stdout).toMatch(/\/fix +Fix a bug/);
  expect(await w.tiller("run", "-f", ".", "go")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("a folder"),
  });
});

test("an editor is offered the project's commands", async () => {
  const w = await world(steps(), {
    files: { ".tiller/commands/git/fix.md": "---\nargument-hint: [bug]\n---\nFix it" },
  });
  const e = await session(w);
  const { availableCommands } = await e.until(() => e.updates("available_commands_update")[0]);
  expect(availableCommands).toContainEqual({ name: "git:fix", description: "Fix it", input: { hint: "[bug]" } });
});

test("a private page and a patch each wait for approval", async () => {
  const port = await serveSite((_, response) => response.setHeader("content-type", "text/html").end("<h1>Wiki"));
  const patch = "*** Begin Patch\n*** Update File: a\n*** Move to: b\n-x\n+y\n*** End Patch";
  const script = steps(call("webfetch", { url: `http://127.0.0.1:${port}/` }), call("apply_patch", { patch }));
  const w = await world(script, { files: { a: "x\n" } });
  expect(await w.tiller("run", "go")).toMatchObject({ code: 3, stderr: expect.stringContaining("private") });
  const id = await w.onlyThread();
  await w.json("approve", id);
  expect((await w.tiller("wait", id)).code).toBe(3);
  await w.json("approve", id);
  expect((await w.tiller("wait", id)).code).toBe(0);
  expect(results(w)).toMatchObject([{ text: expect.stringContaining("# Wiki") }, { text: "Moved a to b." }]);
  expect([w.text("a"), w.text("b")]).toEqual([undefined, "y\n"]);
});
