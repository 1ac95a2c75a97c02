// Accidents of the machine, played on a real host: none may lose a thread, leave a process, or blame the wrong party.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import {
  copyFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { OUTSIDE_FOLDER } from "../../src/config/home.ts";
import { hashOf } from "../../src/system/hash.ts";
import { grain, png } from "../support/pictures.ts";
import { isRunning } from "../support/tool-context.ts";
import {
  call,
  eventually,
  gate,
  LINGERING,
  lingeringPids,
  ofType,
  ROOT,
  shell,
  steps,
  userTexts,
  world,
} from "../support/world.ts";

const FULL = { settings: { defaults: { model: "test/coder", mode: "full" } } };
const resultsIn = (request) => request.messages.filter(({ role }) => role === "tool").map(({ text }) => text);
const hostPid = async (w) => (await w.json("host", "status")).pid;

test("host stop ends a running command while an import waits on a stalled pipe", async () => {
  const w = await world(steps(shell(LINGERING)), FULL);
  await w.detach("go");
  const [pids, pid] = [await lingeringPids(w), await hostPid(w)];
  const importing = w.start(["import", "-"], { input: true });
  const header = { type: "export.start", format: "tiller-thread", version: 1, thread: "a" };
  // The pipe takes this much only once the host has begun to read it.
  await new Promise((written) => importing.child.stdin.write(`${JSON.stringify(header)}${"\n".repeat(4e6)}`, written));
  const stops = await Promise.all(
    [0, 1].map(async () => [(await w.tiller("host", "stop")).code, pids.filter(isRunning)]),
  );
  expect([stops, isRunning(pid)]).toEqual([
    [
      [0, []],
      [0, []],
    ],
    false,
  ]);
});

test("a command that ends while the host is paused gets its real result", async () => {
  const command = "touch begun; until [ -e go ]; do sleep 0.05; done; echo real; touch ended";
  const w = await world(steps(call("shell", { command, timeoutSeconds: 3 })), FULL);
  const { pid } = await w.json("host", "start");
  const running = w.start(["run", "go"]);
  await eventually(() => expect(w.text("begun")).toBe(""));
  process.kill(pid, "SIGSTOP");
  w.put("go", "");
  await Promise.all([delay(4000), eventually(() => expect(w.text("ended")).toBe(""))]).finally(() =>
    process.kill(pid, "SIGCONT"),
  );
  expect((await running.done).code).toBe(0);
  expect(resultsIn(w.requests.at(-1))).toEqual([expect.stringMatching(/^real\s*$/)]);
  const { longestStallMs, memoryBytes } = await w.json("host", "status");
  expect([longestStallMs > 3500, memoryBytes > 10e6]).toEqual([true, true]);
  expect((await w.tiller("host", "status")).stdout).toMatch(/\d+ MB of memory.*stall.* \d{4,} ms/);
});

test("with 64 descriptors, a stop leaves none of twelve threads' processes", async () => {
  const w = await world(steps(shell("setsid sleep 600 & echo $! $$ >> pids; exec sleep 600")), FULL);
  await w.launch(["sh", "-c", 'ulimit -n 64; exec "$@"', "sh", process.execPath, w.bin, "host", "start"]).done;
  const ids = [];
  for (let count = 0; count < 12; count++) ids.push(await w.detach("go"));
  const pids = () => (w.text("pids") ?? "").split(/\s+/).filter(Boolean).map(Number);
  await eventually(() => expect(pids().length).toBeGreaterThan(4));
  for (const id of ids) expect(await w.tiller("stop", id)).toMatchObject({ code: 0 });
  expect(pids().filter(isRunning)).toEqual([]);
  expect(await w.tiller("run", "--no-stdin", "--timeout", "2s", "again")).toMatchObject({
    stderr: expect.stringContaining("time limit"),
  });
});

