import { cpSync, existsSync, readFileSync, rmSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { isRunning } from "../support/tool-context.ts";
import {
  eventually,
  gate,
  LINGERING,
  lingeringPids,
  ofType,
  parseLines,
  ROOT,
  shell,
  steps,
  userTexts,
  world,
} from "../support/world.ts";

test("clients that race all get the same host, which only its owner can reach", async () => {
  const w = await world(steps());
  const hosts = await Promise.all(Array.from({ length: 6 }, () => w.json("host", "start")));
  expect(new Set(hosts.map(({ pid }) => pid)).size).toBe(1);
  expect([w.home, join(w.home, "host.sock")].map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o600]);
});

test("many threads run at once", async () => {
  const allAsked = Promise.withResolvers();
  const w = await world(async (request) => {
    if (w.requests.length === 6) allAsked.resolve();
    await allAsked.promise;
    return { text: `answer to ${userTexts(request)}` };
  });
  const names = ["a", "b", "c", "d", "e", "f"];
  const runs = await Promise.all(names.map((name) => w.tiller("run", name)));
  expect(runs.map(({ stdout }) => stdout)).toEqual(names.map((name) => `answer to ${name}\n`));
});

test("a home whose path is too long for a socket works", async () => {
  const w = await world(steps());
  const home = join(w.root, "a long folder name ".repeat(8));
  cpSync(w.home, home, { recursive: true });
  w.env.TILLER_HOME = home;
  expect(await w.tiller("run", "go")).toMatchObject({ code: 0, stdout: "done\n" });
});

test("a host that was started on demand leaves when it is idle", async () => {
  const w = await world(steps());
  const { pid } = await w.json("host", "start");
  w.configure({ host: { idleExitSeconds: 0.01 } });
  await eventually(() => expect(isRunning(pid)).toBe(false));
  expect(existsSync(join(w.home, "host.sock"))).toBe(false);
});

test("host stop ends a host that is frozen, and its commands", async () => {
  const w = await world(steps(shell(LINGERING)));
  await w.detach("--mode", "full", "go");
  const [pids, { pid }] = [await lingeringPids(w), await w.json("host", "status")];
  process.kill(pid, "SIGSTOP");
  await w.json("host", "stop");
  expect([pid, ...pids].filter(isRunning)).toEqual([]);
});

test("a host whose socket is deleted makes a new one", async () => {
  const w = await world(steps());
  const { pid } = await w.json("host", "start");
  rmSync(join(w.home, "host.sock"));
  expect(await w.json("host", "start")).toMatchObject({ pid });
});

test("host stop ends turns truthfully, and they can be resumed", async () => {
  const w = await world(steps(shell(LINGERING)));
  const run = w.start(["run", "--mode", "full", "go"]);
  const pids = await lingeringPids(w);
  await w.json("host", "stop");
  expect(await run.done).toMatchObject({ code: 130, stderr: expect.stringContaining("The host was stopped.") });
  expect([pids.filter(isRunning), (await w.json("host", "status")).running]).toEqual([[], false]);
  expect(await w.tiller("resume", await w.onlyThread(), "--wait")).toMatchObject({ code: 0, stdout: "done\n" });
});

test("serve is the host in the foreground, and there is only one", async () => {
  const w = await world(steps());
  await w.json("host", "start");
  const serve = w.start(["serve"]);
  await eventually(() => expect(serve.output.stderr).toContain("listening"));
  expect(await w.json("host", "status")).toMatchObject({ pid: serve.child.pid, onDemand: false });
  expect(await w.tiller("serve")).toMatchObject({ code: 1, stderr: expect.stringContaining(`pid ${serve.child.pid}`) });
  serve.child.kill("SIGTERM");
  expect(await serve.done).toMatchObject({ code: 0 });
});

test("a client of another version replaces an idle host, and says why it leaves a busy one", async () => {
  const reply = gate();
  const w = await world(steps(reply.hold({ text: "undisturbed" })));
  const other = join(w.root, "other");
  for (const folder of ["bin", "dist"]) cpSync(join(ROOT, folder), join(other, folder), { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), join(other, "node_modules"));
  writeFileSync(join(other, "package.json"), '{"version":"9.9.9","type":"module"}');
  const otherList = () => w.start(["ls"], { bin: join(other, "bin/tiller.cjs") }).done;

  const run = w.start(["run", "go"]);
  await reply.reached;
  expect(await otherList()).toMatchObject({ code: 0, stderr: expect.stringMatching(/this is 9\.9\.9.*in use/) });
  reply.open();
  expect(await run.done).toMatchObject({ code: 0, stdout: "undisturbed\n" });
  expect(await otherList()).toMatchObject({ code: 0, stderr: "" });
  expect((await w.json("host", "status")).version).toMatch(/^9\.9\.9/);
});

