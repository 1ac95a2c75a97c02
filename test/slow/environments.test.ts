// A turn runs in the environment that its message came with, or waits. The host's own points at production throughout.
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { describe, expect, test } from "vitest";
import { Client } from "../../src/api/client.ts";
import { socketTransport } from "../../src/api/socket.ts";
import { openHome } from "../../src/config/home.ts";
import { killWithWatcher } from "../support/reboot.ts";
import { call, eventually, gate, KEY, ofType, shell, steps, userTexts, world } from "../support/world.ts";

const PRODUCTION = { DATABASE_URL: "production", TEST_KEY: "", PWD: "/", SHLVL: "1", TERM_SESSION_ID: "w0t0" };

/** The message "hold" waits at the model until `held` opens. Every message then notes where it ran. */
async function rig() {
  const held = gate();
  const w = await world((request) => {
    const said = userTexts(request).findLast((text) => /^\w+$/.test(text));
    const { role, text } = request.messages.at(-1);
    if (said === "lead") return role === "tool" ? { text: "done" } : call("subagent", { task: "hold" });
    if (request.messages.some((message) => message.text?.includes(`noted ${said}`)) || /^noted/.test(text)) {
      return { text: "done" };
    }
    const note = shell(`echo ${said} $DATABASE_URL >> effects; echo noted ${said}`);
    return said === "hold" ? held.hold(note)() : note;
  });
  const scratch = {
    DATABASE_URL: "scratch",
    PATH: `${w.cwd}/.venv/bin:${w.env.PATH}`,
    VIRTUAL_ENV: `${w.cwd}/.venv`,
    PWD: w.cwd,
    SHLVL: "2",
    TERM_SESSION_ID: "w0t1",
    SSH_AUTH_SOCK: "/tmp/agent.1",
    ODD: "two\nlines \\ '$(x)' é",
  };
  const from = (env, ...args) => w.start(args, { env }).done;
  const startHost = (env = PRODUCTION) => from(env, "host", "start");
  await startHost();
  const socket = openHome(w.env).socket;
  return {
    ...w,
    held,
    scratch,
    from,
    startHost,
    /** It gives no environment. */
    browser: new Client(socketTransport(socket)),
    detach: async (mode, text) => (await from(scratch, "run", "--detach", "--mode", mode, text)).stdout.trim(),
    wait: (id) => from(PRODUCTION, "wait", id),
    reboot: (env?) => killWithWatcher(w).then(() => startHost(env)),
    effects: () => w.text("effects")?.trim().split("\n") ?? [],
  };
}

const LOST = {
  code: 130,
  stderr: expect.stringMatching(/differs in DATABASE_URL, PATH, TEST_KEY, ODD, VIRTUAL_ENV\./),
};

function filesIn(folder) {
  const paths = readdirSync(folder, { recursive: true }).map((name) => join(folder, name));
  return paths.filter((path) => statSync(path, { throwIfNoEntry: false })?.isFile());
}

describe("after kill -9", () => {
  test("a detached turn from a second shell goes on by itself, twice over, and no value is stored", async () => {
    const w = await rig();
    const id = await w.detach("full", "hold");
    await w.from({ DATABASE_URL: "staging" }, "send", id, "--queue", "later");
    for (const asked of [1, 2]) {
      await eventually(() => expect(w.requests).toHaveLength(asked));
      process.kill((await w.browser.status()).pid, "SIGKILL");
    }
    await eventually(() => expect(w.requests).toHaveLength(3));
    const { stdout: commandLines } = await w.launch(["ps", "-A", "-ww", "-o", "args="]).done;
    const stored = filesIn(w.home).map((path) => readFileSync(path, "latin1"));
    w.held.open();
    await eventually(() => expect(w.effects()).toEqual(["hold scratch", "later staging"]));
    const encoded = Buffer.from('{"PATH":"').toString("base64");
    for (const value of [KEY, "staging", ".venv/bin", encoded]) {
      expect([commandLines, ...stored].filter((text) => text.includes(value))).toEqual([]);
    }
  });

  test("a client that starts a host at the same moment does not cost the turn its environment", async () => {
    const w = await rig();
    const id = await w.detach("full", "lead");
    await w.held.reached;
    // The watcher is held up until the client's host has begun, so that host would be the first.
    const { pid } = await w.browser.status();
    const processes = async () => (await w.launch(["ps", "-A", "-ww", "-o", "pid=,ppid=,args="]).done).stdout;
    const watcher = Number(new RegExp(`^ *(\\d+) +${pid} /bin/sh -c .*tiller-watcher`, "m").exec(await processes())[1]);
    process.kill(watcher, "SIGSTOP");
    process.kill(pid, "SIGKILL");
    const waiting = w.start(["wait", id], { env: PRODUCTION });
    await eventually(async () => expect(await processes()).toMatch(new RegExp(` ${waiting.child.pid} .*--as-host`)));
    process.kill(watcher, "SIGCONT");
    w.held.open();
    expect([(await waiting.done).code, w.effects()]).toEqual([0, ["hold scratch"]]);
  });

  test("an approval from another shell runs the command in the turn's environment", async () => {
    const w = await rig();
    const id = await w.detach("ask", "first");
    expect((await w.wait(id)).code).toBe(3);
    await w.killHost();
    await w.from(PRODUCTION, "approve", id);
    expect([(await w.wait(id)).code, w.effects()]).toEqual([0, ["first scratch"]]);
  });
});

