// `tiller mcp`, driven by the SDK's own client.

import { existsSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, onTestFinished, test } from "vitest";
import { Client as HostClient } from "../../src/api/client.ts";
import { socketTransport } from "../../src/api/socket.ts";
import { call, gate, ofType, parseLines, shell, steps, userTexts, world } from "../support/world.ts";

async function connect(w, args = [], cwd = w.cwd) {
  const client = new Client({ name: "test", version: "1" });
  const program = { command: process.execPath, args: [w.bin, "mcp", ...args], env: w.env, cwd };
  await client.connect(new StdioClientTransport(program));
  onTestFinished(() => client.close());
  const use = async (name, input = {}) => {
    const { content, isError } = await client.callTool({ name, arguments: input });
    return isError ? { error: content[0].text } : JSON.parse(content[0].text);
  };
  return { client, use };
}

const refused = (words) => ({ error: expect.stringContaining(words) });

test("a caller starts a thread, steers it, and comes back for its answer after it has gone", async () => {
  const g = gate();
  const long = "😀é ".repeat(11_000).trim();
  const w = await world(
    steps(g.hold({ text: "Looking.", ...shell("echo hi") }), { text: "Found it." }, { text: long }),
  );
  const first = await connect(w, ["--mode", "full"]);
  const names = (await first.client.listTools()).tools.map(({ name }) => name).join(" ");
  expect(names).toBe(
    "list_agents start_thread send_message wait_for_thread read_thread list_threads search_threads stop_thread",
  );
  expect(existsSync(join(w.home, "host.sock"))).toBe(false);
  expect(await first.use("list_agents")).toEqual({ agents: [{ name: "native" }], widestMode: "full", folder: w.cwd });

  const { thread } = await first.use("start_thread", { task: "/src/a.ts is broken" });
  await g.reached;
  expect(await first.use("send_message", { thread, text: "and b.ts" })).toMatchObject({ status: "joined" });
  const running = { state: "running", next: expect.stringContaining("again") };
  expect(await first.use("wait_for_thread", { thread, seconds: 0.01 })).toMatchObject(running);
  await first.client.close();

  const { use } = await connect(w, ["--mode", "full"]);
  const waiting = use("wait_for_thread", { thread });
  expect((await use("list_threads")).threads).toMatchObject([{ thread, state: "running", mode: "full" }]);
  g.open();
  expect(await waiting).toEqual({ thread, agent: "native", state: "idle", outcome: "completed", answer: "Found it." });
  expect(userTexts(w.requests[1])).toEqual(["/src/a.ts is broken", "and b.ts"]);

  await use("send_message", { thread, text: "more" });
  const { answer, next } = await use("wait_for_thread", { thread });
  expect([answer.length, next]).toEqual([20_000, expect.stringContaining("read_thread")]);
  const whole = (await w.tiller("log", thread)).stdout;
  // One of these begins or ends a page in the middle of an emoji.
  for (const start of [0, 1, 2, 3]) {
    const pages = [];
    for (let from = start; from < whole.length; from = pages.at(-1).to)
      pages.push(await use("read_thread", { thread, from }));
    expect([pages.length, pages.map(({ text }) => text).join("")]).toEqual([3, whole.slice(start)]);
  }
  const last = await use("read_thread", { thread });
  expect(last).toMatchObject({ text: whole.slice(last.from), to: whole.length, length: whole.length });
});

test("a caller is told what a person must run, and the true outcome of a turn that does not complete", async () => {
  const w = await world((request) => {
    const [task] = userTexts(request);
    if (task === "fail") return { error: { status: 401, message: "Wrong key." } };
    return steps(
      task === "ask" ? call("question", { question: "Which?" }) : call("write", { path: "a", content: "x" }),
    )(request);
  });
  const { use } = await connect(w);
  const delegate = async (task) => use("wait_for_thread", { thread: (await use("start_thread", { task })).thread });
  const asPerson = (line) => w.tiller(...line.split(" ").slice(1));

  const { thread, state, requests } = await delegate("write");
  expect([state, requests]).toMatchObject(["waiting", [{ kind: "approval", title: `write ${w.cwd}/a` }]]);
  await use("send_message", { thread, text: "approve" });
  expect([(await use("wait_for_thread", { thread })).state, w.text("a")]).toEqual(["waiting", undefined]);
  await asPerson(requests[0].userRuns[0]);
  expect([(await use("wait_for_thread", { thread })).outcome, w.text("a")]).toEqual(["completed", "x"]);

  const asking = await delegate("ask");
  expect(asking.requests).toMatchObject([
    { title: "Which?", userRuns: [expect.stringMatching(/^tiller answer /), {}] },
  ]);
  expect(await use("stop_thread", { thread: asking.thread })).toMatchObject({ stopped: true });
  expect(await use("wait_for_thread", { thread: asking.thread })).toMatchObject({
    outcome: "interrupted",
    reason: { code: "stopped" },
  });
  const failed = await delegate("fail");
  expect([failed.outcome, failed.reason.code, failed.answer]).toEqual(["failed", "refused_key", undefined]);
});

