import { describe, expect, test } from "vitest";
import { IMAGES } from "../../../test/support/images.ts";
import { toolBench } from "../../../test/support/tool-context.ts";

const patch = (...lines: string[]) => ({ patch: ["*** Begin Patch", ...lines, "*** End Patch"].join("\n") });
const LONG = Array.from({ length: 2600 }, (_, index) => `line ${index + 1}\n`).join("");
const read = (offset?: number, limit?: number) => ["read", { path: "a", offset, limit }];
const EDIT = ["edit", { path: "a", oldText: "line 2600", newText: "end" }];

describe.each([
  ["write", "write", { path: "a", content: "new\n" }],
  ["an added file", "apply_patch", patch("*** Add File: a", "+new")],
  ["a deletion", "apply_patch", patch("*** Delete File: a")],
  ["a deletion and an added file", "apply_patch", patch("*** Delete File: a", "*** Add File: a", "+new")],
  ["a move", "apply_patch", patch("*** Update File: other", "*** Move to: a")],
])("%s", (_, tool, input) => {
  async function after(content, calls) {
    const bench = toolBench({ a: content, other: "other\n" });
    bench.context.redact = (text) => text.replaceAll("sk-made-up", "[hidden KEY]");
    for (const [name, given] of calls) await bench.call(name, given);
    return bench;
  }

  test.each([
    ["never read", LONG, [], "Read it first"],
    ["read in part", LONG, [read()], "Read on from offset 2001"],
    ["read with a gap", LONG, [read(1, 1000), read(1002)], "Read on from offset 1001"],
    ["read past its end", LONG, [read(2601)], "Read it first"],
    ["only edited", LONG, [read(), EDIT], "Read it first"],
    ["cut at 50 KB", `${"x".repeat(999)}\n`.repeat(60), [read()], "Read on from offset 50"],
    ["shown with a line clipped", `a\n${"x".repeat(4001)}\n`, [read()], "too long for read"],
    ["binary", "\0\0\0", [read()], "binary file"],
    ["shown with a key hidden", "KEY=sk-made-up\n", [read()], "holds a key"],
  ])("does not replace a file that was %s", async (_, content, calls, message) => {
    const bench = await after(content, calls);
    const before = bench.bytes("a");
    expect(await bench.call(tool, input)).toEqual({ status: "error", output: expect.stringContaining(message) });
    expect([bench.bytes("a"), bench.text("other")]).toEqual([before, "other\n"]);
  });

  test.each([
    ["read in pieces, in any order", LONG, [read(2001), read(1, 1500), read(1000, 1001)]],
    ["read whole and then edited", LONG, [read(), read(2001), EDIT]],
    ["written by the model", "", [["write", { path: "a", content: LONG }]]],
    ["empty", "", []],
    ["shown as an image", IMAGES.png.bytes, [read()]],
  ])("replaces a file that was %s", async (_, content, calls) => {
    expect(await (await after(content, calls)).call(tool, input)).toMatchObject({ status: "ok" });
  });
});

test("pieces of two versions do not add up to one", async () => {
  const bench = toolBench({ a: LONG });
  await bench.call(...read());
  bench.put("a", `first\n${LONG}`);
  await bench.call(...read(2001));
  expect((await bench.call("write", { path: "a", content: "new" })).output).toContain("Read it first");
});

test("a file that is moved is as well known as it was", async () => {
  const bench = toolBench({ a: "a\n", b: "b\n" });
  await bench.call(...read());
  await bench.call(
    "apply_patch",
    patch("*** Update File: a", "*** Move to: c", "*** Update File: b", "*** Move to: d"),
  );
  const statusOf = async (path) => (await bench.call("write", { path, content: "new" })).status;
  expect([await statusOf("c"), await statusOf("d")]).toEqual(["ok", "error"]);
});
