// Worktrees of projects that are more than one plain repository, and what their removal keeps.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { worktreeRig } from "../support/worktree-rig.ts";

const REPOSITORY = "git init -q; seq 9 > a; echo '*.log' > .gitignore; commit";
const repositoryIn = (folder: string, more = "") => `(mkdir -p ${folder}; cd ${folder}; ${REPOSITORY}; ${more})`;
const LFS = "git lfs install --skip-repo; git lfs track '*.bin'; echo old > x.bin; echo kept > y.bin; commit";
// The submodule's remote is deleted, so only the checkout's copy can fill it.
const withSubmodule = (more = "") =>
  `${repositoryIn("../lib", more)}; ${REPOSITORY}; git submodule -q add ../lib lib; commit; rm -rf ../lib`;

test("a submodule is filled from the checkout, and its edits and commits are applied and kept", async () => {
  const r = await worktreeRig(withSubmodule(LFS));
  expect([r.agentText("lib/x.bin"), r.agent("git status --short"), await r.diff()]).toEqual(["old\n", "", []]);
  r.agent("git submodule -q update --init; cd lib; sed -i s/1/one/ a; echo new > x.bin; commit; cd ..; commit");
  r.agent("cd lib; echo stashed >> a; git stash -q; echo loose > c");
  r.person("sed -i s/9/nine/ lib/a");
  expect(await r.unapplied()).toEqual(["lib/a", "lib/c", "lib/x.bin"]);
  expect(await r.apply()).toEqual(["changed lib/a", "added lib/c", "changed lib/x.bin"]);
  expect([r.text("lib/a"), r.text("lib/x.bin")]).toEqual([expect.stringMatching(/^one.*nine/s), "new\n"]);
  expect(await r.unapplied()).toEqual([]);

  const { keepsBranch, savedBranches } = await r.remove();
  expect([keepsBranch, savedBranches.length, readdirSync(join(r.home, "worktrees"))]).toEqual([true, 2, []]);
  expect(r.person(`git -C lib show ${savedBranches[1]?.branch}:a`)).toContain("stashed");
  r.person(`git merge -q ${r.worktree.branch}; git submodule -q update --force --no-fetch`);
  expect([r.text("lib/a"), r.text("lib/x.bin")]).toEqual([expect.stringMatching(/^one.*9/s), "new\n"]);
});

test("a conflict in a submodule is resolved by pulling from the checkout's copy", async () => {
  const r = await worktreeRig(withSubmodule());
  r.agent("echo agent >> lib/a");
  r.person("cd lib; echo person >> a; commit");
  expect(await r.plan()).toMatchObject({ conflicts: [{ repository: "lib/", revision: "main", uncommitted: [] }] });
  r.agent(`cd lib; commit; git pull --no-rebase ${r.at("lib")} main || true; sed -i '/^[<=>]/d' a; commit`);
  await r.apply();
  expect(r.text("lib/a")).toMatch(/agent\nperson\n$/);
});

test("Git LFS files are no change until they are edited, and arrive as their content", async () => {
  const r = await worktreeRig(`${REPOSITORY}; ${LFS}`);
  r.agent("touch y.bin");
  expect([await r.diff(), await r.unapplied()]).toEqual([[], []]);
  r.agent("echo new > x.bin; commit; echo z > z.bin");
  expect(await r.apply()).toEqual(["changed x.bin", "added z.bin"]);
  r.agent("echo newer > x.bin");
  await r.apply();
  expect([r.text("x.bin"), r.text("z.bin"), await r.unapplied()]).toEqual(["newer\n", "z\n", []]);
});

test("what a sparse checkout leaves out is not deleted, and changes to it are applied", async () => {
  const files = "mkdir in out; seq 9 > in/a; seq 9 > out/a; seq 3 > out/b; commit";
  const r = await worktreeRig(`${REPOSITORY}; ${files}; git sparse-checkout set in`);
  expect([r.agentText("out/a"), await r.diff(), await r.unapplied()]).toEqual([undefined, [], []]);
  r.agent("git sparse-checkout add out; echo more >> out/a; rm out/b; commit; git sparse-checkout set in");
  expect(await r.plan()).toMatchObject({ skipped: [{ path: "out/b" }] });
  await r.apply();
  expect([r.person("git status --short"), await r.unapplied()]).toEqual(["M out/a", []]);
});

test("a nested repository comes along, and one that the agent makes is applied and has its history trashed", async () => {
  const r = await worktreeRig(`${REPOSITORY}; ${repositoryIn("tools/old")}; git worktree add -q mine`);
  expect([r.agentText("mine/a"), await r.diff()]).toEqual([undefined, []]);
  r.agent(`echo more >> tools/old/a; ${repositoryIn("fresh", "echo own >> a; commit")}`);
  expect(await r.apply()).toEqual(["added fresh/.gitignore", "added fresh/a", "changed tools/old/a"]);
  expect(await r.unapplied()).toEqual([]);
  const { trashed } = await r.remove();
  expect(trashed?.files).toEqual(["fresh/.git"]);
  expect(r.git(["show", "HEAD:a"], join(trashed?.path ?? "", "files/fresh"))).toContain("9");
});

