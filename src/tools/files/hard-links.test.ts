import { linkSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { toolBench } from "../../../test/support/tool-context.ts";
import { reconcile } from "../changes/reconcile.ts";

const NAMES = ["a", "b", "sub/c"];
const EDIT = { path: "a", oldText: "old", newText: "new" };
const patch = (...lines: string[]) => ({ patch: ["*** Begin Patch", ...lines, "*** End Patch"].join("\n") });
const CHANGES = [
  ["edit", EDIT],
  ["write", { path: "a", content: "new\n" }],
  ["apply_patch", patch("*** Update File: a", "-old", "+new", "*** Add File: sub/keep", "+kept")],
] as const;

async function linkedBench() {
  const bench = toolBench({ a: "old\n", "sub/keep": "" });
  const pathOf = (name) => join(bench.cwd, name);
  for (const name of NAMES.slice(1)) linkSync(pathOf("a"), pathOf(name));
  await bench.call("read", { path: "a" });
  const expectOneFile = (text) => {
    const { ino } = statSync(pathOf("a"));
    expect(NAMES.map((name) => [bench.text(name), statSync(pathOf(name)).ino])).toEqual(NAMES.map(() => [text, ino]));
    expect(readdirSync(bench.cwd, { recursive: true }).sort()).toEqual(["a", "b", "sub", "sub/c", "sub/keep"]);
  };
  /** Runs `instead` in the place of one write or link, counting from 0. */
  const interrupt = (number, instead) => {
    const { files } = bench.context.system;
    let count = 0;
    const watched =
      (name) =>
      (...args) =>
        count++ === number ? instead() : files[name](...args);
    bench.context.system.files = { ...files, write: watched("write"), link: watched("link") };
    return () => Object.assign(bench.context.system, { files });
  };
  return { ...bench, pathOf, expectOneFile, interrupt };
}

test.each(CHANGES)("%s changes a file under all of its names, and each name is judged", async (tool, input) => {
  const bench = await linkedBench();
  const judged = (await bench.accesses(tool, input)).map(({ path }) => path);
  expect(judged).toEqual(expect.arrayContaining(NAMES.map(bench.pathOf)));
  expect((await bench.call(tool, input)).output).toContain("a is one file with b, sub/c");
  bench.expectOneFile("new\n");
  await bench.call("write", { path: "b", content: "newer\n" });
  bench.expectOneFile("newer\n");
});

test("a name outside the thread's folder keeps the old content, and the model is told", async () => {
  const bench = await linkedBench();
  linkSync(bench.pathOf("a"), bench.pathOf("../store"));
  expect((await bench.call("edit", EDIT)).output).toContain("keeps the old content");
  bench.expectOneFile("new\n");
  expect(bench.text("../store")).toBe("old\n");
});

test.each(CHANGES.flatMap((change) => [0, 1, 2].map((step) => [change[0], step, change[1]])))(
  "%s is finished after a crash before step %i, and no name ever has half a file",
  async (tool, step, input) => {
    const bench = await linkedBench();
    const crash = Promise.withResolvers();
    const restart = bench.interrupt(step, () => new Promise(() => crash.resolve()));
    const plan = await bench.plan(tool, input);
    await Promise.race([plan.run(), crash.promise]);
    restart();
    expect(NAMES.map(bench.text)).toEqual(NAMES.map((_, index) => (index < step ? "new\n" : "old\n")));
    const reports = [];
    const prepared = { recovery: "reconcile", files: plan.files };
    await reconcile({
      signal: bench.context.signal,
      openCalls: () => [{ id: "operation", call: { tool, title: "a", input }, prepared }],
      toolContext: () => bench.context,
      report: async (report) => reports.push(report),
    });
    expect(reports).toMatchObject([{ status: "ok" }]);
    bench.expectOneFile("new\n");
  },
);

test.each([0, 1, 2, 3])("a failure at step %i puts back every name, still linked", async (step) => {
  const bench = await linkedBench();
  bench.interrupt(step, () => Promise.reject(Object.assign(new Error("full"), { code: "ENOSPC" })));
  expect((await bench.call(...CHANGES[2])).output).toContain("the disk is full. No file was changed.");
  bench.expectOneFile("old\n");
});

test.each([
  ["Name only one of them", ["*** Update File: a", "+1", "*** Update File: b", "+2"]],
  ["which a move would break", ["*** Update File: a", "*** Move to: d"]],
])("a patch is refused with: %s", async (message, lines) => {
  const bench = await linkedBench();
  expect((await bench.call("apply_patch", patch(...lines))).output).toContain(message);
  bench.expectOneFile("old\n");
});

test("deleting one name leaves the others", async () => {
  const bench = await linkedBench();
  expect((await bench.call("apply_patch", patch("*** Delete File: a"))).output).toBe("Deleted a.");
  expect([bench.text("b"), statSync(bench.pathOf("b")).nlink]).toEqual(["old\n", 2]);
});
