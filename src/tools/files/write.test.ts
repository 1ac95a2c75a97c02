import { readdirSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { applyPatch } from "diff";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { toolBench } from "../../../test/support/tool-context.ts";
import { hashOfFile } from "../changes/versions.ts";
import { MAX_DIFF_BYTES } from "../limits.ts";

test("plans without touching anything, then leaves the file at the planned hash", async () => {
  const bench = toolBench();
  const path = join(bench.cwd, "new/a.txt");
  const plan = await bench.plan("write", { path: "new/a.txt", content: "hi\n" });
  expect(await hashOfFile(bench.context.system.files, path)).toBeNull();
  const result = await plan.run();
  const after = await hashOfFile(bench.context.system.files, path);
  expect(plan.files).toEqual([{ path, before: null, after }]);
  expect(result).toMatchObject({ status: "ok", seen: { [path]: after }, diff: plan.diff });
  expect(plan.diff).toBe("--- /dev/null\n+++ b/new/a.txt\n@@ -0,0 +1,1 @@\n+hi\n");
});

test.each<[string, BufferEncoding, string, string]>([
  ["uniform CRLF", "utf8", "a\r\nb\r\n", "é\r\nx\r\n"],
  ["a byte order mark", "utf8", "\uFEFFa\n", "\uFEFFé\nx\n"],
  ["UTF-16", "utf16le", "\uFEFFa\r\n", "\uFEFFé\r\nx\r\n"],
  ["nothing of mixed endings", "utf8", "a\r\nb\n", "é\nx\n"],
])("overwriting keeps %s", async (_, encoding, before, after) => {
  const bench = toolBench({ a: Buffer.from(before, encoding) });
  await bench.call("read", { path: "a" });
  await bench.call("write", { path: "a", content: "é\nx\n" });
  expect(bench.bytes("a")).toEqual(Buffer.from(after, encoding));
});

test("refuses a file that changed since it was read, until it is read again or is gone", async () => {
  const bench = toolBench({ a: "one" });
  const write = () => bench.call("write", { path: "a", content: "mine" });
  await bench.call("read", { path: "a" });
  bench.put("a", "one two");
  expect((await write()).output).toContain("changed since you last read it");
  expect((await bench.call("edit", { path: "a", oldText: "one", newText: "1" })).output).toContain("changed since");
  await bench.call("read", { path: "a" });
  expect((await write()).status).toBe("ok");
  rmSync(join(bench.cwd, "a"));
  expect((await write()).status).toBe("ok");
});

test("refuses a file that changed while the call waited for approval", async () => {
  const bench = toolBench({ a: "one" });
  await bench.call("read", { path: "a" });
  const plan = await bench.plan("write", { path: "a", content: "mine" });
  bench.put("a", "theirs");
  await expect(plan.run()).rejects.toThrow("nothing was written");
  expect(bench.text("a")).toBe("theirs");
});

test("refuses when a folder became a link while the call waited for approval", async () => {
  const bench = toolBench({ "sub/keep": "" });
  const plan = await bench.plan("write", { path: "sub/a", content: "mine" });
  renameSync(join(bench.cwd, "sub"), join(bench.root, "outside"));
  symlinkSync("../outside", join(bench.cwd, "sub"));
  await expect(plan.run()).rejects.toThrow("nothing was written");
  expect(readdirSync(join(bench.root, "outside"))).toEqual(["keep"]);
});

test("of two threads that write one file at once, only the first succeeds", async () => {
  const [one, other] = [toolBench({ a: "old" }), toolBench()];
  const path = join(one.cwd, "a");
  for (const bench of [one, other]) await bench.call("read", { path });
  const plans = [await one.plan("write", { path, content: "1" }), await other.plan("write", { path, content: "2" })];
  const outcomes = await Promise.allSettled(plans.map((plan) => plan.run()));
  expect(outcomes.map(({ status }) => status)).toEqual(["fulfilled", "rejected"]);
  expect(one.text("a")).toBe("1");
});

test("says when a file stands where a folder is needed", async () => {
  const { output } = await toolBench({ a: "" }).call("write", { path: "a/b", content: "" });
  expect(output).toContain("a part of its path is a file");
});

test("the diff turns the old text into the new", async () => {
  const bench = toolBench();
  const text = fc.array(fc.constantFrom("a\n", "b\n", "\n", "c"), { maxLength: 12 }).map((parts) => parts.join(""));
  const property = fc.asyncProperty(text, text, text, text, async (start, old, fresh, end) => {
    bench.put("a", start + old + end);
    await bench.call("read", { path: "a" });
    const { diff = "" } = await bench.plan("write", { path: "a", content: start + fresh + end });
    expect(applyPatch(start + old + end, diff)).toBe(start + fresh + end);
  });
  await fc.assert(property, { seed: 3, numRuns: 300 });
});

test("the diff of a large file is exact for a small change, and bounded for a rewrite", async () => {
  const lines = Array.from({ length: 300_000 }, (_, index) => `😀 ${index + 1}\n`);
  const bench = toolBench();
  await bench.call("write", { path: "a", content: lines.join("") });
  const small = await bench.plan("write", { path: "a", content: lines.with(199_999, "x\n").join("") });
  expect(small.diff).toContain("@@ -199997,7 +199997,7 @@");
  const { diff = "" } = await bench.plan("write", { path: "a", content: lines.toReversed().join("") });
  expect(Buffer.byteLength(diff)).toBeLessThanOrEqual(MAX_DIFF_BYTES);
  expect(diff).toContain("bytes dropped");
  expect(diff.isWellFormed()).toBe(true);
});
