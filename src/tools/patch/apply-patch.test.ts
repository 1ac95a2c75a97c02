import { chmodSync, lstatSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join, relative } from "node:path";
import { structuredPatch } from "diff";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { toolBench } from "../../../test/support/tool-context.ts";
import { reconcile } from "../changes/reconcile.ts";
import { applyPatch } from "./apply-patch.ts";

const patchOf = (...lines: string[]) => ({ patch: ["*** Begin Patch", ...lines, "*** End Patch"].join("\n") });
const update = (...lines: string[]) => patchOf("*** Update File: a", ...lines);

/** Every file's text, and null for an empty folder. */
function tree({ cwd }) {
  const entries = readdirSync(cwd, { recursive: true, withFileTypes: true }).flatMap((entry) => {
    const path = join(entry.parentPath, entry.name);
    if (!entry.isDirectory()) return [[relative(cwd, path), readFileSync(path, "utf8")]];
    return readdirSync(path).length === 0 ? [[relative(cwd, path), null]] : [];
  });
  return Object.fromEntries(entries);
}

/** Runs `before` ahead of each write or deletion, with how many there have been. */
function onWrite({ context }, before: (count: number) => void) {
  const { files } = context.system;
  let count = 0;
  const watched =
    (name) =>
    async (...args) => {
      await before(count++);
      return files[name](...args);
    };
  context.system.files = { ...files, write: watched("write"), remove: watched("remove") };
  return () => Object.assign(context.system, { files });
}

const PROJECT = { a: "one\ntwo\n", b: "bee\n", gone: "bye\n", gone2: "bye\n" };
const EVERYTHING = patchOf(
  ...["*** Delete File: gone", "*** Update File: a", "@@", " one", "-two", "+2"],
  ...["*** Update File: b", "*** Move to: sub/c", "-bee", "+sea", "*** Add File: b", "+new b"],
  ...["*** Add File: new/deep/d", "+$&-$$", "", "+end", "", "*** Delete File: gone2"],
);
const PATCHED = { a: "one\n2\n", "sub/c": "sea\n", b: "new b\n", "new/deep/d": "$&-$$\n\nend\n" };
const WRITES = [0, 1, 2, 3, 4, 5];

/** The model has read the files that it is to delete. */
async function projectBench() {
  const bench = toolBench(PROJECT);
  for (const path of ["gone", "gone2"]) await bench.call("read", { path });
  return bench;
}

test("changes, moves, adds and deletes, and says what it touches before it does", async () => {
  const bench = await projectBench();
  const paths = (await bench.accesses("apply_patch", EVERYTHING)).map(({ path }) => relative(bench.cwd, path));
  expect(paths.sort()).toEqual(["a", "b", "gone", "gone2", "new/deep/d", "sub/c"]);
  expect(applyPatch.title(EVERYTHING)).toBe("delete gone, a, b → sub/c, b, new/deep/d and 1 more");
  const { output, diff } = await bench.call("apply_patch", EVERYTHING);
  expect(tree(bench)).toEqual(PATCHED);
  expect(output).toBe("Deleted gone.\nChanged a.\nCreated b.\nMoved b to sub/c.\nCreated new/deep/d.\nDeleted gone2.");
  expect(diff).toContain("--- a/b\n+++ b/sub/c\n@@ -1,1 +1,1 @@\n-bee\n+sea\n");
  expect(diff).toContain("--- a/gone\n+++ /dev/null\n@@ -1,1 +0,0 @@\n-bye\n");
  expect((await bench.call("apply_patch", update("-2", "+3"))).status).toBe("ok");
});

const CODE = "class A:\n  def f():\n    x\nclass B:\n  def f():\n    x\n";

