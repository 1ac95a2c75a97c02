// A command that destroys does only what the person saw.
import { join } from "node:path";
import { expect, test } from "vitest";
import { Client } from "../../src/api/client.ts";
import { socketTransport } from "../../src/api/socket.ts";
import { Failure } from "../../src/base/failure.ts";
import { editor } from "../support/editor.ts";
import { scribeWorld } from "../support/scribe.ts";
import { gate, ofType, steps, world } from "../support/world.ts";

const MOVED_ON = { code: 1, stderr: expect.stringContaining("the thread has moved on") };
const suggested = ({ stderr }) => /To do just this, run: tiller (.*)/.exec(stderr)[1].split(" ");

test("a rewind and its undo are refused after a turn or a rewind that was not seen, but not after a new title", async () => {
  const w = await scribeWorld({});
  const id = await w.turns("$ echo 1 > one");
  const stale = suggested(await w.tiller("rewind", id, "--to", "1", "--files", "--dry-run"));
  await w.tiller("run", "--thread", id, "$ echo 2 > two");
  expect(await w.tiller(...stale)).toMatchObject(MOVED_ON);
  expect([w.text("one"), w.text("two")]).toEqual(["1\n", "2\n"]);

  const { seq } = await w.json("rewind", id, "--to", "2", "--dry-run");
  await w.json("rename", id, "Another title");
  await w.json("rewind", id, "--to", "2", "--expect-seq", String(seq));
  await w.json("rewind", id, "--to", "1");
  const undo = ["rewind", id, "--undo", "--expect-seq", String((await w.events(id)).length)];
  await w.json(...undo);
  expect(await w.tiller(...undo)).toMatchObject(MOVED_ON);
  expect([w.text("one"), w.text("two")]).toEqual(["1\n", undefined]);
  expect((await w.tiller("rm", id, "--expect-seq", "9999")).stderr).toMatch(/ends at event \d+, not at 9999/);
});

test("an apply and a deletion are refused after a turn that was not seen, and a repeated key is not", async () => {
  const w = await scribeWorld({ "a.txt": "a\n" });
  w.git("add", ".");
  w.git("commit", "-qm", "first");
  const id = await w.turns(["--worktree", "$ echo 1 > one"]);
  const stale = suggested(await w.tiller("apply", id, "--dry-run"));
  // This also shows that --continue finds a thread in a worktree.
  await w.tiller("run", "--continue", "$ echo 2 > two");
  expect(await w.tiller(...stale)).toMatchObject(MOVED_ON);
  expect(await w.tiller("rm", id, "--force", ...stale.slice(-2))).toMatchObject(MOVED_ON);
  expect(w.text("one")).toBeUndefined();

  const api = new Client(socketTransport(join(w.home, "host.sock")));
  const apply = { type: "apply", key: "k", expectedSeq: (await w.json("apply", id, "--dry-run")).seq } as const;
  expect(await api.command(id, apply)).toMatchObject({ count: 2 });
  expect(await api.command(id, apply)).toMatchObject({ count: 2 });
  await api.remove(id, { expectedSeq: (await api.view(id)).seq });
  expect(await w.json("ls")).toEqual([]);
});

test("a turn that was seen running does not keep its thread from being deleted", async () => {
  const held = gate();
  const w = await world(steps({ calls: [{ name: "glob", input: { pattern: "*" } }] }, held.hold({ text: "x" })));
  const id = await w.detach("go");
  await held.reached;
  const [started] = ofType(await w.events(id), "turn.started");
  await w.json("rm", id, "--expect-seq", String(started.seq));
  expect(await w.json("ls")).toEqual([]);
});

test("a command that is cancelled while the host is away is not sent again", async () => {
  const w = await world(steps());
  const id = await w.detach("go");
  await w.json("host", "stop");
  const cancel = new AbortController();
  const revive = async () => {
    cancel.abort();
    await w.json("host", "start");
  };
  const api = new Client(socketTransport(join(w.home, "host.sock")), { revive });
  await expect(api.remove(id, {}, cancel.signal)).rejects.toThrow(Failure);
  expect(await w.json("ls")).toHaveLength(1);
});

test("an editor cannot delete a session unawares that has changed since it listed it", async () => {
  const w = await world(steps());
  await w.tiller("run", "one");
  const e = await editor(w);
  const [{ sessionId }] = (await e.request("session/list", {})).sessions;
  await w.tiller("run", "--continue", "two");
  expect((await e.request("session/delete", { sessionId })).error.message).toContain("has changed");
  expect(await w.json("ls")).toHaveLength(1);
  expect(await e.request("session/delete", { sessionId })).toEqual({});
});
