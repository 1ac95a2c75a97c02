import { existsSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { backedUpWorld } from "../support/backups.ts";
import { scribeWorld } from "../support/scribe.ts";
import { contentsOf } from "../support/workspace-rig.ts";
import { eventually, ROOT } from "../support/world.ts";

test("a restore that is killed at any rename has either not begun or is finished by the next host", async () => {
  const w = await backedUpWorld();
  await w.json("backup", w.file);
  const files = contentsOf(w.worktree);
  const outcomes = new Set();
  for (let point = 1; !outcomes.has("uninterrupted"); point++) {
    writeFileSync(join(w.worktree, "since.txt"), `written before attempt ${point}`);
    const env = { NODE_OPTIONS: `--require ${ROOT}/test/support/rename-hook.cjs`, CRASH_AT_RENAME: String(point) };
    const { code, stderr } = await w.start(["restore", w.file], { env }).done;
    expect(code ?? 0, stderr).toBe(0);
    expect(await w.json("ls")).toMatchObject([{ id: w.id, worktree: { branch: w.branch } }]);
    const hasBegun = !existsSync(join(w.worktree, "since.txt"));
    outcomes.add(code === 0 ? "uninterrupted" : hasBegun ? "finished" : "not begun");
    const aside = readdirSync(w.home).findLast((name) => name.startsWith("before-restore-"));
    const keeper = hasBegun ? join(w.home, aside, "worktrees", w.id) : w.worktree;
    expect(readFileSync(join(keeper, "since.txt"), "utf8")).toBe(`written before attempt ${point}`);
    expect(contentsOf(w.worktree)).toMatchObject(files);
    expect(w.gitIn(w.worktree, ["status", "-sb", "c.txt", "a.txt"])).toBe(`## ${w.branch}\n?? c.txt\n`);
  }
  expect(outcomes).toEqual(new Set(["not begun", "finished", "uninterrupted"]));
});

test("a backup does not disturb a running turn, which does not go on by itself in the restored home", async () => {
  const w = await backedUpWorld();
  const id = await w.detach("$ echo once >> started; until [ -e go ]; do sleep 0.05; done");
  await eventually(() => expect(w.text("started")).toBe("once\n"));
  await w.json("backup", w.file);
  expect(await w.tiller("restore", w.file)).toMatchObject({ code: 1, stderr: expect.stringContaining("at work") });
  w.put("go", "");
  expect((await w.tiller("wait", id)).code).toBe(0);

  const other = w.otherHome();
  await other.json("restore", w.file);
  expect((await other.json("ls")).find((thread) => thread.id === id)).toMatchObject({ outcome: "interrupted" });
  expect((await other.tiller("search", "started")).stdout).toContain(id.slice(0, 8));
  expect(w.text("started")).toBe("once\n");
});

test("after the home is lost, a worktree keeps its branch, and without its repository still its files", async () => {
  const w = await backedUpWorld();
  await w.json("backup", w.file);
  await w.json("host", "stop");
  renameSync(w.home, `${w.home}-lost`);
  const other = w.otherHome();
  renameSync(join(w.cwd, ".git"), join(w.root, "away"));
  expect((await other.json("restore", w.file)).gaps).toEqual([expect.stringContaining(`${w.cwd}/.git is not here`)]);
  expect(readFileSync(join(other.worktree, "c.txt"), "utf8")).toBe("c\n");

  renameSync(join(w.root, "away"), join(w.cwd, ".git"));
  expect((await other.json("restore", w.file)).gaps).toEqual([]);
  expect(w.gitIn(other.worktree, ["status", "-sb"])).toBe(`## ${w.branch}\n?? c.txt\n`);
});

test.each([
  ["Tiller", ""],
  ["git", "rm -rf lib; git -c protocol.file.allow=always submodule update --init; "],
])("a submodule that %s filled works in a home at another path", async (_, fill) => {
  const w = await scribeWorld({ "a.txt": "a\n" });
  const library = join(w.root, "library");
  w.git("init", "-q", library);
  w.gitIn(library, ["commit", "-qm", "first", "--allow-empty"]);
  w.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library, "lib");
  w.git("add", ".");
  w.git("commit", "-qm", "first");
  const id = await w.turns(["--worktree", `$ ${fill}echo new > lib/new.txt`]);
  const [file, home] = [join(w.root, "backup.tgz"), join(w.root, "deeper/home")];
  await w.json("backup", file);
  await w.json("rm", id, "--force");
  expect((await w.start(["restore", file], { env: { TILLER_HOME: home } }).done).stderr).toBe("");
  const folder = join(home, "worktrees", id, "lib");
  expect(w.gitIn(folder, ["rev-parse", "--show-toplevel"]).trim()).toBe(folder);
  expect(w.gitIn(folder, ["status", "-s"])).toBe("?? new.txt\n");
});

test("a worktree of a folder of several repositories can be applied from a home at another path", async () => {
  const w = await scribeWorld({ "notes.txt": "a\n", "api/a.txt": "a\n" });
  renameSync(join(w.cwd, ".git"), join(w.cwd, "api/.git"));
  w.git("-C", "api", "add", ".");
  w.git("-C", "api", "commit", "-qm", "first");
  const id = await w.turns(["--worktree", "$ echo b > notes.txt; echo b > api/a.txt"]);
  const file = join(w.root, "backup.tgz");
  await w.json("backup", file);
  await w.json("rm", id, "--force");
  const env = { TILLER_HOME: join(w.root, "other") };
  for (const words of [
    ["restore", file],
    ["apply", id],
    ["host", "stop"],
  ])
    await w.start(words, { env }).done;
  expect([w.text("notes.txt"), w.text("api/a.txt")]).toEqual(["b\n", "b\n"]);
});

test("a home at another path gets worktrees of its own, and leaves the first home's alone", async () => {
  const w = await backedUpWorld();
  await w.json("backup", w.file);
  const other = w.otherHome();
  const restored = await other.json("restore", w.file);
  expect([restored.movedAside, restored.gaps]).toEqual([undefined, [expect.stringContaining("new branch")]]);
  expect(await other.json("ls")).toMatchObject([{ cwd: other.worktree, worktree: { branch: `${w.branch}-restored` } }]);
  await other.tiller("run", "--thread", w.id, "$ echo d > d.txt; git add .; git commit -qm more");
  await other.json("apply", w.id);
  await other.json("rm", w.id);
  expect([w.text("d.txt"), existsSync(other.worktree)]).toEqual(["d\n", false]);
  expect(w.gitIn(w.worktree, ["status", "-sb"])).toBe(`## ${w.branch}\n?? c.txt\n`);
});
