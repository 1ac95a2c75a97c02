// The terminal opens, keeps and takes back only what the person meant.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scribeWorld } from "../support/scribe.ts";
import { inTmux } from "../support/tmux.ts";
import { eventually, KEY, ofType, parseLines, steps, world } from "../support/world.ts";

test("--continue opens the worktree's thread that was just left, and never a script's wider one", async () => {
  const w = await world(steps(), { files: { "a.txt": "a" } });
  await w.launch(["sh", "-c", "git add . && git -c user.name=t -c user.email=t@t commit -qm first"]).done;
  await w.tiller("run", "--mode", "full", "a script's task");
  const t = inTmux(w, "-c", { columns: 160 });
  await t.shows(/in full mode, and may be a script's.*tiller open \w{8}\nexit 2/s);
  t.run("run -c more");
  await t.shows(/--thread \w{8}\nYour message was not taken.*\nexit 2/);

  t.run("-w");
  await t.shows("ask mode");
  await t.enter("my own task");
  await t.shows("✓ completed");
  t.press("C-d");
  await t.shows("exit 0");
  await w.tiller("run", "another script's task");
  t.run("run --mode full third");
  await t.shows(/done.*exit 0/s);
  t.run("-c");
  await t.shows(/› my own task.*ask mode.*tiller\//s);
  t.press("C-d");
  await t.shows(/To come back.*\nexit 0/);

  // What the person runs by hand in the usual mode is theirs too.
  t.run("run by hand");
  await t.shows(/done.*exit 0/s);
  t.run("-c");
  await t.shows(/› by hand.*ask mode/s);
});

test("the history holds no key of the terminal's or the host's, and loses a deleted thread's lines", async () => {
  const hostKey = "sk-host-only-77c1d0e4";
  const w = await world(steps());
  await w.start(["host", "start"], { env: { OTHER_API_KEY: hostKey } }).done;
  const path = join(w.home, "history.jsonl");
  writeFileSync(path, `${JSON.stringify({ text: `earlier ${KEY}` })}\n`);
  const texts = () => parseLines(readFileSync(path, "utf8")).map(({ text }) => text);
  const t = inTmux(w, "--model test/coder");
  await t.shows("ask mode");
  await t.enter(`use ${KEY} or ${hostKey}`);
  await t.shows("✓ completed");
  await t.enter(`/rename ${KEY}`);
  await eventually(() =>
    expect(texts()).toEqual([
      "earlier [hidden TEST_KEY]",
      "use [hidden TEST_KEY] or [hidden OTHER_API_KEY]",
      "/rename [hidden TEST_KEY]",
    ]),
  );
  await w.json("rm", await w.onlyThread());
  expect(texts()).toEqual(["earlier [hidden TEST_KEY]"]);
});

test("a new thread gets the mode in the status line, though the default has changed since", async () => {
  const w = await world(steps());
  const t = inTmux(w, "--model test/coder");
  await t.shows("ask mode");
  w.configure({ defaults: { model: "test/coder", mode: "full" } });
  await t.enter("go");
  await t.shows("✓ completed");
  expect(await w.json("ls")).toMatchObject([{ mode: "ask" }]);
});

test("a rewind does not take a turn that came after its list, and Esc cancels one that has no answer yet", async () => {
  const w = await scribeWorld({});
  const id = await w.turns("$ touch one");
  const t = inTmux(w, `open ${id}`);
  await t.shows("full mode");
  const chooseTurn = async () => {
    await t.enter("/rewind");
    await t.shows("Go back to just before");
    t.press("Enter");
    await t.shows("Only the files");
  };
  await chooseTurn();
  await w.tiller("run", "--thread", id, "$ touch two");
  t.press("Enter");
  await t.shows("the thread has moved on");

  await chooseTurn();
  const { pid } = await w.json("host", "status");
  process.kill(pid, "SIGSTOP");
  try {
    t.press("Enter");
    await t.lacks("Only the files");
    t.press("Escape");
    await t.shows("was cancelled");
  } finally {
    process.kill(pid, "SIGCONT");
  }
  // A dry run waits its turn behind the rewind.
  await w.json("rewind", id, "--to", "1", "--dry-run");
  expect([ofType(await w.events(id), "thread.rewound"), w.text("two")]).toEqual([[], ""]);
});