test("a busy host outlives its install and the TMPDIR of the client that started it", async () => {
  const held = gate();
  const stderr = { name: "shell", input: { command: "echo said >/dev/stderr" } };
  const calls = [{ name: "grep", input: { pattern: "needle" } }, { name: "read", input: { path: "wide.png" } }, stderr];
  // Each job that is left running keeps its pipe, so the last command needs a new one.
  const jobs = Array(10).fill({ name: "shell", input: { command: "sleep 600 &" } });
  const w = await world(steps(held.hold({ calls: [...jobs, ...calls] })), {
    ...FULL,
    files: { "a.txt": "a needle\n" },
  });
  w.put("wide.png", png(2400, 10, grain(9)));
  const [install, temporary] = [join(w.root, "install"), join(w.root, "temporary")];
  for (const name of ["package.json", "bin", "dist", "node_modules/@vscode"])
    cpSync(join(ROOT, name), join(install, name), { recursive: true });
  mkdirSync(temporary);
  const options = { bin: join(install, "bin/tiller.cjs"), env: { TMPDIR: temporary } };
  const { version } = JSON.parse((await w.start(["host", "start", "--json"], options).done).stdout);
  const id = await w.detach("go");
  await held.reached;
  await eventually(() =>
    expect(readdirSync(join(OUTSIDE_FOLDER, `install-${hashOf(version).slice(0, 16)}`))).toContain("rg"),
  );
  for (const folder of [install, temporary]) rmSync(folder, { recursive: true });
  held.open();
  await w.tiller("wait", id);
  expect(
    resultsIn(w.requests.at(-1))
      .slice(-3)
      .map((text) => text.trim()),
  ).toEqual(["a.txt:1:a needle", "wide.png is an image of 2400x10 pixels, shown at 2000x8.", "said"]);

  // The watchdog restarts a host that serves the web app, with no client's help.
  const { url } = await w.json("web", "--port", "0");
  const killed = await w.killHost();
  await eventually(async () => expect([isRunning(killed), (await fetch(url)).status]).toEqual([false, 401]));
});

test("a thread's NODE_EXTRA_CA_CERTS counts although the host began without it, and for no other thread", async () => {
  const w = await world(steps());
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key -out cert -subj /CN=t";
  execFileSync("openssl", [...request.split(" "), "-addext", "subjectAltName=IP:127.0.0.1"], {
    cwd: w.root,
    stdio: "pipe",
  });
  const [key, cert] = ["key", "cert"].map((name) => readFileSync(join(w.root, name)));
  const reply = JSON.stringify({ choices: [{ delta: { content: "Trusted" }, finish_reason: "stop" }] });
  const server = createServer({ key, cert }, (asked, response) =>
    asked.resume().on("end", () => response.end(`data: ${reply}\n\ndata: [DONE]\n\n`)),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  w.configure({
    providers: { test: { api: "openai-chat", baseUrl: `https://127.0.0.1:${server.address().port}/v1` } },
  });
  await w.json("host", "start");
  const env = { NODE_EXTRA_CA_CERTS: join(w.root, "cert") };
  expect((await w.start(["run", "go"], { env }).done).stdout).toBe("Trusted\n");
  expect(await w.tiller("run", "go")).toMatchObject({ code: 1, stderr: expect.stringContaining("self-signed") });
});

test("the service starts the tiller on the login shell's PATH once its own Node is gone", async () => {
  const w = await world(steps());
  const { path } = await w.json("host", "install");
  const [, line] = /^ExecStart=(.*)$/m.exec(readFileSync(path, "utf8"));
  const words = line.match(/"(\\.|[^"\\])*"/g).map((word) => JSON.parse(word).replaceAll("$$", "$"));
  mkdirSync(join(w.root, "newer"));
  symlinkSync(w.bin, join(w.root, "newer/tiller"));
  writeFileSync(join(w.root, ".profile"), `PATH=${w.root}/newer:${w.env.PATH}\n`);
  const service = w.launch(
    words.map((word) => (word === process.execPath ? "/gone/node" : word)),
    { env: { SHELL: "/bin/sh" } },
  );
  await eventually(() => expect(service.output.stderr).toContain("is listening"));
  expect(await w.json("host", "status")).toMatchObject({ running: true, onDemand: false });
});