test("no program that a repository inside the worktree names is run", async () => {
  const r = await worktreeRig(withSubmodule());
  const trap = `git config filter.x.clean 'touch ${r.root}/ran; cat'; echo '* filter=x' > .gitattributes; echo b >> a`;
  r.agent(`${repositoryIn("fresh", trap)}; cd lib; ${trap}`);
  expect(await r.unapplied()).toContain("lib/a");
  expect(await r.apply()).toContain("added fresh/a");
  await r.remove();
  expect(existsSync(join(r.root, "ran"))).toBe(false);
});

test("a folder of several repositories has a worktree, with the files that lie between them", async () => {
  const r = await worktreeRig(`${repositoryIn("api")}; ${repositoryIn("apps/web")}; seq 9 > notes`);
  expect([r.agentText("notes"), await r.diff()]).toEqual([r.text("notes"), []]);
  r.agent("sed -i s/1/one/ notes apps/web/a; echo new > plan; cd api; echo more >> a; commit; echo x > run.log");
  r.person("sed -i s/9/nine/ notes");
  const all = ["changed api/a", "changed apps/web/a", "changed notes", "added plan"];
  expect([await r.diff(), await r.apply(), await r.unapplied()]).toEqual([all, all, []]);
  expect(await r.remove()).toMatchObject({
    savedBranches: [{ repository: r.at("api") }],
    trashed: { files: expect.arrayContaining(["api/run.log"]) },
  });
  expect([readdirSync(join(r.home, "worktrees")), existsSync(r.at(".git"))]).toEqual([[], false]);
});

test("a partial clone fetches the files of its base, and a branch named tiller is not in the way", async () => {
  const remote = repositoryIn("../remote", "git config uploadpack.allowFilter true");
  const later = "(cd ../remote; echo later > a; commit); git fetch -q; git branch tiller";
  const r = await worktreeRig(`${remote}; git clone -q --filter=blob:none "file://$PWD/../remote" .; ${later}`, {
    base: "origin/main",
  });
  expect([r.agentText("a"), await r.unapplied(), await r.plan()]).toMatchObject(["later\n", [], { inherited: 1 }]);
  expect([await r.remove(), r.person("git branch --list 'tiller-*'")]).toMatchObject([{ keepsBranch: false }, ""]);
});

describe("removal", () => {
  test("trashes ignored files, also in read-only folders, unless it is forced", async () => {
    for (const force of [false, true]) {
      const r = await worktreeRig(`${REPOSITORY}; mkdir src; echo a > src/a; commit`);
      r.agent("mkdir cache.log; echo only > cache.log/f; git -C src init -q; chmod 555 cache.log src");
      const { trashed } = await r.remove(force);
      expect(trashed?.files).toEqual(force ? undefined : ["cache.log", "src/.git"]);
      if (trashed) expect(readFileSync(join(trashed.path, "files/cache.log/f"), "utf8")).toBe("only\n");
      expect([readdirSync(join(r.home, "worktrees")), r.person("git branch; ls .git/worktrees")]).toEqual([
        [],
        "* main",
      ]);
    }
  });

  test("gives a branch to detached commits and to staged versions", async () => {
    const r = await worktreeRig(REPOSITORY);
    r.agent("git checkout -q --detach; echo left > a; commit; git checkout -q --detach main; echo head > a; commit");
    r.agent("echo staged > a; git add a; git restore --source main a");
    const { savedBranches } = await r.remove();
    expect(savedBranches.map(({ branch }) => r.person(`git show ${branch}:a`))).toEqual(["head", "left", "staged"]);
  });

  test("is finished by the next one if it was cut short", async () => {
    const r = await worktreeRig(REPOSITORY);
    r.agent(`echo only > run.log; rm .git a; mv "$PWD" "$PWD.removing"`);
    expect((await r.remove()).trashed?.files).toContain("run.log");
    expect([readdirSync(join(r.home, "worktrees")), r.person("git branch")]).toEqual([[], "* main"]);
  });

  test("needs no room in the snapshot store for work that is applied", async () => {
    const r = await worktreeRig(REPOSITORY);
    r.agent("echo more >> a; echo new > c");
    await r.apply();
    r.person(`rm -r ${r.home}/snapshots; touch ${r.home}/snapshots`);
    expect([await r.unapplied(), await r.remove()]).toEqual([[], { keepsBranch: false, savedBranches: [] }]);
  });
});