test.each([
  ["a header", "f\nx\ng\nx\n", ["@@ g", "-x", "+y"], "f\nx\ng\ny\n"],
  ["nested, partial headers", CODE, ["@@ class B", "@@ def f", "-    x", "+    y"], CODE.replace(/x\n$/, "y\n")],
  ["a header quoted again", "f\nx\n", ["@@ f", " f", "-x", "+y"], "f\ny\n"],
  ["one header for two hunks", "f\nx\n.\nz\n", ["@@ f", "-x", "+X", "@@ f", "-z", "+Z"], "f\nX\n.\nZ\n"],
  ["a unified diff's numbers", "f\nx", ["@@ -1,2 +1,2 @@ f", "-x", "\\ No newline at end of file", "+y"], "f\ny"],
  ["End of File", "x\n.\nx\n", ["@@", "-x", "+y", "*** End of File", ""], "x\n.\ny\n"],
  ["only new lines, before another hunk", "a\nb\n", ["@@", "+end", "@@", "-a", "+A"], "A\nb\nend\n"],
  ["only new lines under a header", "a\nb\n", ["@@ a", "+new"], "a\nnew\nb\n"],
  ["an empty file", "", ["@@", "+a"], "a\n"],
  ["every line removed", "a\n", ["-a"], ""],
  ["no last line break", "a\nb", [" b", "+c"], "a\nb\nc"],
  ["bare blank lines", "a\n\nb\n", ["", "@@", " a", "", "-b", "+B", "", ""], "a\n\nB\n"],
  ["a blank line past the end", "a\n", [" a", "", "+b"], "a\n\nb\n"],
  ["other spacing, which context keeps", "\ta  \nb\n", ["     a", "-b ", "+B"], "\ta  \nB\n"],
  ["plain punctuation", "“a” – b\nc\n", [' "a" - b', "-c", "+C"], "“a” – b\nC\n"],
  ["an exact match after a loose one", " x\nx\n", ["-x", "+y"], " x\ny\n"],
  ["context that looks like a marker", "*** Add File: z\nx\n", [" *** Add File: z", "-x"], "*** Add File: z\n"],
])("applies a hunk with %s", async (_, before, lines, after) => {
  const bench = toolBench({ a: before });
  expect(await bench.call("apply_patch", update(...lines))).toMatchObject({ status: "ok" });
  expect(tree(bench)).toEqual({ a: after });
});

test.each([
  ["<<'EOF'\n", "\nEOF\n"],
  ['apply_patch <<"PATCH"\n', "\nPATCH"],
  ["```diff\n", "\n```"],
  ["\n  ", "  \n\n"],
])("takes a patch wrapped in %j, also with CRLF", async (start, end) => {
  const bench = toolBench({ a: "x\n" });
  await bench.call("apply_patch", { patch: (start + update("-x", "+y").patch + end).replaceAll("\n", "\r\n") });
  expect(bench.text("a")).toBe("y\n");
});

test.each<[string, BufferEncoding, string, string]>([
  ["CRLF and a byte order mark", "utf8", "\uFEFFb\r\nz\r\n", "\uFEFFé\r\nB\r\nz\r\n"],
  ["mixed endings", "utf8", "a\r\nb\nc\rd\n", "a\r\né\nB\nc\rd\n"],
  ["CR", "utf8", "a\rb\rz", "a\ré\rB\rz"],
  ["UTF-16", "utf16le", "\uFEFFa\r\nb", "\uFEFFa\r\né\r\nB"],
])("keeps %s, also through a move", async (_, encoding, before, after) => {
  const bench = toolBench({ a: Buffer.from(before, encoding) });
  await bench.call("apply_patch", update("*** Move to: b", "-b", "+é", "+B"));
  expect(bench.bytes("b")).toEqual(Buffer.from(after, encoding));
});

test("keeps the bytes of a file that is not Unicode, also through a move", async () => {
  const bench = toolBench({ a: Buffer.from("à\nb\n", "latin1") });
  await bench.call("apply_patch", update("*** Move to: b", " à", "-b", "+B"));
  expect(bench.bytes("b")).toEqual(Buffer.from("à\nB\n", "latin1"));
});

test("changes an executable through a link and keeps both, but does not delete or move a link", async () => {
  const bench = toolBench({ run: "x\n" });
  chmodSync(join(bench.cwd, "run"), 0o755);
  symlinkSync("run", join(bench.cwd, "a"));
  await bench.call("apply_patch", update("-x", "+y", "*** Update File: run", "-y", "+z"));
  for (const patch of [patchOf("*** Delete File: a"), update("*** Move to: b")]) {
    expect((await bench.call("apply_patch", patch)).output).toContain("a is a symbolic link");
  }
  expect(tree(bench)).toEqual({ a: "z\n", run: "z\n" });
  expect(statSync(join(bench.cwd, "run")).mode & 0o777).toBe(0o755);
  expect(lstatSync(join(bench.cwd, "a")).isSymbolicLink()).toBe(true);
});

