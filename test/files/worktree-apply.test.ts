// What a worktree has changed, and what of that the checkout lacks, follows from git at every call.
import { describe, expect, test } from "vitest";
import { checkoutRig, worktreeRig } from "../support/worktree-rig.ts";

const REPOSITORY = "git init -q; seq 9 > a; seq 9 > b; echo '*.log' > .gitignore; commit";
const lines = (text?: string) => text?.trim().split("\n").join(" ");

describe("apply can be repeated", () => {
  test("after the checkout has discarded all of it, or a part", async () => {
    const r = await worktreeRig(REPOSITORY);
    r.agent("sed -i 's/1/one/; s/9/nine/' a; echo new > c; rm b");
    const all = ["changed a", "deleted b", "added c"];
    expect([await r.apply(), await r.unapplied(), await r.apply()]).toEqual([all, [], []]);
    r.person("git checkout -q .; git clean -qfd");
    expect([await r.unapplied(), await r.apply()]).toEqual([["a", "b", "c"], all]);
    r.person("sed -i 's/one/1/; s/5/five/' a");
    expect([await r.unapplied(), await r.apply()]).toEqual([["a"], ["changed a"]]);
    expect(lines(r.text("a"))).toBe("one 2 3 4 five 6 7 8 nine");
  });

  test("after the agent has changed the same lines again, or taken its changes back", async () => {
    const r = await worktreeRig(REPOSITORY);
    r.agent("sed -i s/1/one/ a b; echo new > c");
    await r.apply();
    r.person("sed -i s/5/five/ a; commit");
    r.agent("sed -i s/one/uno/ a; git checkout -q b; rm c");
    expect(await r.apply()).toEqual(["changed a", "changed b", "deleted c"]);
    r.person("git checkout -q .");
    await r.apply();
    expect([lines(r.text("a")), lines(r.text("b"))]).toEqual(["uno 2 3 4 five 6 7 8 9", "1 2 3 4 5 6 7 8 9"]);
  });

  test("after a squash, also once the checkout has changed those lines", async () => {
    const r = await worktreeRig(REPOSITORY);
    r.agent("sed -i s/1/one/ a b; commit");
    r.person(`sed -i s/5/five/ b; commit; git merge -q --squash ${r.worktree.branch}; commit`);
    r.person("sed -i s/one/eins/ b; commit");
    expect([await r.unapplied(), await r.apply()]).toEqual([[], []]);
    r.agent("sed -i s/one/uno/ a");
    expect([await r.unapplied(), await r.apply()]).toEqual([["a"], ["changed a"]]);
  });

  test("after a rebase that moves the base under changes that are applied but not committed", async () => {
    const r = await worktreeRig(REPOSITORY);
    r.agent("sed -i s/1/one/ a; commit");
    await r.apply();
    r.person("git stash -q; sed -i s/9/nine/ a; commit; git stash pop -q");
    r.agent("git rebase -q main; sed -i s/one/uno/ a");
    await r.apply();
    expect(lines(r.text("a"))).toBe("uno 2 3 4 5 6 7 8 nine");
  });

  test("after the person has added to applied lines or reworked them, but not replaced them", async () => {
    const r = await worktreeRig(REPOSITORY);
    r.agent("echo 'return total' >> a");
    await r.apply();
    r.person("echo more >> a");
    expect([await r.apply(), await r.unapplied()]).toEqual([[], []]);
    r.person("sed -i 's/total/total + tax/' a");
    r.agent("sed -i s/1/one/ a");
    expect(await r.plan()).toMatchObject({ skipped: [{ path: "a", why: expect.stringContaining("reworked") }] });
    await r.apply();
    expect([lines(r.text("a")), await r.unapplied()]).toEqual(["one 2 3 4 5 6 7 8 9 return total + tax more", ["a"]]);
    r.person("git checkout -q .; echo other >> a");
    expect(await r.plan()).toMatchObject({ conflicts: [{ files: ["a"], uncommitted: ["a"] }] });
  });
});

