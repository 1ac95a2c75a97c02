// Each file in homes/ was written by a release, and must open in every later one. None is ever changed.
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { expect, test } from "vitest";
import { IMAGES } from "../support/images.ts";
import { puppetWorld } from "../support/puppets.ts";
import { scribeWorld } from "../support/scribe.ts";
import { call, eventually, ROOT, shell, steps, userTexts, world } from "../support/world.ts";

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

const FORMATS = readdirSync(HOMES).filter((name) => name.startsWith("format-"));

test.each(FORMATS)("the home in %s opens whole, and its work can go on", async (name) => {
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

test("a backup of format 1 is restored, and the write that it had left half done is not resumed", async () => {
  const { w, cut } = await worktreesWorld();
  const file = join(w.root, "backup.tgz");
  await w.json("backup", file);
  expect(w.query("PRAGMA user_version")).toEqual([{ user_version: 1 }]);
  expect(await w.json("restore", file)).toMatchObject({ threads: 3 });
  expect((await w.events(cut)).at(-1)).toMatchObject({
    type: "files.written",
    error: expect.stringContaining("backup"),
  });
  expect([w.text("cut.txt"), w.query("SELECT * FROM effects")]).toEqual([undefined, []]);
});

test("the upgrade from format 1 finishes a write by itself, and notifies nobody of old turns", async () => {
  const { w, cut } = await worktreesWorld({ notify: 'cat >> "$HOME/notes"' });
  await eventually(async () =>
    expect((await w.events(cut)).at(-1)).toMatchObject({ type: "files.written", untouched: [] }),
  );
  await w.tiller("host", "stop");
  expect([w.text("cut.txt"), existsSync(join(w.root, "notes"))]).toEqual(["cut\n", false]);
  expect(w.query("SELECT id FROM threads WHERE busy OR state -> 'writing' IS NOT NULL")).toEqual([]);
});

/**
 * The archive holds a project and a home of format 1 with three threads. `rewound` has a rewind that is not undone.
 * `half` has applied one turn of two. `cut` has recorded an apply, and its host ended before it wrote any file.
 */
async function worktreesWorld(settings = {}) {
  const w = await scribeWorld({}, settings);
  execFileSync("tar", ["-xzf", join(HOMES, "worktrees-1.tar.gz"), "--no-same-owner", "-C", w.root]);
  const { root, rewound, half, cut } = JSON.parse(readFileSync(join(w.root, "recorded.json"), "utf8"));
  {
    using database = new DatabaseSync(join(w.home, "tiller.db"));
    for (const [table, column] of ["events.data", "threads.cwd", "threads.state"].map((name) => name.split(".")))
      database.prepare(`UPDATE ${table} SET ${column} = replace(${column}, ?, ?)`).run(root, w.root);
  }
  const links = [half, cut].flatMap((id) => [`home/worktrees/${id}/.git`, `project/.git/worktrees/${id}/gitdir`]);
  for (const link of links.map((path) => join(w.root, path)))
    writeFileSync(link, readFileSync(link, "utf8").replace(root, w.root));
  return { w, rewound, half, cut };
}

test("a home with half-applied worktrees and an open rewind goes on", async () => {
  const { w, rewound, half, cut } = await worktreesWorld();
  w.put("cut.txt", "cut\n");

  expect(await w.json("apply", cut)).toMatchObject({ count: 0 });
  expect(w.text("b.txt")).toMatch(/8\nnine\n$/);
  await w.json("rewind", rewound, "--undo");
  expect(w.text("notes.txt")).toBe("kept\nrewound\n");

  expect((await w.tiller("rm", half)).stderr).toContain("not been applied (a.txt and 1 more)");
  await w.tiller("run", "--thread", half, "$ echo newer >> new.txt");
  expect(await w.json("apply", half)).toMatchObject({
    files: [{ path: "a.txt" }, { path: "later.txt" }, { path: "new.txt" }],
    gaps: ["run.log is not brought along: git ignores it."],
  });
  expect([w.text("a.txt"), w.text("new.txt")]).toEqual([expect.stringMatching(/^uno\n2/), "new\nnewer\n"]);
  expect(await w.json("rm", half)).toMatchObject({ trashed: { files: ["run.log"] } });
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