test.each([
  ["a: hunk 2 (patch line 7) does not apply. Its lines are not in the file.", ["-one", "+1", "@@", "-twofold"]],
  ["The nearest match is:\n2\ttwo", ["-two!"]],
  ["at line 1, but must be after line 2", ["-two", "@@", "-one"]],
  ["at line 1, but must be at the end of the file", ["-one", "*** End of File"]],
  ['No line matches its header, "nowhere"', ["@@ nowhere", "-one"]],
  ['Line 5 of the patch, "one": each line of a hunk', ["one", "-two"]],
  ['no line after it begins with "+" or "-"', [" one"]],
  ['"text": each line of a new file', ["-one", "*** Add File: n", "text"]],
  ["missing does not exist", ["-one", "*** Delete File: missing"]],
  ["sub is a folder", ["-one", "*** Delete File: sub"]],
  ["binary is a binary file", ["-one", "*** Update File: binary", "+x"]],
  ["b was not replaced", ["*** Move to: b"]],
  ["b was not replaced", ["-one", "*** Add File: b", "+x"]],
  ["replace first, which it has just written", ["*** Move to: first"]],
  ["after it has deleted or moved it", ["*** Move to: c", "*** Update File: a", "-one"]],
  ["Use two patches", ["*** Move to: c", "*** Update File: b", "*** Move to: a"]],
])("changes nothing, and says: %s", async (message, lines) => {
  const files = { ...PROJECT, "sub/x": "", binary: "\0\0\0" };
  const bench = toolBench(files);
  const result = await bench.call("apply_patch", patchOf("*** Add File: first", "+1", "*** Update File: a", ...lines));
  expect(result).toEqual({ status: "error", output: expect.stringContaining(message) });
  expect(tree(bench)).toEqual(files);
});

test("refuses a patch that is cut short, of another format, or of too many files", async () => {
  const access = (input) => toolBench().accesses("apply_patch", input);
  await expect(access({ patch: "*** Begin Patch\n*** Add File: a\n+x" })).rejects.toThrow('"*** End Patch"');
  await expect(access({ patch: "--- a/a\n+++ b/a" })).rejects.toThrow('"*** Begin Patch"');
  const many = Array.from({ length: 201 }, (_, index) => `*** Add File: ${index}`);
  await expect(access(patchOf(...many))).rejects.toThrow("at most 200 files");
});

test("replaces a file that the model has read, and shows what is lost", async () => {
  const bench = toolBench({ a: "a\n", b: "b\n", c: "c\r\n" });
  for (const path of ["b", "c"]) await bench.call("read", { path });
  const { diff } = await bench.call(
    "apply_patch",
    update("*** Move to: b", "*** Delete File: c", "*** Add File: c", "+C"),
  );
  expect(tree(bench)).toEqual({ b: "a\n", c: "C\r\n" });
  expect(diff).toContain("--- a/b\n+++ /dev/null\n@@ -1,1 +0,0 @@\n-b\n");
});

test("the diff of a large patch still shows every file", async () => {
  const big = (name) => [`*** Add File: ${name}`, ...Array(3000).fill(`+${name.repeat(10)}`)];
  const { diff } = await toolBench().plan(
    "apply_patch",
    patchOf(...big("one"), "*** Add File: s", "+s", ...big("two")),
  );
  expect(diff).toMatch(/\+\+\+ b\/one\n.*dropped.*\n--- \/dev\/null\n\+\+\+ b\/s\n.*\+s\n.*\+\+\+ b\/two\n/s);
  expect(Buffer.byteLength(diff)).toBeLessThanOrEqual(50_000);
});

test("writes nothing when its last file changed while the call waited for approval", async () => {
  const bench = await projectBench();
  const plan = await bench.plan("apply_patch", EVERYTHING);
  bench.put("gone2", "theirs");
  await expect(plan.run()).rejects.toThrow("gone2 has changed");
  expect(tree(bench)).toEqual({ ...PROJECT, gone2: "theirs" });
});

const diskFull = () => Promise.reject(Object.assign(new Error("full"), { code: "ENOSPC" }));

test.each(WRITES)("puts everything back when write %i fails", async (failing) => {
  const bench = await projectBench();
  onWrite(bench, (count) => count === failing && diskFull());
  const result = await bench.call("apply_patch", EVERYTHING);
  expect(result).toEqual({
    status: "error",
    output: expect.stringContaining("the disk is full. No file was changed."),
  });
  expect(tree(bench)).toEqual(PROJECT);
});

test("a file keeps its mode when it is moved, or deleted and put back", async () => {
  const bench = await projectBench();
  const modeOf = (name) => statSync(join(bench.cwd, name)).mode & 0o777;
  chmodSync(join(bench.cwd, "b"), 0o750);
  chmodSync(join(bench.cwd, "gone"), 0o600);
  onWrite(bench, (count) => count === 5 && diskFull());
  expect((await bench.call("apply_patch", EVERYTHING)).status).toBe("error");
  expect([modeOf("b"), modeOf("gone")]).toEqual([0o750, 0o600]);
  await bench.call("apply_patch", EVERYTHING);
  expect(modeOf("sub/c")).toBe(0o750);
});

