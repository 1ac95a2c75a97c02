// The command, and bad input. How each agent's records are read is in import-formats.test.ts.

import { execFileSync } from "node:child_process";
import { appendFileSync, mkdirSync, symlinkSync, truncateSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { MAX_IMAGE_CHARACTERS } from "../../src/agents/outside/limits.ts";
import { MAX_FILE_BYTES, MAX_KEPT_ITEMS, MAX_LINE_BYTES } from "../../src/agents/stored/limits.ts";
import { Client } from "../../src/api/client.ts";
import { socketTransport } from "../../src/api/socket.ts";
import { MAX_OUTPUT_BYTES } from "../../src/tools/limits.ts";
import { imported } from "../support/imported.ts";
import { claude, codex, pi, START, storedWorld, uuid } from "../support/stored.ts";
import { KEY, userTexts } from "../support/world.ts";

const exchange = (text) => [claude.user("a", null, text), claude.reply("b", "a", "Noted.")];

test("with no store there is nothing to list or to bring in", async () => {
  const w = await storedWorld();
  expect([await w.json("import"), await w.json("import", "--all")]).toEqual([[], []]);
  expect(await w.tiller("import")).toMatchObject({ code: 0, stdout: "No conversations were found.\n" });
});

test("lists the latest first, as text, with ids that are long enough to use", async () => {
  const w = await storedWorld();
  w.claude(100, exchange("\x1b[2Jfirst line\nsecond line"), { cwd: join(w.root, "other") });
  w.codex(200, [codex.say("user", "latest")], { start: START + 120_000 });
  w.pi(210, [pi.say("a", null, "user", "middle")], { start: START + 60_000 });
  expect(await w.json("import")).toEqual([
    { agent: "codex", id: uuid(200), cwd: w.cwd, title: "latest", updatedAt: START + 121_000, thread: null },
    expect.objectContaining({ agent: "pi", title: "middle" }),
    expect.objectContaining({ agent: "claude", title: "\x1b[2Jfirst line" }),
  ]);
  const { stdout } = await w.tiller("import");
  expect(stdout).toContain("\\u001b[2Jfirst line\n");
  const shown = stdout.match(/^0195\S+/gm);
  expect(shown).toEqual([uuid(200).slice(0, -1), uuid(210).slice(0, -1), uuid(100).slice(0, -2)]);
  expect(await w.json("import", "--cwd", "../other")).toMatchObject([{ agent: "claude" }]);
  expect(await w.json("import", "--agent", "pi")).toMatchObject([{ agent: "pi" }]);

  expect((await w.tiller("import", shown[1], shown[1])).stdout).toMatch(
    /^pi \S+ is now thread \w{8}, with 1 turn\.\n$/,
  );
  expect((await w.json("import")).map(({ thread }) => thread)).toEqual([null, await w.onlyThread(), null]);
});

test("wrong usage is explained, and imports nothing", async () => {
  const w = await storedWorld();
  for (const number of [1, 2]) w.claude(number, exchange("hello"));
  for (const [args, words] of [
    [["0195"], "Several conversations"],
    [[uuid(1), "ffff"], 'begins with "ffff"'],
    [[""], "No conversation's id"],
    [[uuid(1), "--all"], "not both"],
    [["--agent", "gemini"], "cannot read the files of gemini"],
    [["--agent", "native"], "threads already"],
    [["--agent", "nobody"], 'no agent "nobody"'],
  ]) {
    expect(await w.tiller("import", ...args)).toMatchObject({ code: 2, stderr: expect.stringContaining(words) });
  }
  expect(await w.json("ls")).toEqual([]);
});

test("torn and unknown lines are counted, and cost only themselves", async () => {
  const w = await storedWorld();
  const records = [
    "\ufeff",
    ...exchange("first é"),
    '{"type":"user","uuid":"lost","parentUuid":"b","mess\r\n',
    "\r\n[1]\r\n",
    { type: "from-the-future" },
    { type: "user", uuid: "odd", message: 7 },
    claude.user("c", "lost", "second"),
    claude.reply("d", "c", "Noted again."),
    '{"type":"assistant","uuid":"e","par',
  ];
  w.claude(1, records, { end: "\r\n" });
  expect((await w.tiller("import", "--all")).stdout).toContain("with 2 turns. Skipped 5 torn or unknown lines.");
  expect(await imported(w, uuid(1))).toMatchObject({
    messages: ["first é", "second"],
    outcomes: ["completed", "completed"],
  });
});

test("a line, an output and an image that are too long are skipped, shortened and left out", async () => {
  const w = await storedWorld();
  const image = (data) => ({ type: "image", source: { media_type: "image/png", data } });
  w.claude(1, [
    claude.user("a", null, [image("AAAA")]),
    claude.reply("b", "a", claude.bash("t", "yes")),
    claude.user("c", "b", claude.result("t", `start${"é".repeat(MAX_OUTPUT_BYTES)}end`)),
    claude.reply("d", "c", "x".repeat(MAX_LINE_BYTES)),
    claude.user("e", "d", [{ type: "text", text: "see" }, image("A".repeat(MAX_IMAGE_CHARACTERS + 4))]),
  ]);
  const { field, ...log } = await imported(w, uuid(1));
  expect(log).toMatchObject({ skipped: 1, messages: ["", "see\n[An image was too large to import.]"] });
  expect(field("message.accepted", "images")).toEqual([[{ mimeType: "image/png", data: "AAAA" }], undefined]);
  const [output] = field("tool.settled", "output");
  expect(output).toMatch(/^starté+\n\[\.\.\. \d+ bytes dropped \.\.\.\]\né+end$/);
  expect(Buffer.byteLength(output)).toBeLessThanOrEqual(MAX_OUTPUT_BYTES);
});

test("files that are no conversation, or too large a one, do not stop the rest", async () => {
  const w = await storedWorld();
  const folder = dirname(w.claude(1, exchange("fine")));
  w.claude(2, ["\0\u0001 not JSON"]);
  w.claude(3, []);
  w.claude(4, exchange("nowhere"), { cwd: "relative" });
  mkdirSync(join(folder, `${uuid(5)}.jsonl`));
  execFileSync("mkfifo", [join(folder, `${uuid(6)}.jsonl`)]);
  symlinkSync("gone", join(folder, `${uuid(7)}.jsonl`));
  const huge = w.claude(8, exchange("huge"));
  truncateSync(huge, MAX_FILE_BYTES);
  appendFileSync(huge, `\n${JSON.stringify({ timestamp: new Date(START + 999_000_000) })}\n`);
  w.codex(9, Array(MAX_KEPT_ITEMS + 1).fill(codex.say("user", "again")));

  const { code, stdout, stderr } = await w.tiller("import", "--all", "--json");
  expect(JSON.parse(stdout)).toMatchObject([
    { id: uuid(8), error: { code: "too_large" } },
    { id: uuid(9), error: { code: "too_large" } },
    { id: uuid(1), isNew: true },
  ]);
  expect([code, stderr]).toEqual([1, expect.stringContaining("over the limit of 2 GB")]);
  expect(await w.json("ls")).toMatchObject([{ title: "fine" }]);
});

test("a key is hidden, also in a title and where an output is cut", async () => {
  const other = "sk-other-7d1e55a0c3";
  const agents = { work: { driver: "claude", env: { ANTHROPIC_API_KEY: other } } };
  const w = await storedWorld({ settings: { agents } });
  w.claude(1, [
    claude.user("a", null, `use ${KEY} or ${other}`),
    claude.reply("b", "a", claude.bash("t", "env")),
    claude.user("c", "b", claude.result("t", KEY.repeat(MAX_OUTPUT_BYTES))),
  ]);
  expect(await w.json("import")).toMatchObject([{ title: "use [hidden TEST_KEY] or [hidden ANTHROPIC_API_KEY]" }]);
  expect(JSON.stringify((await imported(w, uuid(1))).events)).not.toMatch(/sk-|7e2b/);
});

test("imports at the same moment make one thread, and a deleted one can be made again", async () => {
  const w = await storedWorld();
  w.claude(1, exchange("hello"));
  await w.json("host", "start");
  const once = () =>
    new Client(socketTransport(join(w.home, "host.sock"))).import({ env: w.env, agent: "claude", id: uuid(1) });
  const results = await Promise.all([once(), once(), once(), once()]);
  const threads = (await w.json("ls")).map(({ id }) => id);
  expect([...new Set(results.map(({ thread }) => thread))]).toEqual(threads);
  expect(results.filter(({ isNew }) => isNew)).toHaveLength(1);
  await w.json("rm", threads[0]);
  expect(await once()).toMatchObject({ isNew: true });
});

test("an agent in the settings has its own store, and a store with two names is listed once", async () => {
  const w = await storedWorld();
  const entry = (folder) => ({ driver: "claude", env: { CLAUDE_CONFIG_DIR: `~/${folder}` } });
  w.configure({ agents: { work: entry("work"), alias: entry("link"), pi: { driver: "pi", enabled: false } } });
  w.claude(1, exchange("private"));
  w.claude(2, exchange("at work"), { store: "work", start: START + 60_000 });
  symlinkSync("work", join(w.root, "link"));
  expect(await w.json("import")).toMatchObject([{ agent: "work" }, { agent: "claude" }]);
  const { events, thread } = await imported(w, uuid(2));
  expect(events[1]).toMatchObject({
    agent: "work",
    driver: "claude",
    key: join(w.root, "work"),
    conversation: uuid(2),
  });
  expect(await w.json("import", "--agent", "alias")).toMatchObject([{ agent: "alias", thread }]);
});

test("keeps the original times, in order and not in the future, and gives the default mode", async () => {
  const w = await storedWorld({ settings: { defaults: { model: "test/coder", mode: "read" } } });
  w.claude(1, [
    claude.user("a", null, "one", { permissionMode: "bypassPermissions" }),
    claude.reply("b", "a", "Early.", { timestamp: "1999-01-01T00:00:00Z" }),
    claude.user("c", "b", "two"),
    claude.reply("d", "c", "Late.", { timestamp: "2999-01-01T00:00:00Z" }),
  ]);
  const { events, field } = await imported(w, uuid(1));
  expect(field("message.accepted", "at")).toEqual([START, START + 2000]);
  expect(field("turn.ended", "at")[0]).toBe(START);
  expect(events.at(-1).at).toBeLessThanOrEqual(Date.now());
  expect(await w.json("ls")).toMatchObject([{ agent: "claude", model: null, mode: "read", state: "idle" }]);
});

test("a conversation whose folder is gone can be read, and runs once the folder is back", async () => {
  const w = await storedWorld();
  const cwd = join(w.root, "gone");
  w.claude(1, exchange("remember walnut"), { cwd });
  expect(await w.tiller("import", "--all")).toMatchObject({
    code: 0,
    stderr: expect.stringContaining(`${cwd}, is gone`),
  });
  const thread = await w.onlyThread();
  expect((await w.tiller("log", thread)).stdout).toContain("remember walnut");
  mkdirSync(cwd);
  expect((await w.tiller("run", "--thread", thread, "--agent", "native", "go on")).code).toBe(0);
  expect(userTexts(w.requests.at(-1))).toEqual(expect.arrayContaining(["remember walnut", "go on"]));
});
