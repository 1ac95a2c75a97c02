import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { puppet } from "../support/puppets.ts";
import { scribeWorld } from "../support/scribe.ts";
import { eventually, ofType, ROOT } from "../support/world.ts";

const POEM = "one\ntwo\nthree\nfour\nfive\nsix\nseven\n";

async function repository(files = {}, settings = {}) {
  const w = await scribeWorld({ "poem.txt": POEM, ".gitignore": ".env\nbuilt\n", ...files }, settings);
  w.git("add", ".");
  w.git("commit", "-qm", "first");
  const folderOf = async (id) => (await w.json("ls")).find((thread) => thread.id === id).cwd;
  return { ...w, folderOf, textIn: async (id, name) => readFileSync(join(await folderOf(id), name), "utf8") };
}

test("a worktree is set up as the trusted project says, and its changes are applied around the person's", async () => {
  const project = JSON.stringify({ worktree: { copy: [".env"], setup: "cat .env >> built" } });
  const w = await repository({ ".tiller/config.json": project, ".env": "A=1\n" });
  await w.json("trust");
  const id = await w.turns(["--worktree", "$ sed -i s/one/ONE/ poem.txt; git commit -qam mine"], "$ echo b > b.txt");
  expect([await w.textIn(id, "built"), w.text("poem.txt")]).toEqual(["A=1\n", POEM]);
  writeFileSync(join(await w.folderOf(id), "by-hand.txt"), "c\n");
  expect((await w.json("diff", id, "--base", "--stat")).files.map(({ path }) => path)).toEqual([
    "b.txt",
    "by-hand.txt",
    "poem.txt",
  ]);

  expect(await w.tiller("rm", id)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("not been applied (b.txt and 2 more)"),
  });
  w.put("poem.txt", POEM.replace("one", "uno"));
  expect(await w.tiller("apply", id)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("both sides:\n  poem.txt"),
  });
  expect(w.text("b.txt")).toBeUndefined();
  w.put("poem.txt", POEM.replace("seven", "SEVEN"));
  expect(await w.json("apply", id)).toMatchObject({ count: 3, folder: w.cwd });
  expect(w.text("poem.txt")).toMatch(/^ONE.*SEVEN/s);
  expect(await w.json("apply", id)).toMatchObject({ count: 0 });

  const folder = await w.folderOf(id);
  expect(await w.json("rm", id)).toEqual({
    thread: id,
    keptBranch: `tiller/${id.slice(0, 8)}`,
    trashed: expect.objectContaining({ files: ["built"], restoreTo: w.cwd }),
  });
  expect([existsSync(folder), w.git("worktree", "list").trim().split("\n").length]).toEqual([false, 1]);
});

test("a worktree begins at --base, may be edited in edit mode, and is dropped by force", async () => {
  const w = await repository();
  w.put("poem.txt", "later\n");
  w.git("commit", "-qam", "second");
  const id = await w.turns(["--base", "HEAD~", "--mode", "full", "$ echo b > b.txt"]);
  expect(await w.textIn(id, "poem.txt")).toBe(POEM);
  await w.json("rm", id, "--force");
  expect(w.git("branch", "--list", "tiller/*")).toBe("");
  expect(await w.tiller("run", "--base", "nowhere", "go")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("nowhere"),
  });
  expect(await w.json("ls")).toEqual([]);
});

test("a fork has the turns before its point, and with a worktree the files as they were then", async () => {
  const w = await repository();
  const id = await w.turns("first $ echo a > a.txt", "second $ echo b > a.txt");
  const { id: fork } = await w.json("fork", id, "--at", "2", "--worktree");
  expect([await w.textIn(fork, "a.txt"), w.text("a.txt")]).toEqual(["a\n", "b\n"]);
  await w.json("rm", id);

  await w.tiller("run", "--thread", fork, "other $ echo c > c.txt");
  expect(w.heard()).toMatch(/^first.*other/s);
  expect(w.heard()).not.toContain("second");
  expect((await w.json("diff", fork, "--stat")).files.map(({ path }) => path)).toEqual(["a.txt", "c.txt"]);
  expect(await w.json("apply", fork)).toMatchObject({ files: [{ path: "c.txt" }] });
  expect(JSON.stringify((await w.events(fork)).filter(({ type }) => type !== "thread.forked"))).not.toContain(
    `${id}-turn`,
  );
});

