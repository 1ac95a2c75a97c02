import * as fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "../../../test/support/tool-context.ts";
import { realFiles } from "./files.ts";

test("a write makes missing folders, keeps the mode and leaves no temporary file", async () => {
  const folder = join(scratchFolder(), "a/b");
  const path = join(folder, "run.sh");
  await realFiles.write(path, Buffer.from("one"), "first");
  fs.chmodSync(path, 0o751);
  await realFiles.write(path, Buffer.from("two"), "second");
  expect(fs.readFileSync(path, "utf8")).toBe("two");
  expect(fs.statSync(path).mode & 0o777).toBe(0o751);
  expect(await realFiles.list(folder)).toEqual(["run.sh"]);
});

test("repeating a write clears what a crash left of it", async () => {
  const folder = scratchFolder();
  fs.writeFileSync(join(folder, ".tiller-tag.tmp"), "half");
  await realFiles.write(join(folder, "a"), Buffer.from("whole"), "tag");
  expect(await realFiles.list(folder)).toEqual(["a"]);
});

test("a write that fails leaves nothing behind", async () => {
  const folder = scratchFolder();
  fs.mkdirSync(join(folder, "taken"));
  await expect(realFiles.write(join(folder, "taken"), Buffer.from("x"), "tag")).rejects.toThrow();
  expect(await realFiles.list(folder)).toEqual(["taken"]);
});

test.skipIf(process.getuid?.() === 0)("a read-only file is not replaced", async () => {
  const path = join(scratchFolder(), "a");
  fs.writeFileSync(path, "old", { mode: 0o444 });
  await expect(realFiles.write(path, Buffer.from("new"), "tag")).rejects.toMatchObject({ code: "EACCES" });
});

test("a read gives the asked range, and less at the end", async () => {
  const path = join(scratchFolder(), "a");
  fs.writeFileSync(path, "abcdef");
  expect(String(await realFiles.read(path, 1, 3))).toBe("bcd");
  expect(String(await realFiles.read(path, 4, 10))).toBe("ef");
  expect(await realFiles.stat(join(path, "below"))).toBeUndefined();
});

test("a link to a file that does not exist yet leads where the system would write", async () => {
  const folder = scratchFolder();
  fs.mkdirSync(join(folder, "far/deep"), { recursive: true });
  fs.symlinkSync("far/deep", join(folder, "hop"));
  fs.symlinkSync("hop/../new", join(folder, "link"));
  expect(await realFiles.realPath(join(folder, "link"))).toBe(join(folder, "far/new"));
  expect(await realFiles.realPath(join(folder, "hop/x/y"))).toBe(join(folder, "far/deep/x/y"));
});

test("a loop of links is an error", async () => {
  const folder = scratchFolder();
  fs.symlinkSync("missing/../loop", join(folder, "loop"));
  await expect(realFiles.realPath(join(folder, "loop"))).rejects.toThrow("symbolic links");
});