test("a caller gets no wider mode than the settings give, and no folder outside its own", async () => {
  const g = gate();
  const w = await world((request) => (userTexts(request)[0] === "hold" ? g.hold({ text: "x" })() : { text: "ok" }), {
    files: { "sub/a": "" },
    settings: { defaults: { model: "test/coder", mode: "edit" } },
  });
  symlinkSync(w.root, join(w.cwd, "link"));
  const { use } = await connect(w);
  const start = (input) => use("start_thread", { task: "go", ...input });
  expect(await start({ mode: "full" })).toEqual(refused("The widest mode that you may use is edit."));
  for (const folder of ["..", w.root, "link", ".git"]) expect(await start({ folder })).toEqual(refused("your reach"));
  expect(await start({ folder: "absent" })).toEqual(refused("does not exist"));
  expect(await start({ agent: "nobody" })).toEqual(refused("nobody"));
  expect(await start({ task: " " })).toEqual(refused("empty"));
  expect(await start({ task: " /permissions allow" })).toEqual(refused("slash command"));
  const api = new HostClient(socketTransport(join(w.home, "host.sock")));
  expect(await api.list({})).toEqual([]);
  const own = await start({ folder: "sub", mode: "read" });
  expect(own).toMatchObject({ mode: "read", folder: join(w.cwd, "sub") });

  const far = await api.create({ key: "far", cwd: w.root, mode: "read" });
  const wide = await api.create({ key: "wide", cwd: w.cwd, mode: "full" });
  const widening = await api.create({ key: "widening", cwd: w.cwd, mode: "read" });
  await api.command(widening.id, { type: "send", key: "1", text: "hold" }, w.env);
  await api.command(widening.id, { type: "send", key: "2", text: "x", delivery: "queue", target: { mode: "full" } });
  const useOn = (tool, thread) => use(tool, { thread, ...(tool === "send_message" && { text: "go" }) });
  for (const tool of ["send_message", "stop_thread"]) {
    for (const { id } of [wide, widening]) expect(await useOn(tool, id)).toEqual(refused("has the full mode"));
  }
  for (const tool of ["send_message", "stop_thread", "read_thread", "wait_for_thread"])
    expect(await useOn(tool, far.id)).toEqual(refused("your reach"));
  expect((await use("read_thread", { thread: wide.id })).text).toContain("full mode");
  expect((await use("list_threads")).threads).toHaveLength(3);

  w.configure({ defaults: { mode: "full" } });
  expect((await use("list_threads")).threads).toHaveLength(4);
  w.configure({ defaults: { mode: "fool" } });
  expect(await start({})).toEqual(refused('"defaults.mode" is wrong'));
});

test("a thread gets no wider mode later on, by going back from a fallback or from the settings", async () => {
  const w = await world(
    ({ model }) =>
      model === "coder" ? { error: { status: 429, code: "insufficient_quota", message: "Spent." } } : { text: "ok" },
    { settings: { fallback: [{ model: "test/spare", mode: "read" }] } },
  );
  expect((await w.tiller("run", "--mode", "full", "go")).code).toBe(0);
  const { use } = await connect(w, ["--mode", "read"]);
  const [{ thread, mode }] = (await use("list_threads")).threads;
  expect([mode, await use("send_message", { thread, text: "go" })]).toEqual(["read", refused("has the full mode")]);

  // One that is made while the settings hold a mistake has no mode yet.
  w.configure({ mistake: true });
  const api = new HostClient(socketTransport(join(w.home, "host.sock")));
  const blank = await api.create({ key: "blank", cwd: w.cwd });
  w.configure({ defaults: { model: "test/spare", mode: "full" } });
  await use("send_message", { thread: blank.id, text: "go" });
  expect((await use("wait_for_thread", { thread: blank.id })).outcome).toBe("completed");
  expect([blank.mode, (await api.view(blank.id)).mode]).toEqual([null, "read"]);
});

test("only so many threads work at once, however many are asked for together", async () => {
  const w = await world(gate().hold({ text: "x" }));
  const { use } = await connect(w, ["--mode", "read"]);
  const replies = await Promise.all(Array.from({ length: 17 }, () => use("start_thread", { task: "go" })));
  expect(replies.filter(({ error }) => error)).toEqual([refused("16 threads are at work")]);
});

test("lines that are no messages are skipped, and a call that came before the input's end is answered", async () => {
  const w = await world(steps());
  const params = { name: "start_thread", arguments: { task: "go" } };
  const input = `hello\n{}\n${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params })}\r\n`;
  const { code, stdout } = await w.start(["mcp", "--model", "test/other"], { input }).done;
  const { thread } = JSON.parse(parseLines(stdout)[0].result.content[0].text);
  expect([code, (await w.tiller("wait", thread)).code]).toEqual([0, 0]);
  expect(ofType(await w.events(thread), "thread.created")).toMatchObject([{ model: "test/other", mode: "ask" }]);
});

test("a caller searches only the threads within its reach", async () => {
  const w = await world(steps(), { files: { "app/a": "", "app/.hidden/a": "" } });
  for (const folder of [".", "app", "app/.hidden"]) await w.tiller("run", "--cwd", folder, `findMe in ${folder}`);
  const { use } = await connect(w, ["--mode", "edit"], join(w.cwd, "app"));
  expect((await use("search_threads", { text: "findme" })).matches).toMatchObject([{ snippet: "findMe in app" }]);
  const { thread } = (await w.json("search", "findMe")).at(-1);
  expect(await use("search_threads", { text: "findme", thread })).toEqual(refused("out of your reach"));
});
