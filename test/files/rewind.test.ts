import { mkdirSync, readdirSync, readFileSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { crashAt } from "../support/crashes.ts";
import { puppet } from "../support/puppets.ts";
import { scribeWorld } from "../support/scribe.ts";
import { scratchFolder } from "../support/tool-context.ts";
import { eventually, ofType } from "../support/world.ts";

const POEM = "one\ntwo\nthree\nfour\nfive\nsix\nseven\n";

test("each turn ends with its changed files, and the diff is a patch without the person's edits", async () => {
  const w = await scribeWorld({ "poem.txt": POEM, "old.txt": "old\n" });
  const first = await w.tiller("run", "$ sed -i s/one/ONE/ poem.txt; rm old.txt");
  expect(first.stderr).toContain("turn 1 has changed 2 files\n  D old.txt -1\n  M poem.txt +1 -1\n");
  const id = await w.onlyThread();
  w.put("mine.txt", "the person's\n");
  await w.tiller("run", "-c", "$ printf 'caf\\351\\n' > 'café au lait.txt'");

  expect((await w.json("diff", id, "--turn", "2", "--stat")).files).toMatchObject([
    { path: "café au lait.txt", change: "added" },
  ]);
  expect((await w.tiller("diff", id, "--stat")).stdout).toMatch(/3 files, \+2 -2\n$/);
  const copy = scratchFolder();
  writeFileSync(join(copy, "poem.txt"), POEM);
  writeFileSync(join(copy, "old.txt"), "old\n");
  const applied = await w.launch(["sh", "-c", `node ${w.bin} diff ${id} | git apply`], { cwd: copy }).done;
  expect(applied).toMatchObject({ code: 0, stderr: "" });
  for (const name of ["poem.txt", "café au lait.txt"])
    expect(readFileSync(join(copy, name))).toEqual(readFileSync(join(w.cwd, name)));
  expect(await w.tiller("diff", id, "--turn", "3")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("turns 1 to 2"),
  });
});

test("a rewind merges around the person's edits, the model forgets those turns, and --undo brings all back", async () => {
  const w = await scribeWorld({ "poem.txt": POEM });
  const id = await w.turns("$ echo a > a.txt", "second $ sed -i s/one/ONE/ poem.txt", "third $ rm a.txt");
  w.put("poem.txt", w.text("poem.txt").replace("seven", "SEVEN"));
  const files = () => [w.text("poem.txt"), w.text("a.txt")];
  const before = files();

  expect(await w.json("rewind", id, "--to", "2", "--dry-run")).toMatchObject({ count: 2 });
  expect(files()).toEqual(before);
  expect(await w.json("rewind", id, "--to", "2")).toMatchObject({ count: 2, text: expect.stringContaining("second") });
  expect(files()).toEqual([POEM.replace("seven", "SEVEN"), "a\n"]);
  expect((await w.json("rewind", id)).map(({ filesRewound }) => filesRewound)).toEqual([false, true, true]);
  await w.json("rewind", id, "--undo");
  expect(files()).toEqual(before);

  await w.json("rewind", id, "--to", "3");
  await w.tiller("run", "-c", "fourth");
  expect(w.heard()).toMatch(/second.*fourth/s);
  expect(w.heard()).not.toContain("third");
  expect((await w.tiller("rewind", id, "--undo")).stderr).toContain("only until the next turn");
  expect(w.refusals).toEqual([]);
});

test("a conflict names its files and changes nothing; each half can be rewound alone", async () => {
  const w = await scribeWorld({ "poem.txt": POEM });
  const id = await w.turns("first $ sed -i s/one/ONE/ poem.txt", "second $ echo b > b.txt");
  w.put("poem.txt", w.text("poem.txt").replace("ONE", "Uno"));
  const length = (await w.events(id)).length;
  expect(await w.tiller("rewind", id, "--to", "1")).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/:\n {2}poem.txt\n/),
  });
  expect([w.text("b.txt"), (await w.events(id)).length]).toEqual(["b\n", length]);

  await w.json("rewind", id, "--to", "2", "--files");
  await w.tiller("run", "-c", "third");
  expect([w.text("b.txt"), w.heard()]).toEqual([
    undefined,
    expect.stringMatching(/second.*taken back.*deleted b.txt/s),
  ]);
  await w.json("rewind", id, "--to", "1", "--conversation");
  await w.tiller("run", "-c", "afresh");
  expect([w.heard(), w.text("poem.txt")]).toEqual(["afresh", expect.stringContaining("Uno")]);
});