test.each([
  ["committed", "commit -qam all", ["c.txt"]],
  ["discarded", "checkout -q .", ["c.txt", "poem.txt"]],
])("a fork brings only its own turns after its source's were %s", async (_, command, applied) => {
  const w = await repository();
  const id = await w.turns("$ sed -i s/one/ONE/ poem.txt", "$ sed -i s/seven/SEVEN/ poem.txt");
  w.git(...command.split(" "));
  const { id: fork, cwd } = await w.json("fork", id, "--at", "2", "--worktree");
  writeFileSync(join(cwd, "c.txt"), "c\n");
  expect((await w.json("apply", fork)).files.map(({ path }) => path)).toEqual(applied);
  expect(w.text("poem.txt")).toMatch(applied.length === 1 ? /^ONE.*SEVEN/s : /^ONE.*seven/s);
});

test("apply names the checkout's branch, and a conflict says what to commit and to merge", async () => {
  const w = await repository();
  w.git("checkout", "-qb", "before");
  const id = await w.turns(["--worktree", "$ echo agent >> poem.txt"]);
  w.git("checkout", "-qb", "after");
  const moved = "The checkout is on after now. It was on before when the worktree was made.";
  expect(await w.json("apply", id, "--dry-run")).toMatchObject({ branch: "after", gaps: [moved] });
  w.put("poem.txt", `${POEM}person\n`);
  expect((await w.tiller("apply", id)).stderr).toMatch(/commit your own changes to poem.txt.*merge after \(or rebase/s);
});

test("a host that is killed while it makes a worktree's thread leaves no second worktree or branch", async () => {
  const w = await repository();
  const crash = { CRASH_AT: "before thread.created", CRASH_RECORD: join(w.root, "crashed") };
  Object.assign(w.env, crash, { NODE_OPTIONS: `--require ${join(ROOT, "test/support/crash-hook.cjs")}` });
  const id = await w.turns(["--worktree", "go"]);
  expect(existsSync(crash.CRASH_RECORD)).toBe(true);
  await eventually(() => expect(readdirSync(join(w.home, "worktrees"))).toEqual([id]));
  expect(w.git("branch", "--list", "--format=%(refname:short)", "tiller/*")).toBe(`tiller/${id.slice(0, 8)}\n`);
});

test("a fork shares no conversation, and may go to another agent", async () => {
  const w = await repository({}, { agents: { puppet: puppet() } });
  const id = await w.turns(["--agent", "puppet", "the first task"]);
  const [same, other] = [await w.json("fork", id), await w.json("fork", id, "--agent", "native")];
  await w.tiller("run", "--thread", same.id, "go on");
  const events = await w.events(same.id);
  expect(ofType(events, "session.started").at(-1).resumed).toBe(false);
  expect(ofType(events, "handoff.given")[0].text).toContain("the first task");
  await w.tiller("run", "--thread", other.id, "go on");
  expect(w.heard()).toContain("the first task");
  expect(await w.tiller("fork", id, "--agent", "nobody")).toMatchObject({ code: 2 });
});

test("a thread can be renamed and archived, and a message brings it back", async () => {
  const w = await scribeWorld({});
  const id = await w.turns("a dull title");
  await w.json("rename", id, "A better\n one");
  await w.json("archive", id);
  expect([await w.json("ls"), await w.json("ls", "--archived")]).toMatchObject([[], [{ id, title: "A better one" }]]);
  await w.tiller("run", "--thread", id, "more");
  expect(await w.json("ls")).toMatchObject([{ id, title: "A better one", archived: false }]);
});

test("changes are applied with the folder's own line ends, when git checks the worktree out with others", async () => {
  const w = await scribeWorld({ "kept.txt": "1\n2\n3\n", "gone.txt": "1\n" });
  for (const line of ["config core.autocrlf true", "config core.safecrlf false", "add .", "commit -qm first"])
    w.git(...line.split(" "));
  await w.json("apply", await w.turns(["--worktree", "$ sed -i s/2/two/ kept.txt; rm gone.txt"]));
  expect([w.text("kept.txt"), w.text("gone.txt")]).toEqual(["1\ntwo\n3\n", undefined]);
});
