// The host's side of the web app's WebSocket. test/host/access.test.ts checks who is let in.
import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { WebSocket } from "ws";
import { serveLiveSockets } from "../../src/server/http/live-socket.ts";
import { webWorld } from "../support/web.ts";
import { eventually, steps } from "../support/world.ts";

async function connect(url: string, token = "") {
  const socket = new WebSocket(`${url.replace("http", "ws")}/internal/live`, {
    headers: { authorization: `Bearer ${token}` },
  });
  onTestFinished(() => socket.terminate());
  const frames = [];
  socket.on("message", (data) => frames.push(JSON.parse(String(data))));
  await once(socket, "open");
  return {
    socket,
    framesOf: (id: number) => frames.filter((frame) => frame.id === id),
    subscribe: (id: number, topic: object) => socket.send(JSON.stringify({ type: "subscribe", id, topic })),
  };
}

test("one socket carries the list and a thread from a seq, and a failure ends only its own subscription", async () => {
  const w = await webWorld(steps());
  const thread = await w.detach("go");
  await w.tiller("wait", thread);
  const page = await connect(w.url, w.token);
  page.subscribe(1, { type: "thread", thread: "nothing", after: 0 });
  page.subscribe(2, { type: "list", limit: 10 });
  page.subscribe(3, { type: "thread", thread, after: 2 });
  await eventually(async () => {
    expect(page.framesOf(1)).toMatchObject([{ type: "failed", reason: { code: "unknown_thread" } }]);
    expect(page.framesOf(2)).toMatchObject([{ type: "threads", threads: [{ id: thread }] }]);
    expect(page.framesOf(3).flatMap(({ updates = [] }) => updates)).toEqual((await w.events(thread)).slice(2));
  });

  await w.json("rm", thread);
  await eventually(() => {
    expect(page.framesOf(2).at(-1)).toMatchObject({ changes: [{ removed: thread }] });
    expect(page.framesOf(3).at(-1)).toMatchObject({ type: "failed", reason: { code: "unknown_thread" } });
  });
});

test("a frame that is not understood, an id in use, or too many subscriptions close only that socket", async () => {
  const w = await webWorld(steps());
  const list = { type: "list", limit: 1 };
  const mistakes = [
    (page) => page.socket.send("not JSON"),
    (page) => page.subscribe(1, { type: "thread", thread: "a", after: -1 }),
    (page) => [1, 1].map((id) => page.subscribe(id, list)),
    (page) => Array.from({ length: 33 }, (_, id) => page.subscribe(id, list)),
  ];
  for (const mistake of mistakes) {
    const page = await connect(w.url, w.token);
    mistake(page);
    expect((await once(page.socket, "close"))[0]).toBe(1008);
  }
  expect((await w.ask("/v1/threads")).status).toBe(200);
});

test("the host reads no further than a stalled page can take, and stops reading when the page has gone", async () => {
  const text = "x".repeat(1024 * 1024);
  const reader = { batches: 0, isDone: false };
  const api = {
    view: async () => ({ id: "endless", seq: 0 }),
    async *subscribe(_, { signal }) {
      for (; !signal.aborted && reader.batches < 200; reader.batches++) yield [{ type: "preview", item: "text", text }];
      reader.isDone = true;
    },
  };
  const faults = [];
  const server = createServer().on(
    "upgrade",
    serveLiveSockets(api, (error) => faults.push(error)),
  );
  const connections = [];
  server.on("connection", (connection) => connections.push(connection));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());

  const page = await connect(`http://127.0.0.1:${server.address().port}`);
  page.socket.pause();
  page.subscribe(1, { type: "thread", thread: "endless", after: 0 });
  await eventually(() => expect(connections[0].writableLength).toBeGreaterThan(0));
  expect(connections[0].writableLength).toBeLessThan(2 * text.length);
  expect(reader.isDone).toBe(false);

  const stalledAt = reader.batches;
  page.socket.resume();
  await eventually(() => expect(reader.batches).toBeGreaterThan(stalledAt));
  page.socket.terminate();
  await eventually(() => expect(reader.isDone).toBe(true));
  expect(faults).toEqual([]);
});
