import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { toolBench } from "../../../test/support/tool-context.ts";
import { MODES } from "../../thread/events.ts";
import type { Access } from "../tool.ts";
import { judge } from "./policy.ts";

const scope = { cwd: "/p", home: "/p/state", outputFolder: "/out/t" };
const read = (path: string): Access => ({ type: "read", path });
const edit = (path: string, named = path): Access => ({ type: "edit", path, named });
const GUARDED = "refuse ask ask allow";

test.each<[Access, string]>([
  [read("/p"), "allow allow allow allow"],
  [read("/p/..a"), "allow allow allow allow"],
  [read("/out/t/1.txt"), "allow allow allow allow"],
  [read("/out/other/1.txt"), GUARDED],
  [read("/p2/a"), GUARDED],
  [edit("/p/a"), "refuse ask allow allow"],
  [edit("/p/.github/.gitignore"), "refuse ask allow allow"],
  [edit("/elsewhere", "/p/link"), GUARDED],
  [edit("/out/t/1.txt"), GUARDED],
  [edit("/p/sub/.git"), GUARDED],
  [edit("/p/.GIT/config"), GUARDED],
  [edit("/p/.tiller/config.json", "/p/link"), GUARDED],
  [edit("/p/hooks/pre-commit", "/p/.git/hooks/pre-commit"), GUARDED],
  [edit("/p/state/config.json"), GUARDED],
  [{ type: "command", command: "ls" }, GUARDED],
])("%j in the modes read, ask, edit and full: %s", (access, verdicts) => {
  expect(MODES.map((mode) => judge(access, { ...scope, mode }).verdict).join(" ")).toBe(verdicts);
});

test("a guarded name above the folder does not guard what is in it", () => {
  expect(judge(edit("/.git/p/a"), { ...scope, cwd: "/.git/p", mode: "edit" })).toEqual({ verdict: "allow" });
});

test.each([
  ["link/x", "outside/deep/x"],
  ["link/../x", "project/x"],
  ["missing/../link/x", "outside/deep/x"],
  ["~/x", "home/x"],
])("the file judged for %s is the file written", async (path, real) => {
  const bench = toolBench({ "../outside/deep/keep": "" });
  symlinkSync(join(bench.root, "outside/deep"), join(bench.cwd, "link"));
  expect(await bench.access("write", { path, content: "hi" })).toMatchObject({ path: join(bench.root, real) });
  await bench.call("write", { path, content: "hi" });
  expect(bench.text(`../${real}`)).toBe("hi");
});
