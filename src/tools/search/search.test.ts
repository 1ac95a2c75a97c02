import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { toolBench } from "../../../test/support/tool-context.ts";
import { MAX_GREP_MATCHES, MAX_LISTED_FILES, MAX_SEARCH_SECONDS } from "../limits.ts";

const PROJECT = {
  ".gitignore": "dist/\nsecret.ts\n",
  ".ci/run.ts": "hit\n",
  "b.ts": "miss\r\nhit\r\n",
  "dist/out.ts": "hit\n",
  "secret.ts": "hit\n",
  "src/[id]/page.tsx": "",
  "src/a.ts": "hit\n",
  "src/a.md": "hit\n",
  "src/secret.ts": "hit\n",
};

test.each([
  [{ pattern: "*.ts" }, ".ci/run.ts b.ts src/a.ts"],
  [{ pattern: "**/*" }, ".ci/run.ts .gitignore b.ts src/[id]/page.tsx src/a.md src/a.ts"],
  [{ pattern: "./*.ts" }, "b.ts"],
  [{ pattern: "src/**/*.{ts,tsx}" }, "src/[id]/page.tsx src/a.ts"],
  [{ pattern: "src/[id]/*" }, "src/[id]/page.tsx"],
  [{ pattern: "[a-b].t?" }, "b.ts src/a.ts"],
  [{ pattern: "[!a].ts" }, "b.ts"],
  [{ pattern: "*.ts", path: "src" }, "src/a.ts"],
  [{ pattern: "src/*.ts", path: "src" }, "src/a.ts"],
  [{ pattern: "/**/project/*.ts" }, "b.ts"],
  [{ pattern: "*", path: "dist" }, "dist/out.ts"],
])("glob %j lists, in order, what .gitignore allows", async (input, files) => {
  expect((await toolBench(PROJECT).call("glob", input)).output.split("\n")).toEqual(files.split(" "));
});

test.each([
  [{ pattern: "hit$" }, ".ci/run.ts:1:hit b.ts:2:hit src/a.md:1:hit src/a.ts:1:hit"],
  [{ pattern: "(?i)HIT", include: "*.ts" }, ".ci/run.ts:1:hit b.ts:2:hit src/a.ts:1:hit"],
  [{ pattern: "h(?=it)", include: "!*.ts" }, "src/a.md:1:hit"],
  [{ pattern: "hit", include: "src/**" }, "src/a.md:1:hit src/a.ts:1:hit"],
  [{ pattern: "hit", path: "secret.ts" }, "secret.ts:1:hit"],
])("grep %j gives, in order, the matches that .gitignore allows", async (input, matches) => {
  expect((await toolBench(PROJECT).call("grep", input)).output.split("\n")).toEqual(matches.split(" "));
});

test("a repository's .git is skipped, and ignore files above it do not apply", async () => {
  const bench = toolBench({ "../.gitignore": "*.md\n", ".git/HEAD": "hit", "sub/.git": "hit", "a.md": "hit" });
  expect((await bench.call("glob", { pattern: "**" })).output).toBe("a.md");
  expect((await bench.call("grep", { pattern: "hit", include: "*" })).output).toBe("a.md:1:hit");
});

test("no pattern or path is read as a flag", async () => {
  const bench = toolBench({ "--help": "--version\n", "-": "--version\n" });
  expect((await bench.call("glob", { pattern: "--help" })).output).toBe("--help");
  for (const path of ["--help", "-"]) {
    expect((await bench.call("grep", { pattern: "--version", path })).output).toBe(`${path}:1:--version`);
  }
});

test("nothing outside the judged path is listed or searched", async () => {
  const bench = toolBench({ "../outside/a": "hit" });
  symlinkSync("../outside", join(bench.cwd, "folder"));
  symlinkSync("../outside/a", join(bench.cwd, "file"));
  expect((await bench.call("grep", { pattern: "hit" })).output).toMatch(/^No matches/);
  expect((await bench.call("glob", { pattern: `${bench.root}/outside/*` })).output).toMatch(/^No files/);
  expect((await bench.call("glob", { pattern: "../outside/*" })).output).toContain("cannot lead out");
  expect(await bench.access("glob", { pattern: "*", path: "folder" })).toMatchObject({
    path: join(bench.root, "outside"),
  });
});

test("results are bounded in number and in width", async () => {
  const names = Array.from({ length: 600 }, (_, index) => `f${1000 + index}`);
  const bench = toolBench({ ...Object.fromEntries(names.map((name) => [name, "hit\n"])), wide: "😀".repeat(100_000) });
  const listed = (await bench.call("glob", { pattern: "f*" })).output.split("\n");
  expect(listed).toEqual([...names.slice(0, MAX_LISTED_FILES), expect.stringContaining("Only the first")]);
  expect((await bench.call("grep", { pattern: "hit" })).output.split("\n")).toHaveLength(MAX_GREP_MATCHES + 1);
  expect((await bench.call("grep", { pattern: "😀" })).output).toMatch(/^wide:1:😀{1,400} \[/u);
});

test("odd names and contents come through", async () => {
  const bench = toolBench({ "a\nb": Buffer.from("hit é\n", "latin1"), binary: "hit\0", ["a".repeat(200)]: "" });
  expect((await bench.call("grep", { pattern: "hit" })).output).toBe('"a\\nb":1:hit é');
  expect((await bench.call("grep", { pattern: "hit", path: "binary" })).output).toBe("binary: binary file matches");
  expect((await bench.call("glob", { pattern: `${"*a".repeat(30)}?c` })).output).toMatch(/^No files/);
});

test("a bad pattern or path is explained", async () => {
  const bench = toolBench(PROJECT);
  const error = (text: string) => ({ status: "error", output: expect.stringContaining(text) });
  expect(await bench.call("grep", { pattern: "add(" })).toEqual(error("unclosed group"));
  expect(await bench.call("grep", { pattern: "a", path: "nowhere" })).toEqual(error("does not exist"));
  expect(await bench.call("glob", { pattern: "{a,b}".repeat(30) })).toEqual(error("limit"));
});

test.each(["stop", "time limit"])("a search that hangs is ended by a %s", async (cause) => {
  const bench = toolBench();
  const real = bench.context.system.processes;
  const started = Promise.withResolvers<void>();
  bench.context.system.processes = {
    endAll: (owner) => real.endAll(owner),
    start(spec) {
      started.resolve();
      return real.start({ ...spec, command: ["sleep", "600"] });
    },
  };
  const call = bench.call("grep", { pattern: "a" });
  await started.promise;
  if (cause === "stop") bench.stop();
  else await bench.clock.advance(MAX_SEARCH_SECONDS * 1000);
  expect((await call).output).toContain(cause === "stop" ? "was stopped" : "timed out");
});

test("grep and glob leave out what a rule denies", async () => {
  const bench = toolBench({ "sub/.env": "KEY=1", "a.txt": "KEY=2" });
  bench.context.settings = { ...bench.context.settings, permissions: { allow: [], deny: ["read(.env)"] } };
  expect((await bench.call("grep", { pattern: "KEY" })).output).toBe("a.txt:1:KEY=2");
  expect((await bench.call("glob", { pattern: "*" })).output).toBe("a.txt");
});
