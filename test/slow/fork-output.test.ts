import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { call, ofType, shell, steps, world } from "../support/world.ts";

const pathIn = (text) => /in (\S+\.txt) for read/.exec(text)[1];

test("a fork reads its saved output without asking, after its source is deleted", async () => {
  const readSaved = ({ messages }) => call("read", { path: pathIn(messages.map(({ text }) => text).join()), limit: 3 });
  const w = await world(steps(shell("seq 100000"), { text: "done" }, readSaved));
  await w.tiller("run", "--mode", "full", "count");
  const source = await w.onlyThread();
  const { id } = await w.json("fork", source, "--mode", "read");
  await w.json("rm", source);
  await w.tiller("run", "--thread", id, "--on-request", "deny", "read it");
  const [saved, read] = ofType(await w.events(id), "tool.settled");
  expect(read).toMatchObject({ status: "ok", output: expect.stringMatching(/1.*2.*3/s) });
  expect(readFileSync(pathIn(saved.output), "utf8")).toMatch(/\n100000\n$/);
  expect(readdirSync(join(w.home, "output"))).toEqual([id]);
});

test("a fork that has no copies of its own keeps the source's files that it names", async () => {
  const w = await world(steps(shell("seq 100000"), { text: "done" }, shell("seq 200000")));
  await w.tiller("run", "--mode", "full", "count");
  const source = await w.onlyThread();
  const { id } = await w.json("fork", source);
  await w.tiller("run", "--thread", source, "count on");
  await w.json("host", "stop");
  w.query(`UPDATE blobs SET json = replace(json, 'output/${id}/', 'output/${source}/')`);
  await w.json("rm", source);
  const [{ output }] = ofType(await w.events(id), "tool.settled");
  const folder = join(w.home, "output", source);
  expect(readdirSync(folder).map((name) => join(folder, name))).toEqual([pathIn(output)]);
});
