import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scribeWorld } from "../support/scribe.ts";
import { call, ofType, steps, world } from "../support/world.ts";

test("a turn that only talks and reads leaves nothing on disk but its log", async () => {
  const w = await world(steps(call("read", { path: "a.txt" }), { text: "It says a." }), { files: { "a.txt": "a\n" } });
  await w.json("host", "start");
  const files = () =>
    readdirSync(w.home, { recursive: true, encoding: "utf8" }).filter((name) => !/^(tiller\.db|cache)/.test(name));
  const before = files();
  expect(await w.tiller("run", "What does a.txt say?")).toMatchObject({ code: 0, stdout: "It says a.\n" });
  expect(files()).toEqual(before);
  expect(existsSync(join(w.home, "snapshots"))).toBe(false);
});

test("a file that a later rule denies is in no patch or export, and a rewind still brings it back", async () => {
  const w = await scribeWorld({ "api/.env": "KEY=first-secret\n", "a.txt": "a\n" });
  const id = await w.turns("$ sed -i s/first/second/ api/.env; echo b > a.txt");
  w.configure({ defaults: { model: "test/coder", mode: "full" }, permissions: { deny: ["read(.env)"] } });
  const { patch, gaps } = await w.json("diff", id);
  expect(patch).toContain("+b\n");
  expect(patch).not.toContain("secret");
  expect(gaps).toEqual(["The patch leaves out api/.env, which a read rule denies."]);

  const other = await scribeWorld({ "api/.env": "KEY=theirs\n", "a.txt": "b\n" });
  const file = join(other.root, "thread.jsonl");
  await w.tiller("export", id, "--json", "--output", file);
  await other.json("import", file, "--cwd", other.cwd);
  const objects = join(other.home, "snapshots/objects");
  other.env.GIT_OBJECT_DIRECTORY = objects;
  const everything = other.git("cat-file", "--batch-all-objects", "--batch");
  delete other.env.GIT_OBJECT_DIRECTORY;
  expect(everything).toContain("blob 2\nb\n");
  expect(everything).not.toContain("secret");
  await other.json("rewind", id, "--to", "1");
  expect([other.text("a.txt"), other.text("api/.env")]).toEqual(["a\n", "KEY=theirs\n"]);

  await w.json("rewind", id, "--to", "1");
  expect(w.text("api/.env")).toBe("KEY=first-secret\n");
});

test("a turn's summary shows a rename, and its totals count the files that it does not list", async () => {
  const w = await scribeWorld({ "a.txt": "one\ntwo\nthree\nfour\nfive\n" });
  const { stderr } = await w.tiller(
    "run",
    "$ mv a.txt b.txt; echo six >> b.txt; for n in $(seq 299); do echo $n > n$n; done",
  );
  expect(stderr).toContain("turn 1 has changed 300 files\n  R a.txt → b.txt +1\n");
  const [ended] = ofType(await w.events(await w.onlyThread()), "snapshot.ended");
  expect(ended).toMatchObject({ count: 300, totals: { added: 300, removed: 0 } });
  expect(ended.files.length).toBeLessThan(300);
});