describe("after a reboot", () => {
  test("a turn goes on by itself where only a shell's noise differs", async () => {
    const w = await rig();
    const id = await w.detach("full", "hold");
    await w.held.reached;
    await w.reboot({ ...w.scratch, PWD: "/", SHLVL: "1", TERM_SESSION_ID: "w9t9", SSH_AUTH_SOCK: "/tmp/agent.2" });
    w.held.open();
    expect([(await w.wait(id)).code, w.effects()]).toEqual([0, ["hold scratch"]]);
  });

  test("a turn waits for resume and names what differs, and so does a queued message from a third shell", async () => {
    const w = await rig();
    const id = await w.detach("full", "hold");
    await w.from({ ...w.scratch, SHLVL: "3" }, "send", id, "--queue", "same");
    await w.from({ DATABASE_URL: "staging" }, "send", id, "--queue", "other");
    await w.held.reached;
    await w.reboot();
    await w.browser.offerEnvironment(id, { ...w.env, DATABASE_URL: "watching" });
    w.held.open();
    const waited = await w.wait(id);
    expect([waited, w.effects()]).toMatchObject([LOST, []]);
    expect(JSON.stringify(await w.events(id))).not.toMatch(/scratch|production|staging/);

    const resumed = await w.from({ ...w.scratch, DATABASE_URL: "scratch2" }, "resume", id, "--wait");
    expect(resumed).toMatchObject({ code: 130, stderr: expect.stringContaining("differs in DATABASE_URL, TEST_KEY.") });
    expect(w.effects()).toEqual(["hold scratch2", "same scratch2"]);
    await w.from({ DATABASE_URL: "staging" }, "resume", id, "--wait");
    expect(w.effects().at(-1)).toBe("other staging");
  });

  test("a subagent waits with its parent", async () => {
    const w = await rig();
    const id = await w.detach("full", "lead");
    await w.held.reached;
    await w.reboot();
    w.held.open();
    expect(await w.wait(id)).toMatchObject(LOST);
    await eventually(async () => expect(await w.json("ls")).toMatchObject([{ state: "idle" }, { state: "idle" }]));
    expect([w.requests.length, w.effects()]).toEqual([2, []]);
  });

  test.each([
    ["another shell runs nothing", false],
    ["the same shell runs the command", true],
  ])("an approval from %s", async (_, isSame) => {
    const w = await rig();
    const id = await w.detach("ask", "first");
    await w.wait(id);
    await w.reboot();
    expect((await w.wait(id)).code).toBe(3);
    await w.from(isSame ? w.scratch : PRODUCTION, "approve", id);
    expect([await w.wait(id), w.effects()]).toMatchObject(isSame ? [{ code: 0 }, ["first scratch"]] : [LOST, []]);
  });

  test("a turn that an earlier release left open waits for resume", async () => {
    const w = await rig();
    const id = await w.detach("full", "hold");
    await w.held.reached;
    await killWithWatcher(w);
    // That release stored the same log, and no hashes.
    const database = new DatabaseSync(join(w.home, "tiller.db"));
    expect(database.prepare("DELETE FROM memos WHERE name LIKE 'environments %'").run().changes).toBe(1);
    database.close();
    w.held.open();
    expect(await w.wait(id)).toMatchObject({ code: 130, stderr: expect.stringContaining("It is not known which") });
    await w.from(w.scratch, "resume", id, "--wait");
    expect(w.effects()).toEqual(["hold scratch"]);
  });
});

test("a turn that waits for quota goes on waiting after a reboot, and a browser cannot end that in production", async () => {
  const w = await world(() => ({ error: { status: 429, code: "insufficient_quota", message: "No quota" } }));
  const { stdout } = await w.start(["run", "--detach", "--wait-for-quota", "go"], { env: { DATABASE_URL: "a" } }).done;
  const id = stdout.trim();
  await eventually(async () => expect(ofType(await w.events(id), "turn.paused")).toHaveLength(1));
  await killWithWatcher(w);
  await eventually(async () => expect(ofType(await w.events(id), "turn.recovered")).toHaveLength(1));
  await new Client(socketTransport(openHome(w.env).socket)).command(id, { type: "resume", key: "k" });
  expect(await w.tiller("wait", id)).toMatchObject({ code: 130, stderr: expect.stringContaining("in DATABASE_URL.") });
  expect(w.requests).toHaveLength(1);
});

