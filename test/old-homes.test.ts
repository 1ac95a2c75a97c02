// Each file in homes/ was written by a release, and must open in every later one. None is ever changed.
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { IMAGES } from "./support/images.ts";
import { puppetWorld } from "./support/puppets.ts";
import { call, eventually, ROOT, shell, steps, userTexts, world } from "./support/world.ts";

const HOMES = join(ROOT, "test/homes");

async function contentsOf(w) {
  const threads = [...(await w.json("ls", "--all")), ...(await w.json("ls", "--archived"))];
  const each = async ({ id }) => ({
    events: await w.events(id),
    queue: await w.json("queue", id),
    patch: (await w.tiller("diff", id)).stdout,
  });
  const hits = await w.json("search", "café");
  return { threads, each: await Promise.all(threads.map(each)), hits, tokens: await w.json("token", "list") };
}

test.each(readdirSync(HOMES))("the home in %s opens whole, and its work can go on", async (name) => {
  const [w, other] = [await world(steps()), await world(() => ({ text: "Again" }))];
  execFileSync("tar", ["-xzf", join(HOMES, name), "--no-same-owner", "-C", w.home]);
  const { contents, first, receipt } = JSON.parse(readFileSync(join(w.home, "expected.json"), "utf8"));
  expect(await contentsOf(w)).toMatchObject(contents);
  expect(await w.json("send", first, "--id", "kept", "Later")).toEqual(receipt);
  expect((await w.tiller("doctor")).stdout).not.toMatch(/damaged/);

  // Its folder is long gone, so it is given another.
  await other.json("import", join(w.home, "export.jsonl"), "--cwd", other.cwd);
  expect((await other.tiller("run", "--thread", first, "--model", "test/coder", "Go on")).stdout).toBe("Again\n");
  expect(userTexts(other.requests.at(-1)).join()).toContain("Mind the café");
});

test.runIf(process.env.RECORD_HOME)("a home is written for a new format", async () => {
  const work = steps(
    { reasoning: "A plan first.", ...call("todowrite", { todos: [{ content: "Edit", status: "in_progress" }] }) },
    call("edit", { path: "a.txt", oldText: "one", newText: "two \0 東京" }),
    shell("seq 20000"),
    call("subagent", { task: "Look about" }),
  );
  const script = (request) => {
    const said = userTexts(request).filter(Boolean).at(-1);
    if (said === "Hold") return { text: "Half a", hold: new Promise(() => {}) };
    if (said === "Write") return request.messages.at(-1).role === "tool" ? { text: "done" } : shell("echo b > b.txt");
    return said.startsWith("Mind") ? work(request) : { text: "Noted." };
  };
  const w = await puppetWorld({ script, files: { "a.txt": "one\n", "shot.png": IMAGES.png.bytes } });
  await w.tiller("run", "--mode", "full", "--file", "shot.png", "Mind the café");
  const [{ id: first }] = (await w.json("ls")).filter(({ parent }) => !parent);
  for (const text of ["/compact", "Write"]) await w.tiller("run", "--thread", first, text);
  await w.json("rewind", first, "--to", "3");
  const fork = (await w.json("fork", first, "--agent", "puppet")).id;
  await w.tiller("run", "--thread", fork, "question");
  await w.json("stop", fork);
  await w.json("archive", fork);
  const asked = w.requests.length;
  await w.json("send", first, "Hold");
  await eventually(() => expect(w.requests.length).toBeGreaterThan(asked));
  const receipt = await w.json("send", first, "--queue", "--id", "kept", "Later");
  await w.json("stop", first);
  await w.json("token", "create", "kept");
  await w.tiller("export", first, "-o", join(w.home, "export.jsonl"));
  const contents = await contentsOf(w);
  expect(contents.threads).toHaveLength(3);
  writeFileSync(join(w.home, "expected.json"), JSON.stringify({ contents, first, receipt }));
  await w.tiller("host", "stop");
  const kept = ["tiller.db", "snapshots", "output", "export.jsonl", "expected.json"];
  execFileSync("tar", ["-czf", join(HOMES, `format-${process.env.RECORD_HOME}.tar.gz`), "-C", w.home, ...kept]);
});
