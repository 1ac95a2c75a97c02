// A request that is sent again, or that holds what the host does not know, has no hidden effect.
import { join } from "node:path";
import { expect, test } from "vitest";
import { webWorld } from "../support/web.ts";
import { gate, ofType, steps, userTexts, world } from "../support/world.ts";

test("a message that is sent again after an export and an import is in the thread once", async () => {
  const [w, other] = [await world(steps()), await world(steps())];
  await w.tiller("run", "go");
  const [id, file] = [await w.onlyThread(), join(w.root, "thread.jsonl")];
  const receipt = await w.json("send", id, "--id", "once", "Pay the bill");
  await w.tiller("wait", id);
  await w.tiller("export", id, "-o", file);
  await other.json("import", file);
  expect(await other.json("send", id, "--id", "once", "Pay the bill")).toEqual(receipt);
  expect(ofType(await other.events(id), "message.accepted").map(({ text }) => text)).toEqual(["go", "Pay the bill"]);
});

test("a deletion, a new token and a revocation that lose their answer can be repeated, also with the next host", async () => {
  const w = await webWorld(steps());
  const { id } = (await w.post("/v1/threads", { key: "a", cwd: w.cwd })).body;
  const remove = (key) => w.ask(`/v1/threads/${id}`, { method: "DELETE", more: { "idempotency-key": key } });
  const create = async () => (await w.post("/internal/admin/createToken", { name: "ci", key: "t" })).body;
  const [removed] = [await remove("r"), await create()];
  await w.killHost();
  await w.json("host", "start");
  const [again, token] = [await remove("r"), await create()];
  expect([again.status, again.body, (await remove("other")).status]).toEqual([200, removed.body, 404]);
  expect((await w.json("token", "list")).map(({ name }) => name)).toEqual(["test", "ci"]);
  const revoke = async () => (await w.post("/internal/admin/revokeTokens", { id: token.id, key: "v" })).body;
  expect([await revoke(), await revoke()]).toMatchObject([[{ id: token.id }], [{ id: token.id }]]);
});

test("an unknown field is named, and refused where the request destroys; an unknown agent is refused", async () => {
  const w = await webWorld(steps());
  const { body } = await w.post("/v1/threads", { key: "a", cwd: w.cwd, modle: "x", worktree: undefined });
  expect(body.ignored).toEqual(["modle"]);
  const command = (given) => w.post(`/v1/threads/${body.id}/commands`, { key: "k", ...given });
  expect((await command({ type: "send", text: "go", options: { verfy: "x" } })).body.ignored).toEqual([
    "options.verfy",
  ]);
  expect((await w.ask("/v1/threads?limt=1&é=2")).headers["tiller-ignored"]).toBe("limt, %C3%A9");
  const refused = (name) => ({ status: 400, body: { error: { message: expect.stringContaining(name) } } });
  expect(await command({ type: "rewind", to: 1, dry_run: true })).toMatchObject(refused("dry_run"));
  expect(await w.ask(`/v1/threads/${body.id}?expectedseq=1`, { method: "DELETE" })).toMatchObject(
    refused("expectedseq"),
  );
  expect((await w.post("/v1/threads", { key: "b", cwd: w.cwd, agent: "cloude" })).body.error.message).toContain(
    "cloude",
  );
  expect(await w.json("ls")).toHaveLength(1);
});

test("steering that a stop has held is read before the resumed work goes on", async () => {
  const held = gate();
  const w = await world((request) =>
    w.requests.length === 1 ? held.hold({ text: "Deleting" })(request) : { text: "done" },
  );
  const id = await w.detach("Clean up");
  await held.reached;
  await w.json("send", id, "Do not delete keep/");
  await w.json("send", id, "--queue", "Then report");
  await w.json("stop", id);
  await w.tiller("resume", id);
  await w.tiller("wait", id);
  expect(w.requests.slice(1).map((request) => userTexts(request).at(-1))).toEqual([
    "Do not delete keep/",
    "Then report",
  ]);
});
