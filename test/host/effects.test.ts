import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { crashAt } from "../support/crashes.ts";
import { scribeWorld } from "../support/scribe.ts";
import { eventually, ofType } from "../support/world.ts";

async function repository() {
  const w = await scribeWorld({ "a.txt": "a\n" });
  w.git("add", ".");
  w.git("commit", "-qm", "first");
  return { ...w, settled: () => eventually(() => expect(w.query("SELECT * FROM effects")).toEqual([])) };
}

test.each(["before", "after"])(
  "a worktree is kept only with its thread, after kill -9 %s the thread is stored",
  async (when) => {
    const w = await repository();
    const hasCrashed = crashAt(w, `${when} thread.created`);
    const id = await w.turns(["--worktree", "go"]);
    await w.settled();
    expect([hasCrashed(), readdirSync(join(w.home, "worktrees"))]).toEqual([true, [id]]);
    expect(w.git("branch", "--list", "--format=%(refname:short)", "tiller/*")).toBe(`tiller/${id.slice(0, 8)}\n`);
  },
);

test.each(["after effect.requested", "after effect.prepared", "before effect.settled"])(
  "an apply is written once, after kill -9 %s",
  async (boundary) => {
    const w = await repository();
    const hasCrashed = crashAt(w, boundary);
    const id = await w.turns(["--worktree", "$ echo more >> a.txt"]);
    expect(await w.json("apply", id)).toMatchObject({ count: 1, untouched: [] });
    await w.settled();
    expect([hasCrashed(), w.text("a.txt")]).toEqual([true, "a\nmore\n"]);
    expect(ofType(await w.events(id), "files.written")).toHaveLength(1);
  },
);

test("a file that somebody changes between the crash and the next host is left alone", async () => {
  const w = await repository();
  crashAt(w, "after effect.prepared");
  w.env.CRASH_THEN_WRITE = join(w.cwd, "a.txt");
  const id = await w.turns("$ echo more >> a.txt; echo b > b.txt");
  await w.json("rewind", id, "--to", "1");
  expect([w.text("a.txt"), w.text("b.txt")]).toEqual(["somebody else's", undefined]);
  expect((await w.events(id)).at(-1)).toMatchObject({ type: "files.written", untouched: ["a.txt"] });
});
