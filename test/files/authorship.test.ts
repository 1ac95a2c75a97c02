// Whose change is it: a diff, a turn's summary and a rewind hold only the agent's work.
import { renameSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { POEM, rewindRig } from "../support/rewind-rig.ts";
import { call, ofType } from "../support/world.ts";

const read = (path) => call("read", { path });
const edit = (path, oldText, newText) => call("edit", { path, oldText, newText });
const untilGone = (path) => `touch ${path}; while [ -e ${path} ]; do sleep 0.01; done`;

test("what the person does while the model thinks is not the agent's, also in a file that both change", async () => {
  const r = await rewindRig({ "poem.txt": POEM, "old.txt": "old\n", "notes/a": "a\n" });
  const t = await r.thread();
  await t.turn(
    "sed -i s/one/ONE/ poem.txt; echo a > a.txt",
    () => {
      r.replace("poem.txt", "four", "FOUR");
      r.write({ "mine.txt": "mine\n" });
      renameSync(r.at("notes"), r.at("papers"));
    },
    read("poem.txt"),
    edit("poem.txt", "seven", "SEVEN"),
    "rm old.txt",
    () => r.replace("poem.txt", "FOUR", "Four"),
  );
  expect(await t.changed()).toEqual(["added a.txt", "deleted old.txt", "changed poem.txt"]);
  expect(ofType(t.events(), "snapshot.ended")).toMatchObject([{ count: 3 }]);
  expect(await t.patch()).not.toMatch(/FOUR|Four/);
  await t.rewind();
  const mine = { "mine.txt": "644 mine\n", "papers/a": "644 a\n", "old.txt": "644 old\n" };
  expect(r.contents()).toEqual({ ...mine, "poem.txt": `644 ${POEM.replace("four", "Four")}` });
});

test("what the person does during an approval stays, even if commands that name no file change it too", async () => {
  const r = await rewindRig({ "poem.txt": POEM, "old.txt": "old\n" });
  const t = await r.thread({ mode: "ask" });
  await t.start("sed -i s/one/ONE/ p*", "sed -i s/seven/SEVEN/ p*");
  await t.approve(() => r.write({ "early.txt": "mine\n" }));
  await t.approve(() => {
    r.replace("poem.txt", "four", "FOUR");
    r.write({ "mine.txt": "mine\n" });
    r.remove("old.txt");
  });
  await t.reaches("idle");
  expect(await t.changed()).toEqual(["changed poem.txt"]);
  expect((await t.rewind()).gaps).toEqual([]);
  const poem = `644 ${POEM.replace("four", "FOUR")}`;
  expect(r.contents()).toEqual({ "early.txt": "644 mine\n", "mine.txt": "644 mine\n", "poem.txt": poem });
});

test("an outside agent is credited with its span less its waits, and the preview says what is unclear", async () => {
  const r = await rewindRig({ "poem.txt": POEM });
  const t = await r.thread({ agent: "puppet", mode: "ask" });
  await t.command({ type: "send", text: "scribble" });
  await t.approve(() => {
    r.replace("poem.txt", "one", "ONE");
    r.write({ "mine.txt": "mine\n" });
  });
  await t.reaches("idle");
  expect(await t.changed()).toEqual(["added late.txt", "changed poem.txt"]);
  expect((await t.rewind()).gaps).toContainEqual(expect.stringMatching(/unclear who changed.*poem.txt/));
  expect(r.contents()).toEqual({ "mine.txt": "644 mine\n", "poem.txt": `644 ${POEM.replace("one", "ONE")}` });
});

test("a subagent's calls count for its parent, and the time in which it thinks does not", async () => {
  const r = await rewindRig({ "poem.txt": POEM });
  const t = await r.thread();
  const person = () => {
    r.replace("poem.txt", "four", "FOUR");
    r.write({ "mine.txt": "mine\n" });
  };
  const task = r.play("sed -i s/one/ONE/ poem.txt", person, "sed -i s/seven/SEVEN/ poem.txt; touch a");
  await t.turn(call("subagent", { task }));
  expect(await t.changed()).toEqual(["added a", "changed poem.txt"]);
  await t.rewind();
  expect(r.contents()).toEqual({ "mine.txt": "644 mine\n", "poem.txt": `644 ${POEM.replace("four", "FOUR")}` });
});

test("what is written while a background job runs counts, with a warning, until the job ends", async () => {
  const r = await rewindRig();
  const t = await r.thread();
  const hold = join(r.root, "hold");
  const endJob = async () => {
    r.remove("../hold");
    await r.exists("built");
  };
  const readJob = () => {
    const [job] = /job-\w+/.exec(ofType(t.events(), "tool.settled")[0].output);
    return call("shell", { job, timeoutSeconds: 30 });
  };
  const waitForJob = {
    get calls() {
      return readJob().calls;
    },
  };
  const job = call("shell", { command: `${untilGone(hold)}; touch built`, background: true });
  await t.turn(job, endJob, waitForJob, () => r.write({ "mine.txt": "mine\n" }));
  expect(await t.changed()).toEqual(["added built"]);
  expect((await t.rewind()).gaps).toEqual([expect.stringMatching(/unclear who changed.*: built\./)]);
  expect(Object.keys(r.contents())).toEqual(["mine.txt"]);
});

test("where it cannot be told, the preview says so, and the person's version stays", async () => {
  const r = await rewindRig({ "poem.txt": POEM, "gone.txt": "gone\n" });
  const t = await r.thread();
  await t.turn("sed -i s/one/ONE/ p*", () => {
    r.replace("poem.txt", "four", "FOUR");
    r.remove("gone.txt");
  });
  expect((await t.rewind()).gaps).toEqual([
    expect.stringMatching(/unclear who changed.*: gone.txt\./),
    expect.stringMatching(/changed these files last.*: poem.txt\./),
  ]);
  expect(r.text("poem.txt")).toContain("FOUR");
});

test("a command that names no file may have written over the person's edit, and the preview says so", async () => {
  const r = await rewindRig({ "poem.txt": POEM });
  const t = await r.thread();
  await t.turn("true", () => r.replace("poem.txt", "four", "FOUR"), "sed -i s/one/ONE/ p*");
  expect((await t.rewind({ dryRun: true })).gaps).toEqual([expect.stringMatching(/may hold your work: poem.txt\./)]);
});

test("a file of the person's that the agent moves or resets comes back as they left it", async () => {
  const r = await rewindRig({ "poem.txt": POEM });
  r.commit("first");
  const t = await r.thread();
  const person = () => r.write({ "draft.txt": "draft\n", "poem.txt": "mine\n", "dir/x": "x\n" });
  await t.turn("true", person, "mv draft.txt final.txt; git checkout -q poem.txt; mv dir other");
  await t.rewind();
  expect(r.contents()).toEqual({ "draft.txt": "644 draft\n", "poem.txt": "644 mine\n", "other/x": "644 x\n" });
});

test("files that the agent writes and then moves with their folder are still its own", async () => {
  const r = await rewindRig();
  const t = await r.thread();
  await t.turn(call("write", { path: "src/a", content: "a\n" }), () => {}, "mv src lib; touch lib/b");
  expect(await t.changed()).toEqual(["added lib/a", "added lib/b"]);
  await t.rewind();
  expect(r.contents()).toEqual({});
});

test.each(["false", "true"])("what a pull brings is not the agent's writing, with autocrlf %s", async (autocrlf) => {
  const r = await rewindRig();
  const remote = r.repository(join(r.root, "remote"), { "poem.txt": POEM, "other.txt": "1\n" });
  r.git(["config", "core.autocrlf", autocrlf]);
  r.git(["pull", "-q", remote]);
  r.repository(remote, { "poem.txt": POEM.replace("one", "ONE"), "other.txt": "2\n", "new.txt": "new\n" });
  const t = await r.thread();
  await t.turn(`git pull -q ${remote}; sed -i s/seven/SEVEN/ poem.txt`);
  expect(await t.changed()).toEqual(["changed poem.txt"]);
  expect(await t.patch()).not.toContain("+ONE");
  expect((await t.rewind()).gaps).toEqual([expect.stringMatching(/git brought.*new.txt, other.txt, poem.txt/)]);
  expect([r.git(["diff", "--stat"]), r.text("new.txt")?.trim()]).toEqual(["", "new"]);
});

/** The agent's branch and main have both changed the poem's last line, and main has also changed and added a file. */
async function diverged() {
  const r = await rewindRig({ "poem.txt": POEM, "other.txt": "1\n" });
  r.commit("first");
  r.git(["branch", "work"]);
  r.write({ "poem.txt": POEM.replace("seven", "mine"), "other.txt": "2\n", "mine.txt": "mine\n" });
  r.commit("mine");
  r.git(["checkout", "-q", "work"]);
  r.replace("poem.txt", "seven", "theirs");
  r.commit("theirs");
  return { r, t: await r.thread(), mains: () => ["other.txt", "mine.txt"].map(r.text) };
}
const RESOLVE = "sed -i '/^[<=>]/d' poem.txt; git add poem.txt";

test.each([
  ["merge main", "git commit -q --no-edit"],
  ["merge --squash main", "git commit -qm squashed"],
  ["rebase main", "GIT_EDITOR=true git rebase --continue"],
])("a conflict of git %s that a later turn resolves is not rewound", async (command, conclude) => {
  const { r, t, mains } = await diverged();
  await t.turn(`git ${command}; echo own > own.txt`);
  expect(await t.changed()).toEqual(["added own.txt"]);
  await t.turn(`${RESOLVE}; ${conclude}`);
  expect(await t.patch()).toContain("-=======");
  const resolved = r.text("poem.txt");
  expect(resolved).toMatch(/six\n(theirs\nmine|mine\ntheirs)\n$/);
  expect((await t.rewind()).gaps.join()).toMatch(/git brought.*mine.txt/);
  expect([r.text("own.txt"), r.text("poem.txt"), mains()]).toEqual([undefined, resolved, ["2\n", "mine\n"]]);
});

test("a merge that is resolved but not committed keeps what it brought, and one that is aborted stays aborted", async () => {
  const { r, t, mains } = await diverged();
  await t.turn(`git merge main; ${RESOLVE}`);
  await t.rewind();
  expect([r.text("poem.txt"), mains()]).toEqual([POEM.replace("seven", "theirs\nmine"), ["2\n", "mine\n"]]);
  await t.turn("git merge --abort");
  await t.rewind({ to: 2 });
  expect([r.git(["status", "--short"]), mains()]).toEqual(["", ["1\n", undefined]]);
});

test("the agent's resolution of the person's own open merge can be rewound", async () => {
  const { r, t } = await diverged();
  await r.apart(() => expect(() => r.git(["merge", "main"])).toThrow());
  const conflicted = r.text("poem.txt");
  await t.turn(RESOLVE);
  expect(await t.changed()).toEqual(["changed poem.txt"]);
  await t.rewind();
  expect(r.text("poem.txt")).toBe(conflicted);
});

test("a nested repository that was cloned just before the turn is not taken for the turn's import", async () => {
  const r = await rewindRig();
  const remote = r.repository(join(r.root, "remote"), { "a.txt": "a\n" });
  const t = await r.thread();
  await r.apart(() => r.git(["clone", "-q", remote, "n"]));
  await t.turn("echo b >> n/a.txt; git -C n commit -qam inner");
  expect([(await t.rewind()).gaps, r.text("n/a.txt")]).toEqual([[], "a\n"]);
});

test("threads in a folder and in one below it each take back only their own work, and are told of each other", async () => {
  const r = await rewindRig({ "web/index": "index\n" });
  const [outer, inner] = [await r.thread(), await r.thread({ cwd: r.at("web") })];
  await outer.start(`echo outer > outer.txt; ${untilGone("../hold")}`);
  await r.exists("../hold");
  await inner.turn("echo b > b.txt", call("write", { path: "c.txt", content: "c\n" }), "touch un$((1+1))named");
  r.remove("../hold");
  await outer.reaches("idle");
  expect(ofType(inner.events(), "notice")).toMatchObject([{ text: expect.stringContaining(outer.id.slice(0, 8)) }]);
  expect([await outer.changed(), await inner.changed()]).toEqual([["added outer.txt"], ["added b.txt", "added c.txt"]]);
  const { gaps } = await outer.rewind();
  expect(gaps).toEqual([expect.stringContaining(inner.id.slice(0, 8)), expect.stringContaining("web/un2named")]);
  expect(Object.keys(r.contents()).sort()).toEqual(["web/b.txt", "web/c.txt", "web/index", "web/un2named"]);
});

test("a fork beside its source leaves the source's files, and the source is warned of the fork", async () => {
  const r = await rewindRig();
  const source = await r.thread();
  await source.turn("touch a");
  const fork = r.threadOf((await r.host.fork(source.id, { key: "fork" })).id);
  await fork.turn("touch b");
  expect((await source.rewind({ dryRun: true })).gaps).toEqual([
    expect.stringMatching(/worked on these files too.*: a\./),
  ]);
  expect((await fork.rewind()).gaps[0]).toContain(
    `The files of turn 1 stay: they are the work of thread ${source.id.slice(0, 8)}`,
  );
  expect(Object.keys(r.contents())).toEqual(["a"]);
});
