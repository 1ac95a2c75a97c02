// Each limit, just under it and far over.
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { IMAGES } from "../support/images.ts";
import { events, literal, rig } from "../support/model-rig.ts";
import { webWorld } from "../support/web.ts";
import { call, ofType, shell, steps, world } from "../support/world.ts";

const MB = 1024 * 1024;
const FULL = { settings: { defaults: { model: "test/coder", mode: "full" } } };
const resultsIn = (request) => request.messages.filter(({ role }) => role === "tool").map(({ text }) => text);

test("a message takes 10 MB, 20 MB with images, and a thread 100 unread ones", async () => {
  const w = await webWorld(() => ({ text: "Busy", hold: new Promise(() => {}) }));
  const id = await w.detach("go");
  let keys = 0;
  const send = async (content) =>
    (await w.post(`/v1/threads/${id}/commands`, { type: "send", key: `k${++keys}`, delivery: "queue", ...content }))
      .body;
  const image = { mimeType: "image/png", data: Buffer.concat([IMAGES.png.bytes], 2 * MB).toString("base64") };
  const refusal = (words) => ({ error: { message: expect.stringContaining(words) } });
  expect(await send({ text: "x".repeat(10 * MB - 1) })).toMatchObject({ status: "queued" });
  expect(await send({ text: "x".repeat(100 * MB) })).toMatchObject(refusal("10 MB"));
  expect(await send({ text: "x".repeat(MB), images: Array(7).fill(image) })).toMatchObject({ status: "queued" });
  expect(await send({ text: "x", images: Array(18).fill(image) })).toMatchObject(refusal("20 MB"));
  const replies = await Promise.all(Array.from({ length: 300 }, () => send({ text: "x" })));
  expect(replies.filter(({ status }) => status === "queued")).toHaveLength(98);
  expect(replies.find(({ error }) => error)).toMatchObject(refusal("100"));
});

test("a model's frame takes 32 MiB", async () => {
  const frame = (size) =>
    JSON.stringify({ choices: [{ delta: { content: "x".repeat(size) }, finish_reason: "stop" }] });
  const ask = (size) => rig("openai-chat", literal(events(frame(size), "[DONE]"))).ask();
  expect((await ask(32 * MB - 200)).parts[0].text).toHaveLength(32 * MB - 200);
  await expect(ask(128 * MB)).rejects.toThrow("32 MiB");
});

test("an agent's frame takes 32 MiB", async () => {
  const agent = (size) => `require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
    const { id, method } = JSON.parse(line);
    const result = { protocolVersion: 1, sessionId: "s", stopReason: "end_turn" };
    const update = { sessionUpdate: "agent_message_chunk", content: { type: "text", text: "Hello" } };
    if (method === "session/prompt") {
      console.log(JSON.stringify({ jsonrpc: "2.0", method: "session/update", params: { sessionId: "s", update } }));
      result._meta = { padding: "x".repeat(${size}) };
    }
    console.log(JSON.stringify({ jsonrpc: "2.0", id, result }));
  })`;
  const entry = (size) => ({ driver: "acp", asksFirst: true, command: [process.execPath, "-e", agent(size)] });
  const w = await world(steps(), { settings: { agents: { under: entry(32 * MB - 200), over: entry(256 * MB) } } });
  expect(await w.tiller("run", "--agent", "under", "go")).toMatchObject({ code: 0 });
  expect(await w.tiller("run", "--agent", "over", "go")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("32 MiB"),
  });
});

test("an edited file takes 20 MB, and a command's output 50 KB to the model and 16 MB on disk", async () => {
  const edit = (path) => call("edit", { path, oldText: "old", newText: "new" });
  const prints = (bytes) => shell(`yes 123456789 | head -c ${bytes}`);
  const script = steps(
    edit("under"),
    shell("echo old > over; truncate -s 5G over"),
    edit("over"),
    prints(49_000),
    prints(300 * MB),
  );
  const w = await world(script, { ...FULL, files: { under: "old\n".padEnd(19_999_999, "1234\n") } });
  await w.tiller("run", "go");
  const [under, , over, whole, cut] = resultsIn(w.requests.at(-1));
  expect([under, over]).toEqual([expect.stringContaining("Edited"), expect.stringContaining("20 MB")]);
  expect(whole.trimEnd()).toBe("123456789\n".repeat(4900).trimEnd());
  expect(cut.length).toBeLessThanOrEqual(50 * 1024);
  const folder = join(w.home, "output", await w.onlyThread());
  const [saved, ...others] = readdirSync(folder).map((name) => statSync(join(folder, name)).size / 1e6);
  expect([Math.round(saved), others]).toEqual([16, []]);
});

test("subagents go 3 deep, however often each asks for another", async () => {
  const w = await world(steps(call("subagent", { task: "Go deeper" })), FULL);
  expect((await w.tiller("run", "go")).code).toBe(0);
  const threads = await w.json("ls", "--all");
  const results = await Promise.all(
    threads.map(async ({ id }) => ofType(await w.events(id), "tool.settled")[0].status),
  );
  expect(results.toSorted()).toEqual(["error", "ok", "ok", "ok"]);
});