const DATABASE_FILES = ["tiller.db", "tiller.db-wal", "tiller.db-shm"];

test.each([
  ["deleted", DATABASE_FILES],
  ["left without its write-ahead log", ["tiller.db-wal"]],
])("a database that is %s under a host takes no more messages, and its threads are saved", async (_, names) => {
  const w = await world(steps());
  await w.tiller("run", "the first");
  const [id, pid] = [await w.onlyThread(), await hostPid(w)];
  const remove = (files) => files.map((name) => rmSync(join(w.home, name), { force: true }));
  remove(names);
  const refusal = {
    code: expect.toSatisfy((code) => code > 0),
    stdout: "",
    stderr: expect.stringContaining("tiller.db.rescued"),
  };
  expect(await w.tiller("send", id, "the second")).toMatchObject(refusal);
  await eventually(() => expect(isRunning(pid)).toBe(false));
  expect(await w.tiller("ls")).toMatchObject(refusal);
  expect((await w.tiller("doctor")).stdout).toContain("rename the copy");

  remove(DATABASE_FILES);
  renameSync(join(w.home, "tiller.db.rescued"), join(w.home, "tiller.db"));
  expect((await w.tiller("run", "--thread", id, "the third")).code).toBe(0);
  expect(userTexts(w.requests.at(-1))).toEqual(["the first", "the third"]);
});

test("a database that is cut to 0 bytes is refused, and a backup brings it back", async () => {
  const w = await world(steps());
  await w.tiller("run", "the first");
  await w.json("backup", join(w.root, "backup.tgz"));
  await w.tiller("host", "stop");
  truncateSync(join(w.home, "tiller.db"));
  expect((await w.tiller("ls")).stderr).toMatch(/cut to 0 bytes.*tiller restore/);
  await w.json("restore", join(w.root, "backup.tgz"));
  expect(await w.json("ls")).toMatchObject([{ title: "the first" }]);
});

test("an older database that is put back beside a later write-ahead log is refused, and works without that log", async () => {
  const w = await world(steps());
  const [path, copy] = [join(w.home, "tiller.db"), join(w.root, "copy.db")];
  await w.tiller("run", "the first");
  await w.tiller("host", "stop");
  copyFileSync(path, copy);
  await w.start(["run", "-"], { input: "a long message ".repeat(9000) }).done;
  await w.tiller("host", "stop");
  await w.tiller("run", "the last");
  const pid = await w.killHost();
  await eventually(() => expect(isRunning(pid)).toBe(false));
  copyFileSync(copy, path);
  expect((await w.tiller("ls")).stderr).toMatch(/belongs to another copy.*delete \S+tiller.db-wal/);
  for (const name of DATABASE_FILES.slice(1)) rmSync(join(w.home, name));
  expect(await w.json("ls")).toMatchObject([{ title: "the first" }]);
});

test("a host refuses to go on when an older database is copied over its own", async () => {
  const w = await world(steps());
  const [path, copy] = [join(w.home, "tiller.db"), join(w.root, "copy.db")];
  await w.tiller("run", "the first");
  const id = await w.onlyThread();
  await w.tiller("host", "stop");
  copyFileSync(path, copy);
  await w.tiller("run", "the second");
  await w.tiller("host", "stop");
  const { pid } = await w.json("host", "start");
  copyFileSync(copy, path);
  const refusal = expect.stringMatching(/replaced while the host was running|belongs to another copy/);
  expect(await w.tiller("send", id, "more")).toMatchObject({ stdout: "", stderr: refusal });
  await eventually(() => expect(isRunning(pid)).toBe(false));
  for (const name of DATABASE_FILES.slice(1)) rmSync(join(w.home, name));
  expect(await w.json("ls")).toMatchObject([{ title: "the first" }]);
});