test("names what could not be put back, and keeps the only copy of a moved file", async () => {
  const bench = await projectBench();
  onWrite(bench, (count) => (count === 3 || count === 4) && diskFull());
  const result = await bench.call("apply_patch", EVERYTHING);
  expect(result).toEqual({ status: "unknown", output: expect.stringContaining("not be put back: sub/c, a, b.") });
  expect(bench.text("sub/c")).toBe("sea\n");
});

describe("after a crash", () => {
  async function crashedBefore(write: number, input = EVERYTHING) {
    const bench = await projectBench();
    const crash = Promise.withResolvers();
    const restart = onWrite(bench, (count) => count === write && new Promise(() => crash.resolve()));
    const plan = await bench.plan("apply_patch", input);
    await Promise.race([plan.run(), crash.promise]);
    restart();
    const call = { tool: "apply_patch", title: "the files", input };
    const recover = async () => {
      const reports = [];
      await reconcile({
        signal: bench.context.signal,
        openCalls: () => [{ id: "operation", call, prepared: { recovery: "reconcile", files: plan.files } }],
        toolContext: () => bench.context,
        report: async (report) => reports.push(report),
      });
      return reports[0];
    };
    return { ...bench, recover };
  }

  test.each([...WRITES, 6])("before write %i, the rest is written", async (write) => {
    const bench = await crashedBefore(write);
    const { status, seen, sightings } = await bench.recover();
    expect([status, Object.keys(seen).length]).toEqual(["ok", 4]);
    const bases = sightings.map(({ path, base }) =>
      [path, base?.path].map((each) => each && relative(bench.cwd, each)),
    );
    expect(Object.fromEntries(bases)).toStrictEqual({ a: "a", "sub/c": "b", b: undefined, "new/deep/d": undefined });
    expect(tree(bench)).toEqual(PATCHED);
  });

  test("a move whose source is written again as it was is finished too", async () => {
    const bench = await crashedBefore(0, patchOf("*** Update File: b", "*** Move to: c", "*** Add File: b", "+bee"));
    expect((await bench.recover()).status).toBe("ok");
    expect(tree(bench)).toEqual({ ...PROJECT, c: "bee\n" });
  });

  test.each(["sub/c", "gone2"])("nothing more is touched when %s is at neither hash", async (name) => {
    const bench = await crashedBefore(2);
    bench.put(name, "theirs");
    const found = tree(bench);
    expect((await bench.recover()).status).toBe("unknown");
    expect(tree(bench)).toEqual(found);
  });

  test("a half that cannot be finished is not reported as having had no effect", async () => {
    const bench = await crashedBefore(2);
    bench.stop();
    expect(await bench.recover()).toMatchObject({ status: "unknown", output: expect.stringContaining("half done") });
  });
});

test("a patch made from any two versions turns one into the other, however the file is saved", async () => {
  const bench = toolBench();
  const words = fc.constantFrom("a", "é 😀", "  x", "@@", "+", "-", "*** End Patch", "$&");
  const edits = fc.array(fc.tuple(fc.constantFrom("keep", "keep", "keep", "drop", "add"), words), { maxLength: 25 });
  const saving = fc.record({
    ending: fc.constantFrom("\n", "\r\n", "\r"),
    mark: fc.boolean(),
    encoding: fc.constantFrom("utf8", "utf16le"),
    isFinished: fc.boolean(),
    context: fc.integer({ min: 1, max: 3 }),
  });
  const property = fc.asyncProperty(edits, saving, async (steps, { ending, mark, encoding, isFinished, context }) => {
    // Numbered, so that a hunk fits in only one place.
    const without = (step) => [
      "first",
      ...steps.flatMap(([kind, text], at) => (kind === step ? [] : `${text}${at}`)),
      "last",
    ];
    const [before, after] = [without("add"), without("drop")];
    const saved = (lines) =>
      Buffer.from(
        (mark || encoding !== "utf8" ? "\uFEFF" : "") + lines.join(ending) + (isFinished ? ending : ""),
        encoding,
      );
    const { hunks } = structuredPatch("", "", `${before.join("\n")}\n`, `${after.join("\n")}\n`, "", "", { context });
    fc.pre(hunks.length > 0);
    bench.put("a", saved(before));
    await (await bench.plan("apply_patch", update(...hunks.flatMap(({ lines }) => ["@@", ...lines])))).run();
    expect(bench.bytes("a")).toEqual(saved(after));
  });
  await fc.assert(property, { seed: 6, numRuns: 150 });
});
