import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { SAVINGS } from "../../../test/support/savings.ts";
import { toolBench } from "../../../test/support/tool-context.ts";
import { expandCommand, listCommands } from "./slash-commands.ts";

function placeWith(files, agent = "native") {
  const { system, home, cwd, env } = toolBench(files).context;
  return { files: system.files, home: home.folder, cwd, env, agent };
}

test.each([
  ["Fix $ARGUMENTS, then $@.", '/c  a "b c"\nd ', 'Fix a "b c"\nd, then a "b c"\nd.'],
  ["$2 before $1, $3.", '/c "a b" it\'s', "it's before a b, ."],
  ["$1 and $ARGUMENTS", "/c $2 $&", "$2 and $2 $&"],
  ["Review.", "/c the\n  parser", "Review.\n\nthe\n  parser"],
  ["Fix $2.", "/c a b c\nd", "Fix b.\n\na c\nd"],
  ["Pay $10, print \\$1, !`rm x`", "/c", "Pay $10, print $1, !`rm x`"],
  ["On $1: $2.", '/c x\n\n<file path="/a">\n$1\n</file>', 'On x: .\n\n<file path="/a">\n$1\n</file>'],
])("fills %j from %j", async (template, text, prompt) => {
  expect(await expandCommand(placeWith({ ".tiller/commands/c.md": template }), text)).toBe(prompt);
});

const FILES = {
  ".git/HEAD": "",
  ".tiller/commands/same.md": "the project's",
  ".tiller/commands/git/tidy up.MD": "# Tidy",
  ".tiller/commands/compact.md": "reserved",
  ".tiller/commands/notes.txt": "no command",
  ".claude/commands/same.md": "Claude's",
  ".claude/commands/claude.md": "c",
  ".opencode/command/oc.md": "o",
  ".pi/prompts/pi.md": "p",
  "../home/.tiller/commands/same.md": "the person's",
  "../home/.tiller/commands/mine.md": "m",
  "../home/.codex/prompts/codex.md": "x",
  "app/a": "",
};

test("the native agent has every agent's commands, others only Tiller's, and the nearest counts", async () => {
  const place = placeWith(FILES);
  place.cwd = join(place.cwd, "app");
  const names = async (agent) => (await listCommands({ ...place, agent })).map(({ name }) => name);
  expect(await names("native")).toEqual(["claude", "codex", "git:tidy-up", "mine", "oc", "pi", "same"]);
  expect(await names("claude")).toEqual(["git:tidy-up", "mine", "same"]);
  expect(await expandCommand(place, "/same")).toBe("the project's");
  expect(await expandCommand(place, "/git:tidy-up")).toBe("# Tidy");
  expect(await expandCommand({ ...place, agent: "claude" }, "/claude")).toBeUndefined();
});

test("a text that names no command stays, and one that cannot name any touches no file", async () => {
  const place = placeWith(FILES);
  for (const text of ["/unknown x", "/same.md", "/notes"]) expect(await expandCommand(place, text)).toBeUndefined();
  for (const text of ["same", " /same", "/usr/bin/env fails", "/../same", "/compact now", "/"]) {
    expect(await expandCommand({ ...place, files: undefined }, text)).toBeUndefined();
  }
});

test.each(SAVINGS)("reads a command saved with %s", async (_, save) => {
  const text = "---\ndescription: Café\nargument-hint: [file]\n---\nA é\n$1\n";
  const place = placeWith({ ".tiller/commands/c.md": save(text) });
  expect(await listCommands(place)).toEqual([{ name: "c", description: "Café", hint: "[file]" }]);
  expect(await expandCommand(place, "/c x")).toBe("A é\nx");
});

test.each([
  ["has no text", "---\ndescription: x\n---\n"],
  ["is over the limit of 1 MB", "x".repeat(1_000_001)],
  ["would make a message over the limit", "$@ ".repeat(100_000)],
])("refuses a command that %s", async (problem, content) => {
  const expansion = expandCommand(placeWith({ ".tiller/commands/c.md": content }), `/c ${"x".repeat(9000)}`);
  await expect(expansion).rejects.toThrow(`commands/c.md, ${problem}`);
});

test("a project's link leads out of it only to Markdown of the same name, and a loop of folders ends", async () => {
  const place = placeWith({
    ".tiller/commands/.keep": "",
    "../key": "secret",
    "../s.md": "shared",
    "../diary.md": "secret",
  });
  const link = (target, name) => symlinkSync(target, join(place.cwd, ".tiller/commands", name));
  link("../../../key", "key.md");
  link("../../../s.md", "s.md");
  link("../../../diary.md", "review.md");
  link(".", "loop");
  expect((await listCommands(place)).map(({ name }) => name)).toEqual(["loop:loop:s", "loop:s", "s"]);
  expect(await expandCommand(place, "/key")).toBeUndefined();
  await expect(expandCommand(place, "/review")).rejects.toThrow("a file of another name");
});
