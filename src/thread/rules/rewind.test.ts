import { expect, test } from "vitest";
import { EMPTY_THREAD } from "../state.ts";
import { decideApply } from "./apply.ts";
import { decideRewind, decideUndo, LOST, selectRewind, selectUndo } from "./rewind.ts";

/** Turn N begins at event 10 N, and takes the folder from the snapshot tN to the next. */
const turn = (number, more) => ({
  ...{ number, seq: number * 10, text: `task ${number}`, spans: [{ from: `t${number}`, to: `t${number + 1}` }] },
  ...{ commits: [], doubts: [], staying: [], skipped: [], files: [], count: 0, isReverted: false, ...more },
});
const timeline = (first, second) => ({ turns: [turn(1, first), turn(2, second)], rewinds: [] });
const select = ({ to = 1, scope, first, second, hidden = [], neighbours = [] }) =>
  selectRewind({ ...EMPTY_THREAD, hidden }, timeline(first, second), { to, scope }, neighbours);
const writing = (...files) => ({ folder: "/p", span: { from: "now", to: "then" }, files, count: files.length });
const FORKED = { madeBy: "source" };

test.each([
  ["takes back the latest turn first", {}, [1, 2], ["t3>t2", "t2>t1"], 10],
  ["leaves earlier turns", { to: 2 }, [2], ["t3>t2"], 20],
  ["of files hides nothing", { scope: "files" }, [1, 2], ["t3>t2", "t2>t1"], undefined],
  ["of the conversation reverts nothing", { scope: "conversation" }, [], [], 10],
  ["reverts no turn twice", { second: { isReverted: true } }, [1], ["t2>t1"], 10],
  ["hides no turn twice", { to: 2, hidden: [{ from: 20, to: 30 }] }, [2], ["t3>t2"], undefined],
  ["keeps the only copy of a file", { to: 2, second: { spans: [{ from: "a", to: "b", stays: true }] } }, [2], [], 20],
  ["leaves the work of a source in the same folder", { first: FORKED, neighbours: ["source"] }, [2], ["t3>t2"], 10],
  ["takes back the work of a source elsewhere", { first: FORKED }, [1, 2], ["t3>t2", "t2>t1"], 10],
])("a rewind %s", (_, given, reverts, spans, hides) => {
  const selection = select(given);
  expect(selection.reverted.map(({ number }) => number)).toEqual(reverts);
  expect([selection.spans.map(({ from, to }) => `${from}>${to}`), selection.hides]).toEqual([spans, hides]);
});

test.each([
  [{ to: 3 }, "There is no turn 3"],
  [{ to: 2, scope: "files", second: { isReverted: true } }, "rewound to turn 2 or earlier already"],
  [{ scope: "conversation", hidden: [{ from: 10, to: 30 }] }, "rewound to turn 1 or earlier already"],
  [{ to: 2, scope: "files", second: FORKED, neighbours: ["source"] }, "The files of turn 2 stay"],
])("the rewind %j is refused", (given, message) => {
  expect(() => select(given)).toThrow(message);
});

const LOSS = { skipped: [{ path: ".env", why: LOST }] };
const NO_FACTS = { commits: [], overlaps: [], hasRunningJob: false };

test.each([
  ["deletes a file after a loss", LOSS, { path: "a", change: "deleted" }, true],
  ["renames a file after a loss", LOSS, { path: "a", change: "changed", from: "b" }, true],
  ["only changes a file after a loss", LOSS, { path: "a", change: "changed" }, false],
  ["deletes a file when nothing was lost", {}, { path: "a", change: "deleted" }, false],
])("whether the trash is used when a rewind %s", (_, first, file, isUsed) => {
  const { trashes, reply } = decideRewind(EMPTY_THREAD, select({ first }), { ...NO_FACTS, writing: writing(file) });
  expect([trashes, reply.gaps.some((gap) => gap.includes("trash"))]).toEqual([
    isUsed ? writing().span : undefined,
    isUsed,
  ]);
});

test.each([
  ["both", ["open", "late"], true],
  ["files", undefined, false],
])("a rewind of %s retires the conversations %j", (scope, retired, endsSession) => {
  const sessions = [{ key: "open" }, { key: "early", endSeq: 15 }, { key: "late", endSeq: 25 }];
  const decision = decideRewind({ ...EMPTY_THREAD, sessions }, select({ to: 2, scope }), NO_FACTS);
  expect(decision).toMatchObject({ event: { retired, reverts: [2] }, reply: { text: "task 2" }, endsSession });
});

test("a rewind passes on every warning", () => {
  const selection = select({ first: { staying: ["It stays."] }, second: { staying: ["It stays."], gap: "no git" } });
  const { reply } = decideRewind(EMPTY_THREAD, selection, { commits: [], overlaps: ["Shared."], hasRunningJob: true });
  expect(reply.gaps).toEqual([
    "Shared.",
    expect.stringContaining("no git"),
    "It stays.",
    expect.stringContaining("background"),
  ]);
});

test("an undo reverses the latest rewind, and concerns only the commits of its turns", () => {
  const rewinds = [
    { seq: 30, to: 1 },
    { seq: 31, to: 2, reverts: [2], writing: writing() },
  ];
  const { rewind, spans, commits } = selectUndo({ ...timeline({ commits: ["c1"] }, { commits: ["c2"] }), rewinds });
  expect([spans, commits]).toEqual([[{ from: "then", to: "now" }], ["c2"]]);
  expect(decideUndo(rewind, { commits: [] }).event).toEqual({ type: "rewind.undone", rewind: 31, to: 2 });
  expect(() => selectUndo(timeline())).toThrow("There is no rewind to undo");
});

test.each([
  ["has nothing to add", {}, true, []],
  ["names a change of branch", { branch: "next" }, true, ["is on next now"]],
  ["names a detached checkout", { branch: undefined }, true, ["is on no branch now"]],
  ["names the commits that come along", { inherited: 2 }, true, ["began with 2 commits"]],
  ["records nothing if nothing changes", { inherited: 2 }, false, []],
  ["names what it leaves", { skipped: [{ path: "log", why: "git ignores it" }] }, false, ["log is not brought along"]],
])("an apply %s", (_, more, writes, gaps) => {
  const facts = { folder: "/p", branch: "main", record: { from: "a", to: "b" }, skipped: [], inherited: 0, ...more };
  const { event, reply } = decideApply({ originBranch: "main" }, facts, writes ? writing() : undefined);
  expect(event).toEqual(
    writes ? { type: "worktree.applied", baseTree: "a", tree: "b", writing: writing() } : undefined,
  );
  expect(reply.gaps).toEqual(gaps.map((gap) => expect.stringContaining(gap)));
});