describe("a conflict", () => {
  test.each(["merge", "rebase"])("is resolved by a %s, with uncommitted work on both sides", async (how) => {
    const r = await worktreeRig(REPOSITORY);
    r.agent("echo agent >> a; commit");
    r.person("echo person >> a; echo theirs > theirs; commit; sed -i s/1/one/ a");
    expect(await r.plan()).toMatchObject({ conflicts: [{ repository: "", revision: "main", files: ["a"] }] });
    r.agent(`git ${how} main || true`);
    await expect(r.plan()).rejects.toThrow(how === "merge" ? "conflict markers" : "a rebase is under way");
    // A merge need not be committed.
    r.agent(`sed -i '/^[<=>]/d' a; ${how === "rebase" ? "git add a; GIT_EDITOR=true git rebase --continue" : ""}`);
    r.agent("echo later > c");
    expect(await r.diff()).toEqual(["changed a", "added c"]);
    await r.apply();
    expect([r.text("a"), await r.unapplied()]).toEqual([r.agentText("a")?.replace("1", "one"), []]);
  });

  test("is one between a deletion and a change of the same lines, and can be resolved by hand", async () => {
    const r = await worktreeRig(REPOSITORY);
    r.agent("sed -i /5/d a; commit");
    r.person("sed -i s/5/five/ a");
    expect(await r.plan()).toMatchObject({ conflicts: [{ files: ["a"] }] });
    r.agent("git checkout -q main a; sed -i 's/5/five/; s/6/six/' a");
    await r.apply();
    expect(r.text("a")).toBe(r.agentText("a"));
  });
});

test("work that is merged, pushed or on another branch is not unapplied, whatever the size of its files", async () => {
  const r = await worktreeRig(`${REPOSITORY}; git init -q --bare ../remote; git remote add origin "$PWD/../remote"`);
  r.agent("echo agent >> a; commit");
  expect(await r.unapplied()).toEqual(["a"]);
  r.agent("git push -q origin HEAD; echo more >> b; commit");
  expect(await r.unapplied()).toEqual(["b"]);
  r.person(`git branch other ${r.worktree.branch}`);
  r.agent("truncate -s 70M large; git update-index --assume-unchanged a; echo hidden >> a");
  expect(await r.unapplied()).toEqual(["a", "large"]);
  expect(await r.plan()).toMatchObject({ skipped: [{ path: "large", why: "it is over 64 MB" }] });
  r.person(`cp ${r.worktree.root}/large ${r.worktree.root}/a .`);
  expect(await r.unapplied()).toEqual([]);
});

test("modes, links, odd names and a file in a folder's place are applied, and ignored files are named", async () => {
  const r = await worktreeRig(`${REPOSITORY}; mkdir d; echo f > d/f; commit; echo same > same.log`, {
    copy: ["*.log"],
  });
  r.agent(`chmod +x a; ln -s a link; rm -r d; echo file > d; echo x > "$(printf 'n\\351 *')"; echo x > run.log`);
  r.agent("mkdir -m 700 private; echo key > private/key; chmod 600 private/key");
  expect(await r.plan()).toMatchObject({ branch: "main", skipped: [{ path: "run.log", why: "git ignores it" }] });
  await r.apply();
  expect(r.contents()).toMatchObject({ link: "-> a", d: "644 file\n", "né *": "644 x\n", "private/key": "600 key\n" });
  expect([r.person("stat -c %a a private"), await r.unapplied()]).toEqual(["755\n700", []]);
});

test("line ends that git converts are no change, and each of the checkout's files keeps its own", async () => {
  const crlf = "printf '1\\r\\n2\\r\\n' > dos; commit; git config core.autocrlf true; git config core.safecrlf false";
  const r = await worktreeRig(`${REPOSITORY}; ${crlf}; rm b; git checkout -q b`);
  r.agent("touch a b dos");
  expect([await r.diff(), await r.unapplied()]).toEqual([[], []]);
  r.agent("sed -i s/1/one/ a dos; seq 10 > b");
  r.person("sed -i s/5/five/ b");
  await r.apply();
  expect([r.text("a"), r.text("dos")]).toEqual([expect.stringMatching(/^one\n2\n/), "one\r\n2\r\n"]);
  expect([r.text("b"), await r.unapplied()]).toEqual([expect.stringMatching(/4\r\nfive\r\n.*10\r\n$/s), []]);
});

test.each([
  ["the reflog's length", true, "second"],
  ["the time alone, the earlier one within a second", false, "first"],
])("a worktree begins at the commit of an earlier moment, by %s", async (_, hasLength, subject) => {
  const commitAt = (seconds: number, name: string) =>
    `GIT_COMMITTER_DATE='${seconds} +0000' git commit -q --allow-empty -m ${name}`;
  const rig = checkoutRig(`git init -q; ${commitAt(1_700_000_000, "first")}; ${commitAt(1_700_000_009, "second")}`);
  const moment = {
    at: 1_700_000_009_500,
    reflog: hasLength ? Number(rig.person("wc -c < .git/logs/HEAD")) : undefined,
  };
  rig.person(commitAt(1_700_000_009, "third"));
  const { agent } = await rig.addWorktree({ startLike: { folder: rig.folder, moment } });
  expect(agent("git log -1 --format=%s")).toBe(subject);
});
