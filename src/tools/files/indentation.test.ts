import { expect, test } from "vitest";
import { toolBench } from "../../../test/support/tool-context.ts";

const CODE = "def f():\n    if a:\n        b()\n    c()\n";
const TABS = CODE.replaceAll("    ", "\t");
const withLines = (code: string, added: string) => code.replace("b()\n", `b()\n${added}\n`);

async function patched(code: string, lines: string[]) {
  const bench = toolBench({ a: code });
  const patch = ["*** Begin Patch", "*** Update File: a", "@@", ...lines, "*** End Patch"].join("\n");
  return { ...(await bench.call("apply_patch", { patch })), text: bench.text("a") };
}

test.each([
  ["four spaces short", CODE, [" if a:", "     b()", "+    new()"], "        new()"],
  ["short, with a new depth", CODE, [" b()", "+if x:", "+", "+    y()"], "        if x:\n\n            y()"],
  ["too deep", CODE, ["             b()", "+        new()"], "    new()"],
  ["in spaces for tabs", TABS, ["     if a:", "         b()", "+        new()"], "\t\tnew()"],
  [
    "with no sign on its context",
    CODE,
    ["    if a:", "-        b()", "+        b()", "+        new()"],
    "        new()",
  ],
])("a hunk that is %s is indented to fit", async (_, code, lines, added) => {
  expect(await patched(code, lines)).toMatchObject({
    output: expect.stringContaining("indented to fit"),
    text: withLines(code, added),
  });
});

test.each([
  ["flattened", CODE, [" if a:", " b()", "+new()"]],
  ["shifted unevenly", CODE, ["   if a:", "     b()", "+      new()"]],
  ["in spaces for tabs, with a new depth", TABS, ["         b()", "+            new()"]],
  ["too deep for one of its new lines", CODE, ["             b()", "+new()"]],
  ["one space short, which may be its sign", CODE, ["        b()", "+        new()"]],
])("a hunk that is %s is refused, and the file's lines are shown", async (_, code, lines) => {
  expect(await patched(code, lines)).toEqual({
    status: "error",
    output: expect.stringMatching(/indented otherwise.*\n3\t\s+b\(\)\n/s),
    text: code,
  });
});

test.each([
  ["    b()", "    b()\n    new()"],
  ["b()", "b()\nnew()"],
  ["b()\n", "new()\n    b()\n"],
  ["b()\n", ""],
])("an edit of %j to %j, which matches inside the indentation, is refused", async (oldText, newText) => {
  const bench = toolBench({ a: CODE });
  expect((await bench.call("edit", { path: "a", oldText, newText })).output).toContain("less indentation than line 3");
  expect(bench.text("a")).toBe(CODE);
});

test.each([
  ["    b()", "    new()"],
  ["b()", "b()\n        new()"],
  ["        b()", "        b()\n    new()"],
  ["if a:\n        b()", "if a:\n        b()\ndef g():"],
  ["a:", "(\na):"],
])("an edit of %j to %j is made as it is given", async (oldText, newText) => {
  const bench = toolBench({ a: CODE });
  await bench.call("edit", { path: "a", oldText, newText });
  expect(bench.text("a")).toBe(CODE.replace(oldText, newText));
});