test("nothing from another shell changes a running turn's environment", async () => {
  const w = await rig();
  const id = await w.detach("full", "hold");
  await w.held.reached;
  const staging = { DATABASE_URL: "staging" };
  await w.from(staging, "send", id, "steered");
  await w.from(staging, "send", id, "--queue", "queued");
  await w.browser.command(id, { type: "send", key: "k", text: "browser", delivery: "queue" });
  expect((await w.from(staging, "switch", id, "--model", "test/other")).code).toBe(0);
  await w.from(staging, "resume", id);
  w.held.open();
  await w.wait(id);
  expect(w.effects()).toEqual(["hold scratch", "steered scratch", "queued staging", "browser scratch"]);
});

describe("a message with no environment", () => {
  const send = (w, id, text) => w.browser.command(id, { type: "send", key: text, text });

  test("gets the thread's, also in a fork, and never that of a client that only looked", async () => {
    const w = await rig();
    const id = await w.detach("full", "first");
    await w.wait(id);
    await w.from({ DATABASE_URL: "watching" }, "diff", id);
    const fork = await w.browser.fork(id, { key: "fork" });
    for (const thread of [id, fork.id]) {
      await send(w, thread, "second");
      await w.wait(thread);
    }
    expect(w.effects()).toEqual(["first scratch", "second scratch", "second scratch"]);
  });

  test.each([
    ["a host that has been replaced", []],
    ["a standalone run", ["--standalone"]],
  ])("waits when the thread's ended with %s, until a resume takes the host's", async (_, flags) => {
    const w = await rig();
    await w.from(w.scratch, "run", ...flags, "--mode", "full", "first");
    await w.tiller("host", "stop");
    await w.startHost({ ...w.scratch, DATABASE_URL: "production" });
    const id = await w.onlyThread();
    await w.from({ DATABASE_URL: "watching" }, "diff", id);
    await send(w, id, "second");
    expect(await w.wait(id)).toMatchObject({ code: 130, stderr: expect.stringContaining("differs in DATABASE_URL.") });
    expect(w.effects()).toEqual(["first scratch"]);
    await w.browser.command(id, { type: "resume", key: "resume" });
    expect([(await w.wait(id)).code, w.effects()]).toEqual([0, ["first scratch", "second production"]]);
  });

  test("gets each host's own on a thread that never had one, but a cut-off turn does not", async () => {
    const w = await rig();
    await w.reboot({ DATABASE_URL: "one" });
    const { id } = await w.browser.create({ key: "new", cwd: w.cwd, mode: "full" });
    await send(w, id, "first");
    await w.wait(id);
    await w.reboot({ DATABASE_URL: "two" });
    await send(w, id, "hold");
    await w.held.reached;
    await w.reboot({ DATABASE_URL: "three" });
    w.held.open();
    expect((await w.wait(id)).stderr).toContain("differs in DATABASE_URL.");
    await w.from({ DATABASE_URL: "two" }, "resume", id, "--wait");
    expect(w.effects()).toEqual(["first one", "hold two"]);
  });
});

test("deleting a thread deletes its hashes", async () => {
  const w = await rig();
  const id = await w.detach("full", "first");
  await w.wait(id);
  const memos = () => w.query("SELECT name FROM memos WHERE name LIKE 'environments %'");
  expect(memos()).toHaveLength(1);
  await w.json("rm", id);
  expect(memos()).toEqual([]);
});

test("tokens and passwords reach a command, and not the model, the home or an export", async () => {
  const secrets = ["ghp_madeUp0123456789", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", "s3cr3t-pw"];
  const [GITHUB_TOKEN, AWS_SECRET_ACCESS_KEY, password] = secrets;
  const env = { GITHUB_TOKEN, AWS_SECRET_ACCESS_KEY, DATABASE_URL: `postgres://app:${password}@db/app` };
  const w = await world(steps(shell("env; env | grep -c made.p0123")), { env });
  const { stderr } = await w.tiller("run", "--mode", "full", "go");
  const { stdout: exported } = await w.tiller("export", await w.onlyThread());
  const sent = JSON.stringify(w.requests);
  expect(sent).toMatch(/DATABASE_URL=postgres:\/\/app:\[hidden DATABASE_URL\]@db\/app.*\\n1\b/);
  expect(exported).toContain("GITHUB_TOKEN=[hidden GITHUB_TOKEN]");
  const texts = [stderr, exported, sent, ...filesIn(w.home).map((path) => readFileSync(path, "latin1"))];
  expect(secrets.filter((secret) => texts.some((text) => text.includes(secret)))).toEqual([]);
});
