import { execFileSync } from "node:child_process";
import {
  chmodSync,
  existsSync,
  mkdirSync,
  readdirSync,
  renameSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { contentsOf, workspaceRig } from "../../../test/support/workspace-rig.ts";
import { linkSnapshots } from "../store/backup-copy.ts";

type Rig = ReturnType<typeof workspaceRig>;

/** Enough files for a first snapshot to start from the index. */
const FILES = Object.fromEntries(
  Array.from({ length: 210 }, (_, number) => [`src/part-${number % 3}/${number}.txt`, `line\nnumber ${number}\n`]),
);
const ONE = "src/part-0/0.txt";
const ROT13 = ["-c", "filter.rot.clean=tr a-zA-Z n-za-mN-ZA-M", "-c", "filter.rot.smudge=cat"];

function repository({
  files = {},
  init = [],
  settings = [],
}: {
  files?: object;
  init?: string[];
  settings?: string[];
} = {}) {
  const rig = workspaceRig();
  rig.write({ ...FILES, ...files });
  rig.git(["init", "-q", ...init]);
  rig.git([...settings, "add", "--force", "."]);
  rig.git([...settings, "commit", "-qm", "start"]);
  rig.git(["gc", "-q"]);
  return rig;
}

/** Snapshots a folder, deletes it with its repository, and expects a rewind to bring back every byte and permission. */
async function expectExact(rig: Rig, folder = rig.folder): Promise<{ storedObjects: number }> {
  const before = contentsOf(folder);
  const from = await rig.snapshot(folder);
  const objects = join(rig.home, "snapshots/objects");
  const own = readdirSync(objects, { recursive: true, encoding: "utf8" })
    .map((name) => ({ name, stats: statSync(join(objects, name)) }))
    .filter(({ name, stats }) => stats.isFile() && stats.nlink === 1 && !name.endsWith(".idx"));
  for (const name of readdirSync(rig.root)) {
    if (![rig.home, rig.user].includes(join(rig.root, name))) rmSync(join(rig.root, name), { recursive: true });
  }
  mkdirSync(folder, { recursive: true });
  await rig.bring([{ from: await rig.snapshot(folder), to: from }], folder);
  expect(contentsOf(folder)).toEqual(before);
  // A pack of our own means that the files were hashed or copied after all.
  return { storedObjects: own.some(({ name }) => name.endsWith(".pack")) ? Infinity : own.length };
}

test("a clean repository's files are not read, and its first snapshot is the one that hashing gives", async () => {
  const rig = repository({ files: { "café.txt": "é\n", ".gitignore": "*.log\n", "kept.log": "kept\n" } });
  rig.write({ "private/key": "key\n" }, 0o600);
  rig.write({ "run.sh": "true\n" }, 0o750);
  rig.link("link", "run.sh");
  chmodSync(rig.at("src/part-1"), 0o700);
  rig.git(["add", "."]);
  rig.git(["commit", "-qm", "loose objects"]);
  // A file that is as young as the index would be hashed.
  const later = new Date(Date.now() + 5000);
  utimesSync(rig.at(".git/index"), later, later);
  const adopted = await rig.snapshot();
  expect(rig.spy.started.toSorted()).toEqual(["cat-file", "status"]);

  const other = workspaceRig();
  execFileSync("cp", ["-a", `${rig.folder}/.`, other.folder]);
  expect(await other.snapshot()).toBe(adopted);
  expect(other.spy.started).not.toContain("cat-file");
  await expectExact(rig);
});

const DIRTY: Record<string, (rig: Rig) => void> = {
  "edits that keep the size and the time": (rig) => {
    const { mtime } = statSync(rig.at(ONE));
    rig.write({ [ONE]: "LINE\nnumber 0\n" });
    utimesSync(rig.at(ONE), mtime, mtime);
  },
  "staged, untracked, deleted and chmodded files": (rig) => {
    rig.write({ "staged.txt": "staged\n", "new.txt": "new\n", "intended.txt": "intended\n" });
    rig.git(["add", "staged.txt"]);
    rig.git(["add", "--intent-to-add", "intended.txt"]);
    rig.remove(ONE);
    chmodSync(rig.at("src/part-1/1.txt"), 0o600);
    rig.remove("src/part-2/2.txt");
    rig.write({ "src/part-2/2.txt/inner": "a folder now\n" });
  },
  "a folder that has become a link to its old self": (rig) => {
    renameSync(rig.at("src/part-1"), rig.at("moved"));
    rig.link("src/part-1", "../moved");
  },
  "assume-unchanged and skip-worktree entries in an index of version 4": (rig) => {
    rig.git(["update-index", "--assume-unchanged", ONE]);
    rig.git(["update-index", "--skip-worktree", "src/part-1/1.txt"]);
    rig.git(["update-index", "--index-version", "4"]);
    rig.write({ [ONE]: "mine\n", "src/part-1/1.txt": "mine too\n" });
  },
};

test.each(Object.entries(DIRTY))("the rest is adopted beside %s", async (_, act) => {
  const rig = repository();
  act(rig);
  expect((await expectExact(rig)).storedObjects).toBeLessThan(100);
});

test("line ends are the disk's, also where the setting that converted them is gone", async () => {
  const files = { "auto.txt": "a\r\n", "eol.bat": "b\r\n", ".gitattributes": "*.bat eol=crlf\n" };
  const rig = repository({ files, settings: ["-c", "core.autocrlf=true"] });
  expect(rig.git(["cat-file", "-s", "HEAD:auto.txt"])).toBe("2");
  expect((await expectExact(rig)).storedObjects).toBeLessThan(100);
});

test("a filter that keeps the size is noticed, and no program of the repository's runs", async () => {
  const files = {
    "a/.gitattributes": "*.rot filter=rot\n",
    "a/b.rot": "hello\n",
    ".gitignore": "*.log\n",
    "a.log": "x",
  };
  const rig = repository({ files, settings: ROT13 });
  expect(rig.git(["cat-file", "-p", "HEAD:a/b.rot"])).toBe("uryyb");
  const [program, mark] = [join(rig.user, "program"), join(rig.user, "ran")];
  writeFileSync(program, `#!/bin/sh\ntouch ${mark}\n`, { mode: 0o755 });
  writeFileSync(rig.at(".git/hooks/post-index-change"), `#!/bin/sh\ntouch ${mark}\n`, { mode: 0o755 });
  for (const name of ["filter.rot.clean", "filter.rot.smudge", "core.fsmonitor"]) rig.git(["config", name, program]);
  expect((await expectExact(rig)).storedObjects).toBeLessThan(100);
  expect(existsSync(mark)).toBe(false);
});

test("a Git LFS file has its content in a snapshot and a patch, not its pointer", async () => {
  const rig = repository();
  rig.git(["lfs", "install", "--local"]);
  rig.git(["lfs", "track", "*.dat"]);
  rig.write({ "big.dat": "first\n" });
  rig.git(["add", "."]);
  rig.git(["commit", "-qm", "lfs"]);
  expect(rig.git(["cat-file", "-p", "HEAD:big.dat"])).toContain("git-lfs");
  const turn = await rig.turn(() => rig.write({ "big.dat": "second\n" }));
  expect((await rig.patch([turn])).toString()).toContain("-first\n+second\n");
});

test.each(["--no-sparse-index", "--sparse-index"])("a checkout with %s has only the files on disk", async (flag) => {
  const rig = repository({ files: { "away/a.txt": "a\n" } });
  rig.git(["sparse-checkout", "set", "--cone", flag, "src"]);
  expect(await rig.changed(await rig.turn(() => rig.write({ "away/a.txt": "new\n" })))).toEqual(["added away/a.txt"]);
});

test("a split index and a SHA-256 repository are hashed", async () => {
  const split = repository();
  split.git(["update-index", "--split-index"]);
  await expectExact(split);
  await expectExact(repository({ init: ["--object-format=sha256"] }));
});

test("a linked worktree and a subfolder are adopted", async () => {
  const rig = repository({ files: { "top.txt": "top\n" } });
  const linked = join(rig.root, "linked");
  rig.git(["worktree", "add", "-q", linked]);
  const later = new Date(Date.now() + 5000);
  utimesSync(rig.at(".git/worktrees/linked/index"), later, later);
  expect((await expectExact(rig, join(linked, "src"))).storedObjects).toBeLessThan(100);
});

test.each([["--shared"], ["--no-local", "--filter=blob:none"]])(
  "a clone with %s outlives its source",
  async (...flags) => {
    const rig = repository();
    const clone = join(rig.root, "clone");
    rig.git(["config", "uploadpack.allowFilter", "true"]);
    rig.git(["clone", "-q", ...flags, rig.folder, clone]);
    await expectExact(rig, clone);
  },
);

test("a file whose blob the repository has lost is hashed", async () => {
  const rig = repository();
  rig.write({ "lost.txt": "lost\n" });
  rig.git(["add", "."]);
  rig.git(["commit", "-qm", "more"]);
  const id = rig.git(["rev-parse", "HEAD:lost.txt"]);
  rig.remove(`.git/objects/${id.slice(0, 2)}/${id.slice(2)}`);
  await expectExact(rig);
});

test("a sweep leaves the repository as it was, and keeps what a rewind needs once that is gone", async () => {
  const rig = repository();
  const [files, git] = [rig.contents(), contentsOf(rig.at(".git"))];
  const turn = await rig.turn(() => rig.remove("src"));
  await rig.workspace.collectGarbage(rig.gitContext, "always");
  expect(contentsOf(rig.at(".git"))).toEqual(git);
  rig.remove(".git");
  await rig.workspace.collectGarbage(rig.gitContext, "always");
  await rig.rewind(turn);
  expect(rig.contents()).toEqual(files);
});

test("a backup has the snapshots of a shared pack, and none of the repository's history", async () => {
  const rig = repository({ files: { "old.txt": "only in history\n" } });
  rig.git(["rm", "-q", "old.txt"]);
  rig.git(["commit", "-qm", "remove"]);
  rig.git(["gc", "-q"]);
  const before = rig.contents();
  const turn = await rig.turn(() => rig.remove("src"));
  const restored = workspaceRig();
  await linkSnapshots(rig.home, join(restored.home, "snapshots"), rig.env);
  const env = { ...rig.env, GIT_OBJECT_DIRECTORY: join(restored.home, "snapshots/objects") };
  const objects = execFileSync("git", ["cat-file", "--batch-all-objects", "--batch"], { cwd: rig.folder, env });
  expect(objects.toString()).not.toContain("only in history");
  await restored.rewind(turn);
  expect(restored.contents()).toEqual(before);
});

test("a sweep keeps the few objects of a large pack that a snapshot needs", async () => {
  const rig = repository();
  const [other, kept] = [{ ...rig.gitContext, thread: "other" }, join(rig.root, "kept")];
  await rig.workspace.snapshot(other, rig.folder);
  mkdirSync(kept);
  renameSync(rig.at(ONE), join(kept, "one.txt"));
  const turn = await rig.turn(() => rmSync(join(kept, "one.txt")), kept);
  rig.remove(".git");
  await rig.workspace.release(other);
  await rig.bring([{ from: turn.to, to: turn.from }], kept);
  expect(contentsOf(kept)).toEqual({ "one.txt": `644 ${FILES[ONE]}` });
});

test("a submodule's files are in the snapshot, also those that only the outer repository ignores", async () => {
  const rig = repository({ files: { ".gitignore": "*.gen\n" } });
  const library = join(rig.root, "library");
  rig.git(["init", "-q", library]);
  for (const name of ["a.txt", "b.gen"]) writeFileSync(join(library, name), "old\n");
  rig.git(["add", "."], library);
  rig.git(["commit", "-qm", "start"], library);
  rig.git(["-c", "protocol.file.allow=always", "submodule", "add", "-q", library, "lib"]);
  rig.git(["commit", "-qm", "submodule"]);
  const before = rig.contents();
  const turn = await rig.turn(() => rig.write({ "lib/a.txt": "new\n", "lib/b.gen": "new\n", "lib/c.gen": "new\n" }));
  expect(await rig.changed(turn)).toEqual(["changed lib/a.txt", "changed lib/b.gen"]);
  await rig.rewind(turn);
  expect(rig.contents()).toEqual({ ...before, "lib/c.gen": "644 new\n" });
});
