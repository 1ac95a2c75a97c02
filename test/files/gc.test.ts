import { existsSync, mkdirSync, readdirSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { sizeOfTree } from "../../src/workspace/file-tree.ts";
import { scribeWorld } from "../support/scribe.ts";
import { eventually, steps, world } from "../support/world.ts";

const DAY_MS = 86_400_000;

function putInTrash(w, id, daysAgo) {
  const folder = join(w.home, "trash", `${Date.now() - daysAgo * DAY_MS}-${id}`, "files");
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, "kept.txt"), id);
}

test("gc frees an idle thread's snapshots and output, and each command then says what is gone", async () => {
  const w = await scribeWorld({ "a.txt": "a\n" });
  w.git("add", ".");
  w.git("commit", "-qm", "first");
  const id = await w.turns("$ head -c 900000 /dev/urandom > big; seq 100000", "$ rm big; echo b > a.txt");
  const log = await w.events(id);
  putInTrash(w, "aa", 8);
  putInTrash(w, "bb", 1);
  expect(await w.json("gc")).toMatchObject({ olderThanDays: 30, threads: [], trash: [{ id: "aa" }] });

  const planned = await w.json("gc", "--older-than", "0", "--dry-run");
  expect(planned).toMatchObject({ threads: [id], trash: [{ id: "bb" }] });
  expect(planned.bytes.snapshots).toBeGreaterThan(900_000);
  expect(await sizeOfTree(join(w.home, "snapshots"))).toBeGreaterThan(900_000);
  expect((await w.tiller("gc", "--older-than", "0")).stdout).toMatch(/^Freed 1\.\d MB: trash/);
  expect(await sizeOfTree(join(w.home, "snapshots"))).toBeLessThan(100_000);
  expect([readdirSync(join(w.home, "output")), await w.json("trash"), await w.events(id)]).toEqual([[], [], log]);

  for (const words of [["diff"], ["rewind", "--to", "1"], ["fork", "--at", "2", "--worktree"]]) {
    const { code, stderr } = await w.tiller(words[0], id, ...words.slice(1));
    expect([code, stderr], words[0]).toEqual([1, expect.stringMatching(/snapshots of turns? .* are gone: gc freed/)]);
  }
  await w.tiller("run", "--thread", id, "$ echo c > c.txt");
  expect(await w.json("diff", id, "--stat")).toMatchObject({
    files: [{ path: "c.txt" }],
    gaps: [expect.stringContaining("turns 1, 2 are gone")],
  });
  await w.json("rewind", id, "--to", "3");
  await w.json("rewind", id, "--to", "1", "--conversation");
  expect([w.text("a.txt"), w.text("c.txt")]).toEqual(["b\n", undefined]);
  expect((await w.tiller("export", id, "--json")).stdout).toContain("export.end");
  expect(await w.tiller("gc", "--older-than", "soon")).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/days/),
  });
});

test("gc keeps unapplied work, and what a rewind that can be undone took away", async () => {
  const w = await scribeWorld({ "a.txt": "a\n" });
  w.git("add", ".");
  w.git("commit", "-qm", "first");
  const rewound = await w.turns("$ echo only > only.txt");
  await w.json("rewind", rewound, "--to", "1");
  const unapplied = await w.turns(["--worktree", "$ echo draft > w.txt"], "$ echo work > w.txt");
  const { kept } = await w.json("gc", "--older-than", "0");
  expect(kept.map(({ thread }) => thread).sort()).toEqual([rewound, unapplied].sort());

  await w.json("rewind", rewound, "--undo");
  expect((await w.json("diff", unapplied, "--turn", "1")).patch).toContain("+draft");
  await w.json("apply", unapplied);
  expect([w.text("only.txt"), w.text("w.txt")]).toEqual(["only\n", "work\n"]);

  expect((await w.json("gc", "--older-than", "0")).threads).toContain(unapplied);
  await w.tiller("run", "--thread", unapplied, "$ echo more > w.txt");
  await w.json("apply", unapplied);
  expect(w.text("w.txt")).toBe("more\n");
});

test("a quiet host frees old trash and what a crash left, by itself", async () => {
  const w = await world(steps(), { settings: { host: { idleExitSeconds: 0.2 } } });
  putInTrash(w, "aa", 8);
  putInTrash(w, "bb", 6);
  const [abandoned, arriving] = ["abandoned", "arriving"].map((name) => join(w.home, "output", name));
  for (const folder of [abandoned, arriving]) mkdirSync(folder, { recursive: true });
  utimesSync(abandoned, 0, 0);
  await w.json("host", "start");
  await eventually(() => expect(existsSync(abandoned)).toBe(false));
  expect([existsSync(arriving), await w.json("trash")]).toMatchObject([true, [{ id: "bb" }]]);
});
