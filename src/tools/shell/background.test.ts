import { statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { isRunning, toolBench } from "../../../test/support/tool-context.ts";
import { DEFAULT_SETTINGS } from "../../config/schema.ts";
import { Secrets } from "../../config/secrets/secrets.ts";
import { realClock } from "../../system/clock.ts";
import { MAX_OUTPUT_BYTES } from "../limits.ts";
import { STARTUP_WAIT_MS } from "./background.ts";
import { BackgroundJobs, MAX_RUNNING_JOBS, MAX_UNREAD_BYTES } from "./jobs.ts";

const PATIENTLY = { timeout: 30_000 };
const after = (name: string) => `until [ -e ${name} ]; do sleep 0.01; done`;

/** The command must print `first`, which is when its first moment ends. */
async function start(bench, command: string, first: string, more = {}) {
  bench.previews.length = 0;
  const call = bench.call("shell", { command, background: true, ...more });
  await bench.untilPreviewed(first);
  await bench.clock.advance(STARTUP_WAIT_MS);
  const result = await call;
  return { ...result, job: /job-\w+/.exec(result.output)?.[0] };
}

test("a job gives its first output, then only what is new, then how it exited", async () => {
  const bench = toolBench();
  const { job, status, output } = await start(bench, `echo one; ${after("go")}; echo two >&2; exit 3`, "one");
  expect([status, output]).toEqual(["ok", expect.stringMatching(`^one\n\\[${job} is running`)]);
  expect((await bench.call("shell", { job })).output).toMatch(/^\[job-\w+ is running/);
  expect([await bench.accesses("shell", { job, kill: true }), bench.context.jobs.isRunning]).toEqual([[], true]);
  bench.put("go", "");
  const ended = { status: "error", exitCode: 3, output: `two\n[${job} exited with code 3.]` };
  expect(await bench.call("shell", { job, timeoutSeconds: 60 })).toEqual(ended);
  expect(bench.context.jobs.isRunning).toBe(false);
});

test("one that ends in its first moment says so at once", async () => {
  expect(await toolBench().call("shell", { command: "no-such-program", background: true })).toMatchObject({
    status: "error",
    output: expect.stringMatching(/not found\n\[job-\w+ exited with code 127/),
  });
});

test.each(["kill", "time limit"])("a %s ends it and its children", async (cause) => {
  const bench = toolBench();
  const { job, output } = await start(bench, "trap '' TERM; sleep 600 & echo $!; wait", "\n", { timeoutSeconds: 9 });
  const reading = bench.call("shell", cause === "kill" ? { job, kill: true } : { job, timeoutSeconds: 60 });
  if (cause !== "kill") await bench.clock.advance(8000);
  expect((await reading).output).toContain(cause === "kill" ? "was ended by SIGKILL" : "timed out after 9 s");
  await expect.poll(() => isRunning(Number.parseInt(output, 10)), PATIENTLY).toBe(false);
});

test("a wait ends with its time or with the turn", async () => {
  const bench = toolBench();
  const { job } = await start(bench, `echo one; ${after("go")}; echo two; sleep 600`, "one");
  const waiting = bench.call("shell", { job, timeoutSeconds: 5 });
  await bench.clock.advance(0);
  bench.put("go", "");
  await bench.untilPreviewed("two");
  await bench.clock.advance(5000);
  expect((await waiting).output).toMatch(/^two\n.*is running/);
  const stopped = bench.call("shell", { job, timeoutSeconds: 5 });
  bench.stop();
  expect((await stopped).output).toContain("The turn was stopped");
});

test("no read cuts a key or a character in two", async () => {
  const bench = toolBench();
  const secrets = new Secrets();
  secrets.learn({ A_API_KEY: "sk-0123456789" }, DEFAULT_SETTINGS);
  Object.assign(bench.context, {
    redact: (text) => secrets.hide(text),
    unsafeTail: (text) => secrets.unsafeTail(text),
  });
  const key = await start(bench, `printf 'a sk-01234'; ${after("go")}; printf 56789`, "1234");
  const emoji = await start(bench, String.raw`printf 'b\360\237'; ${after("go")}; printf '\230\200'`, "b");
  bench.put("go", "");
  const rest = async ({ job }) => (await bench.call("shell", { job, timeoutSeconds: 60 })).output;
  const firstLines = [key.output, await rest(key), emoji.output, await rest(emoji)].map((text) => text.split("\n")[0]);
  expect(firstLines).toEqual(["a ", "[hidden A_API_KEY]", "b", "😀"]);
});

test("unread output is bounded, and keeps its start and end", async () => {
  const bench = toolBench();
  const { job } = await start(bench, `echo one; ${after("go")}; echo first; yes | head -c 3000000; echo last`, "one");
  bench.clock.after = realClock.after;
  bench.put("go", "");
  const { output } = await bench.call("shell", { job, timeoutSeconds: 60 });
  expect(output).toMatch(/^first\ny\n.*bytes dropped.*last\n\[The output was 3 MB.*exited with code 0/s);
  expect(output.length).toBeLessThan(MAX_OUTPUT_BYTES + 500);
  expect(statSync(join(bench.context.outputFolder, "operation.txt")).size).toBeLessThanOrEqual(MAX_UNREAD_BYTES);
});

test("only so many run at once", async () => {
  const bench = toolBench();
  const jobs = [];
  while (jobs.length < MAX_RUNNING_JOBS) jobs.push((await start(bench, "echo up; exec sleep 600", "up")).job);
  const another = () => bench.call("shell", { command: "true", background: true });
  expect(await another()).toEqual({ status: "error", output: expect.stringContaining(`first: ${jobs.join(", ")}`) });
  await bench.call("shell", { job: jobs[0], kill: true });
  expect((await another()).status).toBe("ok");
});

test("a thread that has left memory still knows how its job exited", async () => {
  const bench = toolBench();
  const { job } = await start(bench, `echo one; ${after("go")}; echo built`, "one");
  bench.put("go", "");
  bench.context.jobs = new BackgroundJobs();
  const read = async () => (await bench.call("shell", { job })).output;
  await expect.poll(read, PATIENTLY).toBe(`built\n[${job} exited with code 0.]`);
});

test.each([
  [{ job: "job-00000000" }, 'no job "job-00000000". Running now: none'],
  [{ job: "../../x" }, "has no job"],
  [{}, "Give either command"],
  [{ command: "ls", job: "job-00000000" }, "Give either command"],
])("%j is an error that says what to do", async (input, words) => {
  expect(await toolBench().call("shell", input)).toEqual({ status: "error", output: expect.stringContaining(words) });
});

test("arguments that a model fills with nothing are left out", async () => {
  const input = { command: "echo hi", job: "", kill: false, background: null, timeoutSeconds: null };
  expect((await toolBench().call("shell", input)).output).toBe("hi\n");
});