test("a client that stops reading holds nobody up, and catches up", async () => {
  const w = await world(({ messages }) => ({
    text: `${messages.length} ${"long ".repeat(100_000)}`,
    chunkChars: 50_000,
  }));
  const id = await w.detach("one");
  const follower = w.start(["log", id, "--follow", "--json"]);
  await eventually(() => expect(follower.output.stdout).toContain("turn.ended"));
  follower.child.kill("SIGSTOP");
  for (const text of ["two", "three", "four"]) expect((await w.tiller("run", "--thread", id, text)).code).toBe(0);
  follower.child.kill("SIGCONT");
  const { stdout } = await w.tiller("log", id, "--json");
  await eventually(() => expect(follower.output.stdout.length).toBe(stdout.length));
  expect(follower.output.stdout === stdout).toBe(true);
});

describe("unattended runs", () => {
  test("--verify feeds a failure back until the check passes", async () => {
    const w = await world(steps({ text: "I think so." }, shell("touch fixed"), { text: "Now it is." }));
    const run = await w.tiller("run", "--mode", "full", "--verify", "echo checking; test -f fixed", "go");
    expect(run).toMatchObject({ code: 0, stdout: "Now it is.\n" });
    expect(userTexts(w.requests[1]).at(-1)).toMatch(/test -f fixed` fails.*checking/s);
  });

  test("--verify fails the turn after three failures, in any mode", async () => {
    const w = await world(steps());
    const run = await w.tiller("run", "--mode", "read", "--verify", "echo x >> checks; false", "go");
    expect(run).toMatchObject({ code: 1, stderr: expect.stringContaining("still fails after 3 attempts") });
    expect([w.text("checks"), w.requests.length]).toEqual(["x\nx\nx\n", 3]);
  });

  test("--timeout holds with no client attached", async () => {
    const w = await world(() => new Promise(() => {}));
    const id = await w.detach("--timeout", "0.2", "go");
    expect(await w.tiller("wait", id)).toMatchObject({
      code: 130,
      stderr: expect.stringContaining("time limit of 0.2 s"),
    });
  });

  test("--standalone leaves no host, and its threads can be read afterwards", async () => {
    const w = await world(steps());
    const runs = await Promise.all(["a", "b"].map((text) => w.tiller("run", "--standalone", "--json", text)));
    expect((await w.json("host", "status")).running).toBe(false);
    for (const { code, stdout } of runs) {
      expect([code, (await w.tiller("log", parseLines(stdout)[0].thread, "--json")).stdout]).toEqual([0, stdout]);
    }
  });

  test.each([
    ["SIGTERM", 130],
    ["SIGKILL", null],
  ])("--standalone takes its processes with it on %s", async (signal, code) => {
    const w = await world(steps(shell(LINGERING)));
    const run = w.start(["run", "--standalone", "--mode", "full", "go"]);
    const pids = await lingeringPids(w);
    run.child.kill(signal);
    expect(await run.done).toMatchObject({ code });
    await eventually(() => expect(pids.filter(isRunning)).toEqual([]));
    const events = await w.events(await w.onlyThread());
    // A slow snapshot is recorded after the end of a stopped turn, so the last event need not be that end.
    expect([ofType(events, "tool.settled")[0].status, ofType(events, "turn.ended").at(-1).outcome]).toEqual([
      "unknown",
      "interrupted",
    ]);
    expect(w.requests).toHaveLength(1);
  });
});

test("the demo passes, says that its model is scripted, and leaves the person's home alone", async () => {
  const w = await world(steps());
  const before = readFileSync(join(w.home, "config.json"), "utf8");
  const { code, stdout } = await w.tiller("demo");
  expect([code, stdout]).toEqual([0, expect.stringMatching(/is scripted.*The demo passed/s)]);
  expect([readFileSync(join(w.home, "config.json"), "utf8"), existsSync(join(w.home, "tiller.db"))]).toEqual([
    before,
    false,
  ]);
});