test.each([
  ["a page of its events", (number) => `unlucky ${number} ${"word ".repeat(300)}`, (page) => page.fill(0xff)],
  ["a long text", (number) => `${number} ${"unlucky 3 ".repeat(2000)}`, (page) => page.fill(0, 2000, 2100)],
])("a thread with damage in %s is named, and all else works", async (_, textOf, damage) => {
  const replies = Array.from({ length: 8 }, (_, number) => ({
    text: textOf(number),
    ...call("glob", { pattern: "*" }),
  }));
  const w = await world((request) =>
    userTexts(request)[0] === "doomed" ? steps(...replies)(request) : { text: "a sound word" },
  );
  await w.tiller("run", "doomed");
  const doomed = await w.onlyThread();
  await w.tiller("run", "sound");
  await w.tiller("host", "stop");
  w.query("UPDATE threads SET shape = 0");
  const bytes = readFileSync(join(w.home, "tiller.db"));
  const start = Math.floor(bytes.indexOf("unlucky 3 ") / 4096) * 4096;
  const end = Math.floor(bytes.lastIndexOf("unlucky 3 ") / 4096) * 4096;
  damage(bytes.subarray(end - start > 8192 ? end - 4096 : end).subarray(0, 4096));
  writeFileSync(join(w.home, "tiller.db"), bytes);

  const named = expect.stringMatching(new RegExp(`thread ${doomed.slice(0, 8)} is damaged.*tiller rm`, "s"));
  expect((await w.tiller("doctor")).stdout).toEqual(named);
  expect((await w.tiller("log", doomed)).stderr).toEqual(named);
  expect((await w.json("ls")).map(({ title }) => title)).toEqual(["sound", "doomed"]);
  expect((await w.json("search", "word")).map(({ title }) => title)).toContain("sound");
  expect((await w.tiller("run", "--continue", "more")).code).toBe(0);
  await w.json("rm", doomed, "--force");
  expect((await w.json("ls")).map(({ title }) => title)).toEqual(["sound"]);
  expect((await w.tiller("run", "another")).code).toBe(0);
  expect((await w.tiller("doctor")).stdout).not.toContain("start afresh");
  await w.json("backup", join(w.root, "backup.tgz"));
  await w.tiller("host", "stop");
  await w.json("restore", join(w.root, "backup.tgz"));
  expect((await w.tiller("doctor")).stdout).toContain("is sound, and so is its search index");
  expect((await w.json("search", "word")).map(({ title }) => title)).toEqual(["another", "sound", "sound"]);
  expect(existsSync(join(w.home, "host.log")) && readFileSync(join(w.home, "host.log"), "utf8")).toBeFalsy();
});

test("host stop also stops the host that the watchdog is starting after a crash", async () => {
  const w = await world(steps(shell("sleep 600"), shell("sleep 600")), FULL);
  await w.detach("go");
  await w.killHost();
  await w.json("host", "stop");
  expect(w.query("SELECT busy FROM threads")).toEqual([{ busy: 0 }]);
});

test.each([
  ["at once", 0],
  ["after its first trial", 6],
])("the turn that keeps killing the host %s fails with that reason, and the others complete", async (_, seconds) => {
  const released = Promise.withResolvers();
  const killer = shell(`sleep ${seconds}; kill -9 "$(readlink "$TILLER_HOME/host.pid")"; sleep 60`);
  const w = await world(
    (request) => (userTexts(request)[0] === "kill" ? killer : { text: "Done", hold: released.promise }),
    FULL,
  );
  const innocent = await Array.fromAsync(seconds > 0 ? ["one"] : ["one", "two"], (text) => w.detach(text));
  await eventually(() => expect(w.requests).toHaveLength(innocent.length));
  await w.tiller("run", "--detach", "kill");
  const endings = () =>
    w.query("SELECT data FROM events WHERE type = 'turn.ended'").map(({ data }) => JSON.parse(data));
  await expect
    .poll(endings, { timeout: 160_000, interval: 200 })
    .toMatchObject([
      { outcome: "failed", reason: { code: "host_crashed", message: expect.stringContaining("again and again") } },
    ]);
  released.resolve();
  for (const id of innocent) {
    await w.tiller("wait", id);
    expect(ofType(await w.events(id), "turn.ended")).toMatchObject([{ outcome: "completed" }]);
  }
});
