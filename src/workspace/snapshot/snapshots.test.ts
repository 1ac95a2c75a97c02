import { execFileSync } from "node:child_process";
import { readdirSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { contentsOf, workspaceRig } from "../../../test/support/workspace-rig.ts";

const LINES = Array.from({ length: 200 }, (_, number) => `line ${number}\n`).join("");

test("a renamed file is listed once, and its patch is a rename that git applies", async () => {
  const rig = workspaceRig();
  const start = { "old.txt": LINES, "d/f": "becomes its folder\n", "other.txt": "other\n" };
  rig.write(start);
  const first = await rig.turn(() => {
    renameSync(rig.at("old.txt"), rig.at("new.txt"));
    rig.remove("d");
    rig.write({ d: start["d/f"] });
  });
  rig.write({ "mine.txt": "the person's\n" });
  const second = await rig.turn(() => rig.write({ "new.txt": LINES.replace("line 7\n", "seven\n"), "other.txt": "" }));

  expect(await rig.workspace.changes(rig.gitContext, [first, second])).toEqual([
    { path: "d", change: "changed", from: "d/f", added: 0, removed: 0 },
    { path: "new.txt", change: "changed", from: "old.txt", added: 1, removed: 1 },
    { path: "other.txt", change: "changed", added: 0, removed: 1 },
  ]);
  const one = (await rig.patch([first, second], ["new.txt"])).toString();
  expect(one).toContain("rename from old.txt\nrename to new.txt\n");
  expect(one.match(/^diff /gm)).toHaveLength(1);

  const copy = workspaceRig();
  copy.write({ ...start, "mine.txt": "the person's\n" });
  copy.git(["apply"], copy.folder, await rig.patch([first, second]));
  expect(copy.contents()).toEqual(rig.contents());
});

test("where a file took a folder's place, each has a patch of its own", async () => {
  const rig = workspaceRig();
  rig.write({ "d/f": "inside\n" });
  const turn = await rig.turn(() => {
    rig.remove("d");
    rig.write({ d: "file\n" });
  });
  const filesIn = async (path: string) => (await rig.patch([turn], [path])).toString().match(/^diff .*/gm);
  expect(await filesIn("d")).toEqual(["diff --git a/d b/d"]);
  expect(await filesIn("d/")).toEqual(["diff --git a/d/f b/d/f"]);
});

test("a hidden file's lines are in no patch, even as the source of a rename", async () => {
  const rig = workspaceRig();
  rig.write({ ".env": `${LINES}KEY=hunter2\n` });
  const turn = await rig.turn(() => {
    rig.remove(".env");
    rig.write({ "example.env": LINES });
  });
  const parts = await Array.fromAsync(
    rig.workspace.patch(rig.gitContext, [turn], undefined, (path) => path === ".env"),
  );
  expect(parts.join("")).toContain("+++ b/example.env");
  expect(parts.join("")).not.toContain("hunter2");
});

test("each repository in a folder, and one nested in it, keeps its ignore rules and what it tracks anyway", async () => {
  const rig = workspaceRig();
  const repositories = ["one", "one/inner", "two"];
  const filesWith = (text: string) =>
    Object.fromEntries(
      repositories.flatMap((top) => ["a.txt", "kept.log", "junk.log"].map((name) => [`${top}/${name}`, text])),
    );
  rig.write({ ...filesWith("old\n"), "one/.gitignore": "*.log\n", "two/.gitignore": "*.log\n" });
  for (const top of repositories) {
    rig.git(["init", "-q"], rig.at(top));
    rig.git(["add", "--force", "a.txt", "kept.log"], rig.at(top));
  }
  const turn = await rig.turn(() => rig.write(filesWith("new\n")));
  expect(await rig.changed(turn)).toEqual(
    ["one/a.txt", "one/inner/a.txt", "one/inner/kept.log", "one/kept.log", "two/a.txt", "two/kept.log"].map(
      (path) => `changed ${path}`,
    ),
  );
});

test("a tracked, ignored file is seen in a repository that git takes for another user's", async () => {
  const rig = workspaceRig();
  rig.write({ ".gitignore": "*.log\n", "kept.log": "old\n" });
  rig.git(["init", "-q"]);
  rig.git(["add", "--force", "."]);
  const foreign = { GIT_TEST_ASSUME_DIFFERENT_OWNER: "1" };
  const status = () =>
    execFileSync("git", ["status"], { cwd: rig.folder, env: { ...rig.env, ...foreign }, stdio: "pipe" });
  expect(status).toThrow("safe.directory");
  rig.spy.onStart = (spec) => ({ ...spec, env: { ...spec.env, ...foreign } });
  const turn = await rig.turn(() => rig.write({ "kept.log": "new\n" }));
  expect(await rig.changed(turn)).toEqual(["changed kept.log"]);
  expect(await rig.workspace.lost(rig.gitContext, turn)).toEqual([]);
});

test.each([
  ["2.35.1", "core.fsyncObjectFiles=true"],
  ["2.36.0", "core.fsync=loose-object,pack,pack-metadata"],
])("git %s is told to sync what it writes, with %s", async (version, setting) => {
  const rig = workspaceRig();
  rig.write({ "a.txt": "a\n" });
  const settings: Record<string, string[]> = {};
  rig.spy.onStart = (spec, name) => {
    if (name === "version") return { ...spec, command: ["echo", `git version ${version}`] };
    settings[name] = spec.command.filter((word) => /^core\.fsync(ObjectFiles)?=/.test(word));
    return spec;
  };
  await rig.snapshot();
  expect(settings).toMatchObject({ "update-index": [setting], "write-tree": [setting] });
});

test("a git that is killed while it writes a pack leaves nothing in the store", async () => {
  const rig = workspaceRig();
  rig.write(
    Object.fromEntries(Array.from({ length: 300 }, (_, number) => [`${number}.txt`, `${number}\n`.repeat(50)])),
  );
  const script = join(rig.user, "cut-short");
  // The limit on a file's size, in blocks, ends git with a signal in the middle of its pack.
  writeFileSync(script, 'ulimit -c 0; ulimit -f 2; exec "$@"');
  rig.spy.onStart = (spec, name) =>
    name === "update-index" ? { ...spec, command: ["sh", script, ...spec.command] } : spec;
  await expect(rig.snapshot()).rejects.toThrow("git update-index failed");
  expect(contentsOf(join(rig.home, "snapshots/objects"))).toEqual({ pack: "empty folder" });
  expect(readdirSync(join(rig.home, "snapshots/scratch"))).toEqual([]);
});