test("a busy thread is not rewound, shows its diff so far, and warns its neighbour; a stopped turn is rewound", async () => {
  const w = await scribeWorld({});
  const id = await w.detach("$ echo a > a.txt; sleep 600");
  await eventually(() => expect(w.text("a.txt")).toBe("a\n"));
  await w.json("send", id, "--queue", "held");
  expect(await w.tiller("rewind", id, "--to", "1")).toMatchObject({ code: 1, stderr: expect.stringContaining("busy") });
  expect((await w.tiller("diff", id)).stdout).toContain("+a\n");
  expect((await w.tiller("run", "hello")).stderr).toContain(`Thread ${id.slice(0, 8)} is at work in this folder too`);

  await w.json("stop", id);
  await w.json("rewind", id, "--to", "1");
  expect(await w.json("resume", id)).toEqual({ resumed: false, released: 1 });
  await w.tiller("wait", id);
  expect([w.text("a.txt"), w.heard()]).toEqual([undefined, "held"]);
});

test.each(["before thread.rewound", "after thread.rewound", "before files.written"])(
  "a rewind survives kill -9 %s",
  async (boundary) => {
    const w = await scribeWorld({ "poem.txt": POEM });
    const hasCrashed = crashAt(w, boundary);
    const id = await w.turns("$ echo a > a.txt; rm poem.txt");
    expect(await w.json("rewind", id, "--to", "1")).toMatchObject({ count: 2, untouched: [] });
    expect([hasCrashed(), w.text("a.txt"), w.text("poem.txt")]).toEqual([true, undefined, POEM]);
    expect((await w.events(id)).slice(-2)).toMatchObject([{ type: "thread.rewound" }, { type: "files.written" }]);
  },
);

test("after a crash the model is told which files the turn had changed", async () => {
  const w = await scribeWorld({});
  crashAt(w, "before tool.settled");
  await w.tiller("run", "$ echo a > a.txt");
  expect(w.heard()).toContain("Before the crash, this turn had changed these files:\n> added a.txt");
});

test("a conversation that saw a rewound turn is retired, and one that did not is resumed", async () => {
  const agents = { early: puppet(), late: puppet([], { env: { XDG_DATA_HOME: "/late" } }) };
  const w = await scribeWorld({}, { agents });
  const id = await w.turns(["--agent", "early", "first"]);
  for (const text of ["second", "third"]) await w.tiller("run", "-c", "--agent", "late", text);
  await w.json("rewind", id, "--to", "3");
  await w.tiller("run", "-c", "fourth");
  await w.json("rewind", id, "--to", "2");
  await w.tiller("run", "-c", "--agent", "early", "fifth");
  const events = await w.events(id);
  expect(ofType(events, "session.started").map(({ agent, resumed }) => `${agent} ${resumed}`)).toEqual([
    "early false",
    "late false",
    "late false",
    "early true",
  ]);
  const handoffs = ofType(events, "handoff.given").map(({ text }) => text.match(/first|second|third|fourth/g));
  expect(handoffs.map((words) => [...new Set(words)])).toEqual([
    ["first", "second"],
    ["first", "second", "fourth"],
  ]);
});

test("with no git the turn still runs, and says what cannot be undone", async () => {
  const w = await scribeWorld({});
  const bin = join(w.root, "bin");
  mkdirSync(bin);
  symlinkSync("/bin/bash", join(bin, "bash"));
  w.env.PATH = `${dirname(process.execPath)}:${bin}`;
  const run = await w.tiller("run", "$ echo a > a.txt");
  expect([run.code, w.text("a.txt"), run.stderr]).toEqual([
    0,
    "a\n",
    expect.stringMatching(/cannot be shown or undone.*git/i),
  ]);
  expect((await w.tiller("rewind", await w.onlyThread(), "--to", "1")).stderr).toContain(
    "What turn 1 changed is not known",
  );
});

test("a turn that takes away a file that no snapshot has says so, and so does its rewind", async () => {
  const big = Buffer.alloc(21 * 1024 * 1024);
  const w = await scribeWorld({ ".gitignore": ".env\nlogs\n", ".env": "secret", "logs/a": "", big });
  const id = await w.turns("$ mv .env env.bak; echo small > big; touch logs/b");
  const [{ skipped }] = ofType(await w.events(id), "snapshot.ended");
  expect(skipped.map(({ path }) => path)).toEqual([".env", "big"]);
  const { gaps } = await w.json("rewind", id, "--to", "1", "--dry-run");
  expect(gaps).toEqual(
    [".env", "big", "only copy: env.bak", "undone: logs/"].map((text) => expect.stringContaining(text)),
  );
});

test("commits are said first, a fork says which files stay, and run --cwd follows a renamed project", async () => {
  const w = await scribeWorld({});
  const id = await w.turns("$ touch a; git add a; git commit -qm mine");
  expect((await w.tiller("fork", id, "--at", "1")).stderr).toContain(
    "The files that turn 1 changed stay in the folder",
  );
  const moved = join(w.root, "moved");
  renameSync(w.cwd, moved);
  mkdirSync(w.cwd);
  expect((await w.tiller("run", "--thread", id, "--cwd", moved, "$ touch b")).code).toBe(0);
  expect((await w.tiller("rewind", id, "--to", "1")).stdout).toMatch(
    /^Commit \w{8} \("mine"\) is taken off its branch.\nRewound/,
  );
  expect([readdirSync(moved), readdirSync(w.cwd)]).toEqual([[".git"], []]);
});
