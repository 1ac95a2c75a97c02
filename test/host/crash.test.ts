// Real SIGKILL of the real host.

import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { crashAt } from "../support/crashes.ts";
import { killWithWatcher } from "../support/reboot.ts";
import { isRunning } from "../support/tool-context.ts";
import {
  call,
  eventually,
  gate,
  LINGERING,
  lingeringPids,
  ofType,
  shell,
  steps,
  userTexts,
  world,
} from "../support/world.ts";

test("killed during a command: its processes end, and the model is told that the outcome is unknown", async () => {
  const w = await world(steps(shell(`echo x >> effects; echo halfway; ${LINGERING}`)));
  const run = w.start(["run", "--mode", "full", "go"]);
  const pids = await lingeringPids(w);
  await eventually(() => expect(w.query("SELECT json FROM previews")).toEqual([{ json: '"halfway\\n"' }]));
  await w.killHost();
  expect(await run.done).toMatchObject({ code: 0, stdout: "done\n" });
  expect([w.text("effects"), pids.filter(isRunning)]).toEqual(["x\n", []]);
  expect(w.requests[1].messages.at(-2).text).toMatch(/outcome is unknown.*halfway/s);
});

test("a detached turn and its queue recover with no client at all", async () => {
  const w = await world(steps(shell(LINGERING), shell("touch first"), { text: "done" }, shell("touch second")));
  const id = await w.detach("--mode", "full", "go");
  const pids = await lingeringPids(w);
  await w.json("send", id, "--queue", "queued");
  await w.killHost();
  await eventually(() => expect(w.text("second")).toBe(""));
  expect([w.text("first"), pids.filter(isRunning)]).toEqual(["", []]);
  expect(userTexts(w.requests.at(-1))).toEqual(["go", expect.stringContaining("added pids"), "queued"]);
});

test("the watcher ends what an idle host left running, and starts no other host", async () => {
  const w = await world(steps(shell(LINGERING.replace(/wait$/, "true"))));
  await w.tiller("run", "--mode", "full", "go");
  const pids = await lingeringPids(w);
  expect(pids.filter(isRunning)).toHaveLength(3);
  await w.killHost();
  await eventually(() => expect(pids.filter(isRunning)).toEqual([]));
  expect(await w.json("host", "status")).toEqual({ running: false, pid: null });
});

test("when the watcher dies too, the next start sweeps, and a long outage leaves the turn for resume", async () => {
  const w = await world(steps(shell(LINGERING)), { settings: { host: { maxDowntimeSeconds: 0 } } });
  const id = await w.detach("--mode", "full", "go");
  const pids = await lingeringPids(w);
  await w.json("send", id, "--queue", "queued");
  await killWithWatcher(w);

  expect(await w.tiller("wait", id)).toMatchObject({ code: 130, stderr: expect.stringContaining("was down for") });
  expect(pids.filter(isRunning)).toEqual([]);
  expect(await w.json("queue", id)).toMatchObject([{ text: "queued", status: "held" }]);
  expect(await w.tiller("resume", id, "--wait")).toMatchObject({ code: 0 });
  expect(userTexts(w.requests.at(-1)).at(-1)).toBe("queued");
});

test("a turn is recovered three times and no more", async () => {
  const w = await world(() => shell("kill -9 $PPID; sleep 600"));
  expect(await w.tiller("run", "--mode", "full", "go")).toMatchObject({
    code: 130,
    stderr: expect.stringContaining("3 recoveries"),
  });
  expect(ofType(await w.events(await w.onlyThread()), "turn.recovered")).toHaveLength(3);
});

test("a file that somebody else changed after the crash is left alone", async () => {
  const w = await world(steps(call("edit", { path: "a", oldText: "old", newText: "the model's" })), {
    files: { a: "old" },
  });
  crashAt(w, "after tool.prepared");
  w.env.CRASH_THEN_WRITE = join(w.cwd, "a");
  expect(await w.tiller("run", "--mode", "full", "go")).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("outcome unknown"),
  });
  expect(w.text("a")).toBe("somebody else's");
});

describe("a host that was started without the key", () => {
  async function crashWithoutKey(...flags) {
    const reply = gate();
    const w = await world(steps(reply.hold({ text: "the answer" })));
    await w.start(["host", "start"], { env: { TEST_KEY: "" } }).done;
    const run = w.start(["run", ...flags, "go"]);
    await reply.reached;
    // A client that has not had its receipt yet would send the message again, with its environment.
    if (flags.includes("--detach")) await run.done;
    await killWithWatcher(w);
    reply.open();
    return { w, run };
  }

  test("gets it again from the attached client", async () => {
    const { run } = await crashWithoutKey();
    expect(await run.done).toMatchObject({ code: 0, stdout: "the answer\n" });
  });

  test("gets it again from a resume that named the thread by a prefix, and hides it", async () => {
    const reply = gate();
    const w = await world(steps(reply.hold(shell("echo $OTHER_API_KEY"))));
    await w.start(["run", "--mode", "full", "go"], { env: { TEST_KEY: "" } }).done;
    const id = await w.onlyThread();
    const resume = w.start(["resume", id.slice(0, 6), "--wait"], { env: { OTHER_API_KEY: "sk-other-123456" } });
    await reply.reached;
    await eventually(() => expect(resume.output.stderr).toContain("resuming"));
    await w.killHost();
    await eventually(() => expect(w.requests).toHaveLength(2));
    reply.open();
    expect(await resume.done).toMatchObject({ code: 0, stderr: expect.stringContaining("[hidden OTHER_API_KEY]") });
  });

  test("ends a detached turn as interrupted, naming the variable", async () => {
    const { w, run } = await crashWithoutKey("--detach");
    const id = (await run.done).stdout.trim();
    const { code, stderr } = await w.start(["wait", id], { env: { TEST_KEY: "" } }).done;
    expect([code, stderr]).toEqual([130, expect.stringMatching(/differs in TEST_KEY\./)]);
    expect(await w.tiller("resume", id, "--wait")).toMatchObject({ code: 0, stdout: "the answer\n" });
  });
});
