import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { isRunning, toolBench } from "../../../test/support/tool-context.ts";
import * as limits from "../limits.ts";

const expectEnded = (pid: number) => expect.poll(() => isRunning(pid), { timeout: 30_000 }).toBe(false);

test("runs bash in the folder, with both streams in order and the exit code", async () => {
  const bench = toolBench();
  const result = await bench.call("shell", {
    command: "pwd; for n in {1..2}; do echo e$n >&2; echo o$n; done; exit 3",
  });
  expect(result).toEqual({ status: "error", exitCode: 3, output: `${bench.cwd}\ne1\no1\ne2\no2\n[Exit code 3.]` });
});

test.each([
  ["true", "ok", "[No output.]"],
  ["cat", "ok", "[No output.]"],
  ["sleep 600 & echo ok", "ok", "ok\n"],
  ["if then", "error", "syntax error"],
  ["kill -9 $$", "error", "Killed by SIGKILL"],
])("returns from `%s` with the truth", async (command, status, text) => {
  expect(await toolBench().call("shell", { command })).toMatchObject({ status, output: expect.stringContaining(text) });
});

test("opens no editor, whatever the person has set", async () => {
  const bench = toolBench();
  bench.context.env = { ...bench.context.env, GIT_EDITOR: "sleep 600;", VISUAL: "sleep 600;" };
  const command = "git init -q && git -c user.name=a -c user.email=a@example.com commit --allow-empty";
  expect((await bench.call("shell", { command })).output).toContain("empty commit message");
});

test("falls back to sh where there is no bash", async () => {
  const bench = toolBench();
  const real = bench.context.system.processes;
  bench.context.system.processes = {
    endAll: (owner) => real.endAll(owner),
    start: ({ command: [program, ...args], ...spec }) =>
      real.start({ ...spec, command: [program.replace("bash", "no-such-shell"), ...args] }),
  };
  expect((await bench.call("shell", { command: "echo $0" })).output).toBe("/bin/sh\n");
});

test("says when the folder is gone", async () => {
  const bench = toolBench();
  rmSync(bench.cwd, { recursive: true });
  expect((await bench.call("shell", { command: "true" })).output).toContain("no longer exists");
});

test.each([
  [undefined, limits.DEFAULT_COMMAND_SECONDS],
  [5, 5],
  [1e9, limits.MAX_COMMAND_SECONDS],
])("with timeoutSeconds %s, ends the command and its children after %i s", async (timeoutSeconds, seconds) => {
  const bench = toolBench();
  const call = bench.call("shell", { command: "sleep 600 & echo $!; wait", timeoutSeconds });
  const pid = Number(await bench.untilPreviewed("\n"));
  await bench.clock.advance(seconds * 1000 - 1);
  expect(isRunning(pid)).toBe(true);
  await bench.clock.advance(1);
  expect(await call).toEqual({
    status: "error",
    output: expect.stringContaining(`${pid}\n[Timed out after ${seconds}`),
  });
  await expectEnded(pid);
});

test("a stop ends the command, and gives its output so far with an unknown outcome", async () => {
  const bench = toolBench();
  const call = bench.call("shell", { command: "trap '' TERM; sleep 600 & echo $!; wait" });
  const pid = Number(await bench.untilPreviewed("\n"));
  bench.stop();
  expect(await call).toEqual({ status: "unknown", output: expect.stringContaining(`${pid}\n[Stopped part-way`) });
  await expectEnded(pid);
});

test("nothing starts after a stop", async () => {
  const bench = toolBench();
  bench.stop();
  expect((await bench.call("shell", { command: "touch ran" })).status).toBe("cancelled");
  expect(existsSync(join(bench.cwd, "ran"))).toBe(false);
});

test("a character that is split across reads is previewed whole", async () => {
  const bench = toolBench();
  const command = String.raw`printf 'a\360\237'; until [ -e go ]; do sleep 0.01; done; printf '\230\200'`;
  const call = bench.call("shell", { command });
  await bench.untilPreviewed("a");
  bench.put("go", "");
  expect((await call).output).toBe("a😀");
  expect(bench.previews).toEqual(["a", "😀"]);
});

test("long output is cut between characters, and saved whole without keys", async () => {
  const text = `hunter2 ${"😀".repeat(50_000)} end`;
  const bench = toolBench({ a: text });
  bench.context.redact = (output) => output.replaceAll("hunter2", "[key]");
  const { output } = await bench.call("shell", { command: "cat a" });
  const path = join(bench.context.outputFolder, "operation.txt");
  expect(output).toMatch(/^\[key\] (😀)+\n\[\.\.\. \d+ bytes dropped \.\.\.\]\n(😀)+ end\n/u);
  expect(output).toContain(path);
  expect(readFileSync(path, "utf8")).toBe(text.replace("hunter2", "[key]"));
});

test("a flood is bounded for the model, the disk and the screen, and every byte is accounted for", async () => {
  const bench = toolBench();
  const { output } = await bench.call("shell", { command: "echo first; yes | head -c 100000000; seq 200000" });
  const saved = readFileSync(join(bench.context.outputFolder, "operation.txt"), "utf8");
  const counting = Array.from({ length: 200_000 }, (_, index) => `${index + 1}\n`).join("");
  const shown = output.slice(0, output.lastIndexOf("["));
  for (const text of [shown, saved]) {
    const [head = "", dropped, tail = ""] = text.split(/\n\[\.\.\. (\d+) bytes dropped \.\.\.\]\n/);
    expect(head.startsWith("first\ny\n") && tail.endsWith(counting.slice(-tail.length))).toBe(true);
    expect(head.length + Number(dropped) + tail.length).toBe(6 + 100_000_000 + counting.length);
  }
  expect(shown.length).toBeLessThanOrEqual(limits.MAX_OUTPUT_BYTES);
  expect(saved.length).toBeLessThanOrEqual(limits.MAX_SAVED_OUTPUT_BYTES);
  expect(bench.previews.join("").length).toBeLessThan(limits.MAX_PREVIEW_BYTES_PER_SECOND + 100);
});

test("a full disk does not lose the result", async () => {
  const bench = toolBench();
  const { system } = bench.context;
  system.files = { ...system.files, write: () => Promise.reject(new Error("ENOSPC: no space left on device")) };
  const result = await bench.call("shell", { command: "seq 50000" });
  expect(result).toMatchObject({
    status: "ok",
    output: expect.stringMatching(/\n50000\n.*could not be saved: ENOSPC/),
  });
});
