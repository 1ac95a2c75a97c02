// A rewind destroys no only copy, names what it cannot undo, takes back commits, and follows a moved project.
import { existsSync, readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { POEM, rewindRig } from "../support/rewind-rig.ts";
import { call } from "../support/world.ts";

const LOCAL = "-c protocol.file.allow=always";

test("a moved ignored file and a moved nested repository stay, and each is named", async () => {
  const r = await rewindRig({ ".gitignore": "data\n.env\n", "data/a": "a\n", ".env": "1\n", "t.txt": "t\n" });
  r.repository(r.at("lib"), { code: "code\n" });
  const t = await r.thread();
  await t.turn("mv data archive; echo b >> archive/a; mv lib vendor; mv t.txt u.txt; touch new; echo 2 > .env");
  const { gaps } = await t.rewind();
  expect(gaps).toContainEqual(expect.stringMatching(/only copy: archive\/a, vendor\/code\./));
  expect(gaps).toContainEqual(expect.stringMatching(/cannot be undone: \.env\./));
  expect(Object.keys(r.contents()).sort()).toEqual([
    ".env",
    ".gitignore",
    "archive/a",
    "lib/code",
    "t.txt",
    "vendor/code",
  ]);
  expect(r.git(["status", "--short"], r.at("vendor"))).toBe("");
});

test("a copy of an ignored file that is gone goes to the trash, and an unpacked archive is simply taken back", async () => {
  const r = await rewindRig({ ".gitignore": ".env\n", ".env": "secret\n", "../box/old": "old\n" });
  const t = await r.thread();
  await t.turn("cp .env saved; rm .env");
  await t.turn("tar -C ../box -c old | tar -x");
  await t.rewind({ to: 2 });
  expect([r.text("old"), await r.host.trash()]).toEqual([undefined, []]);
  await t.rewind();
  expect(await r.host.trash()).toMatchObject([{ reason: "rewind", files: ["saved"] }]);
});

test("an edit tool first copies a file that no snapshot holds, once, and no export has the copy", async () => {
  const r = await rewindRig({ ".gitignore": ".env\n", ".env": "A=1\nB=2\n", "poem.txt": POEM });
  const t = await r.thread();
  const edit = (path, oldText, newText) => call("edit", { path, oldText, newText });
  await t.turn(edit(".env", "A=1", "A=3"), edit(".env", "A=3", "A=4"), edit("poem.txt", "one", "ONE"));
  const [entry, ...others] = await r.host.trash();
  expect([readFileSync(join(entry.path, "files/.env"), "utf8"), others]).toEqual(["A=1\nB=2\n", []]);
  expect((await t.rewind()).gaps).toEqual([
    expect.stringMatching(`^.env is in no snapshot.*trash restore ${entry.id}$`),
  ]);
  const blob = r.git(["hash-object", "--stdin"], r.folder, "A=1\nB=2\n");
  expect(existsSync(join(r.home, "snapshots/objects", blob.slice(0, 2), blob.slice(2)))).toBe(false);
});

test("a turn's unpushed commits are taken back and restored, and a pushed one stays", async () => {
  const r = await rewindRig({ "poem.txt": POEM, "mine.txt": "1\n" });
  r.commit("first");
  r.git(["init", "-q", "--bare", "../remote"]);
  r.git(["remote", "add", "origin", "../remote"]);
  const t = await r.thread();
  await t.turn("touch a; git add a; git commit -qm pushed; git push -q origin main");
  r.write({ "mine.txt": "2\n" });
  await t.turn("touch b; git add b; git commit -qam second", () => {}, "git commit -q --allow-empty -m third");
  r.write({ staged: "staged\n" });
  r.git(["add", "staged"]);
  const state = () => [r.git(["log", "--format=%s"]).split("\n").join(), r.git(["status", "--short"])];

  expect((await t.rewind()).commits).toMatchObject([
    { subject: "pushed", outcome: "unchanged", why: "it has been pushed to origin/main" },
    { subject: "second", outcome: "taken_back" },
    { subject: "third", outcome: "taken_back" },
  ]);
  expect(state()).toEqual(["pushed,first", "D a\n M mine.txt\nA  staged"]);
  expect((await t.undo()).commits).toMatchObject([{ outcome: "restored" }, { outcome: "restored" }]);
  expect(state()).toEqual(["third,second,pushed,first", "A  staged"]);
  await t.rewind({ to: 2, keepCommits: true });
  expect(state()).toEqual(["third,second,pushed,first", "D b\nA  staged"]);
});

test("a repository's first commit can be taken back, but not the person's, nor one that theirs builds on", async () => {
  const r = await rewindRig({ "poem.txt": POEM });
  const t = await r.thread();
  await t.turn("git add -A; git commit -qm root");
  expect(await t.rewind()).toMatchObject({ count: 0, commits: [{ outcome: "taken_back" }] });
  expect(r.git(["status", "--short"])).toBe("?? poem.txt");
  await t.undo();
  await t.turn("true", () => r.git(["commit", "-q", "--allow-empty", "-m", "mine"]));
  expect((await t.rewind()).commits).toMatchObject([{ subject: "root", outcome: "unchanged" }]);
  expect(r.git(["log", "--format=%s"])).toBe("mine\nroot");
});

test("a rewind works in a submodule, a nested repository and a folder of several, with their commits", async () => {
  const r = await rewindRig();
  r.remove(".git");
  const [app, tool] = ["app", "tool"].map((name) => r.repository(r.at(name), { "poem.txt": POEM }));
  const library = r.repository(join(r.root, "library"), { code: "code\n" });
  r.git([...LOCAL.split(" "), "submodule", "-q", "add", library, "sub"], app);
  r.commit("submodule", app);
  const before = r.contents();
  const t = await r.thread();
  await t.turn(
    "echo x >> app/sub/code; git -C app/sub commit -qam inner; echo y >> tool/poem.txt; git -C tool commit -qam tool",
  );
  expect((await t.rewind()).commits).toMatchObject([
    { repository: "app/sub", outcome: "taken_back" },
    { repository: "tool", outcome: "taken_back" },
  ]);
  expect([r.contents(), r.git(["status", "--short"], app), r.git(["status", "--short"], tool)]).toEqual([
    before,
    "",
    "",
  ]);
});

test("a rewind keeps a sparse checkout sparse, and gives an LFS file its content back", async () => {
  const r = await rewindRig({ "in/model.bin": "weights\n", "out/far": "far\n" });
  r.git(["lfs", "install", "--local"]);
  r.git(["lfs", "track", "*.bin"]);
  r.commit("first");
  r.git(["sparse-checkout", "set", "in"]);
  const before = r.contents();
  const t = await r.thread();
  await t.turn("echo other > in/model.bin; git commit -qam train");
  expect(await t.rewind()).toMatchObject({ count: 1, commits: [{ outcome: "taken_back" }] });
  expect([r.contents(), r.git(["status", "--short"])]).toEqual([before, ""]);
  expect(Object.keys(before)).not.toContain("out/far");
});

test("a rewind or an undo that leaves a file unwritten can be repeated", async () => {
  const r = await rewindRig({ "poem.txt": POEM });
  const t = await r.thread();
  await t.turn("sed -i s/one/ONE/ poem.txt; touch a");
  const { apply } = r.workspace;
  const interfereOnce = (from, to) => {
    r.workspace.apply = (...args) => {
      r.workspace.apply = apply;
      r.replace("poem.txt", from, to);
      return apply(...args);
    };
  };
  interfereOnce("four", "FOUR");
  expect((await t.rewind()).untouched).toEqual(["poem.txt"]);
  expect(await r.host.turns(t.id)).toMatchObject([{ filesRewound: false, conversationRewound: true }]);
  expect(await t.rewind()).toMatchObject({ count: 1, untouched: [] });
  expect(r.contents()).toEqual({ "poem.txt": `644 ${POEM.replace("four", "FOUR")}` });
  interfereOnce("seven", "SEVEN");
  expect((await t.undo()).untouched).toEqual(["poem.txt"]);
  await t.undo();
  await t.undo();
  expect([r.text("poem.txt"), r.text("a")]).toEqual([expect.stringMatching(/ONE.*FOUR.*SEVEN/s), ""]);
});

test("a project that is renamed in mid-turn fails the turn, is not made again, and can be followed", async () => {
  const r = await rewindRig({ "poem.txt": POEM });
  const t = await r.thread();
  const moved = join(r.root, "renamed");
  const ending = await t.turn("touch a", () => renameSync(r.folder, moved), call("write", { path: "b", content: "b" }));
  expect(ending).toMatchObject({
    outcome: "failed",
    reason: { code: "folder_missing", message: expect.stringContaining("--cwd") },
  });
  expect(existsSync(r.folder)).toBe(false);
  await expect(t.rewind()).rejects.toMatchObject({ code: "folder_missing" });

  await t.command({ type: "relocate", cwd: moved });
  await t.turn("touch c");
  expect([await r.host.list({ cwd: moved }), await r.host.list({ cwd: r.folder })]).toMatchObject([[{ id: t.id }], []]);
  expect(await t.changed()).toEqual(["added a", "added c"]);
  expect((await r.host.fork(t.id, { key: "fork", at: 1 })).cwd).toBe(moved);
  await t.rewind();
  expect(r.git(["status", "--short"], moved)).toBe("?? poem.txt");
});

test("an outside agent's turn fails too once its project is gone", async () => {
  const r = await rewindRig({ "poem.txt": POEM });
  const t = await r.thread({ agent: "puppet", mode: "ask" });
  await t.command({ type: "send", text: "approve" });
  await t.approve(() => r.remove("."));
  expect((await t.reaches("idle")).turn.ending).toMatchObject({
    outcome: "failed",
    reason: { code: "folder_missing" },
  });
});

test("a thread in a worktree follows its renamed checkout, and no other repository", async () => {
  const r = await rewindRig({ "poem.txt": POEM });
  r.commit("first");
  const t = await r.thread({ worktree: {} });
  await t.turn("touch a");
  const moved = join(r.root, "renamed");
  renameSync(r.folder, moved);
  const stranger = r.repository(join(r.root, "stranger"), { x: "x" });
  await expect(t.command({ type: "relocate", cwd: stranger })).rejects.toThrow("not in the repository");
  await t.command({ type: "relocate", cwd: moved });
  await t.command({ type: "apply" });
  expect(r.git(["status", "--short"], moved)).toBe("?? a");
});
