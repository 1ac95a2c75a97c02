// Search, export, import and deletion, through the command line.
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Client } from "../../src/api/client.ts";
import { socketTransport } from "../../src/api/socket.ts";
import { scribeWorld } from "../support/scribe.ts";
import { call, gate, KEY, ofType, parseLines, shell, steps, userTexts, world } from "../support/world.ts";

const filesIn = (folder) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));

test("an export arrives whole in another home, and rm leaves none of its text", async () => {
  const [a, b] = [await scribeWorld({ "a.txt": "one\n" }), await scribeWorld({ "a.txt": "one\ntwo\n" })];
  const id = await a.turns("confidential $ seq 60000", "$ echo two >> a.txt");
  const file = join(a.root, "thread.jsonl");
  expect((await a.tiller("export", id, "-o", file)).code).toBe(0);
  expect(await b.json("import", file, "--cwd", b.cwd)).toEqual({ thread: id, isNew: true, turns: 2, skipped: 0 });
  const [created, ...rest] = await a.events(id);
  expect(await b.events(id)).toEqual([{ ...created, cwd: b.cwd }, ...rest]);
  const saved = (w) => filesIn(join(w.home, "output", id)).map((path) => readFileSync(path, "utf8"));
  expect([saved(b).length, saved(b)]).toEqual([1, saved(a)]);
  expect((await b.start(["import", "-"], { input: readFileSync(file) }).done).stdout).toContain("is here already");

  expect((await b.tiller("diff", id)).stdout).toContain("+two");
  const colour = { env: { FORCE_COLOR: "1" } };
  expect((await b.start(["search", ">>", "--cwd", "."], colour).done).stdout).toContain(
    "two \x1b[1m\x1b[33m>>\x1b[39m",
  );
  expect(await b.tiller("search", "two", "--limt")).toMatchObject({ code: 2 });
  await b.json("rewind", id, "--to", "2");
  expect(b.text("a.txt")).toBe("one\n");
  await b.tiller("run", "--thread", id, "go on");
  expect(b.heard()).toMatch(/confidential.*go on/s);
  expect((await b.tiller("export", id)).stdout.match(/^## .*/gm)).toEqual([
    "## Turn 1",
    "## Turn 2 (rewound)",
    "## Turn 3",
  ]);

  expect((await b.tiller("doctor")).stdout).toMatch(/database \d+.*snapshots [1-9].*worktrees 0 KB, output [1-9]/);
  await b.json("rm", id);
  expect(filesIn(b.home).filter((path) => /confidential|59999/.test(readFileSync(path, "latin1")))).toEqual([]);
  expect(await b.json("search", "confidential")).toEqual([]);
});

test("a running thread arrives ended, with its subagent and its queue, and nothing starts", async () => {
  const g = gate();
  const parent = steps(call("subagent", { task: "look" }));
  const a = await world((request) => (userTexts(request)[0] === "go" ? parent(request) : g.hold({ text: "x" })()));
  const b = await world(steps());
  const id = await a.detach("--mode", "full", "go");
  await g.reached;
  await a.json("send", id, "--queue", "later");
  const { stderr } = await b.start(["import", "-"], { input: (await a.tiller("export", id, "--json")).stdout }).done;
  expect(stderr).toMatch(/full mode.*1 unread message/s);
  const [{ thread: child }] = ofType(await b.events(id), "subagent.started");
  for (const thread of [id, child])
    expect((await b.events(thread)).slice(-3)).toMatchObject([
      { type: "turn.ended", outcome: "interrupted" },
      { type: "thread.configured", mode: "ask" },
      { type: "notice" },
    ]);
  await b.tiller("host", "stop");
  expect(await b.json("queue", id)).toMatchObject([{ text: "later", status: "held" }]);
  expect(b.requests).toEqual([]);
  await b.json("rm", id);
  expect(b.query("SELECT id FROM threads")).toEqual([]);
});

test("an import gets at most the default mode, also from a held message, a fallback's end or a check", async () => {
  const g = gate();
  const spent = { error: { status: 429, code: "usage_limit_reached", message: "The usage limit has been reached" } };
  const a = await world(({ model }) => (model === "coder" ? spent : g.hold({ text: "x" })()), {
    settings: { fallback: [{ model: "test/spare", mode: "edit" }] },
  });
  const id = await a.detach("--mode", "full", "--verify", "touch checked", "go");
  await g.reached;
  await a.detach("--thread", id, "--mode", "full", "--verify", "touch checked", "later");
  const b = await world(({ messages }) => (messages.at(-1).role === "user" ? shell("touch ran") : { text: "done" }));
  const input = (await a.tiller("export", id, "--json")).stdout;
  const { stderr } = await b.start(["import", "-", "--cwd", b.cwd], { input }).done;
  expect(stderr).toMatch(/had full mode.*--verify command is left out.*It is in ask mode/s);
  expect((await b.tiller("export", id)).stdout).toMatch(/Now in ask mode.*had full mode/s);

  await b.json("resume", id, "--detach");
  for (const turn of ["resumed", "held"]) {
    expect((await b.tiller("wait", id)).code, turn).toBe(3);
    expect(await b.json("ls")).toMatchObject([{ mode: "ask", model: "test/coder" }]);
    await b.json("deny", id);
  }
  expect((await b.tiller("wait", id)).code).toBe(0);
  expect([b.text("ran"), b.text("checked")]).toEqual([undefined, undefined]);
});

test("an unsent message is kept without its keys, and rm takes a thread's lines and all keys out of the history", async () => {
  const w = await world(steps());
  const { stderr } = await w.tiller("send", "nope", `my key is ${KEY}`);
  expect(readFileSync(/kept in (\S+)/.exec(stderr)[1], "utf8")).toBe("my key is [hidden TEST_KEY]");

  const id = await w.detach(`use ${KEY}`);
  const lines = [
    { text: `use ${KEY}` },
    { text: "/diff", thread: id },
    { text: `older ${KEY}` },
    { text: "x", thread: "other" },
  ];
  const history = join(w.home, "history.jsonl");
  writeFileSync(history, lines.map((line) => `${JSON.stringify(line)}\n`).join(""));
  await w.json("rm", id);
  expect(parseLines(readFileSync(history, "utf8"))).toEqual([{ text: "older [hidden TEST_KEY]" }, lines[3]]);
  expect(filesIn(w.home).filter((path) => readFileSync(path, "latin1").includes(KEY))).toEqual([]);
});

test("a bad file is refused with its line and leaves nothing, and a file's paths are never acted on", async () => {
  const w = await scribeWorld({ "a.txt": "one\n" });
  const id = await w.turns("é $ seq 60000; echo two >> a.txt");
  const whole = (await w.tiller("export", id, "--json")).stdout;
  await w.json("rm", id);
  const api = new Client(socketTransport(join(w.home, "host.sock")));
  const restore = async (content) => api.restore(ReadableStream.from([Buffer.from(content)]), {});
  const records = parseLines(whole);
  const edited = (change) => {
    const body = records.slice(0, -1).flatMap((record) => change(record) ?? record);
    return [...body, { type: "export.end", lines: body.length }].map((record) => JSON.stringify(record)).join("\n");
  };
  const amended = (type, fields) => edited((record) => (record.type === type ? { ...record, ...fields } : undefined));
  const before = filesIn(w.home);
  const refusals = [
    ["", "empty"],
    ["# Notes\n".repeat(2_000_000), "Line 1: it is not the header"],
    [amended("export.start", { version: 2 }), "Line 1: it has format 2"],
    [whole.slice(0, whole.lastIndexOf("{")), `Line ${records.length - 1}: the file ends here`],
    [whole.slice(0, -200), `Line ${records.length - 1}: it is not a JSON object`],
    [whole.replace("é", "e"), "checksum"],
    [whole + whole, "goes on after its end"],
    [edited((record) => (record.seq === 2 ? [] : undefined)), "Line 3: event 3 stands where event 2 should"],
    [amended("message.accepted", { text: null }), 'Line 3: the message.accepted event has a wrong "text"'],
    [amended("turn.ended", { type: "constructor" }), '"constructor" is unknown'],
    [amended("turn.started", { more: JSON.parse("[".repeat(1500) + "]".repeat(1500)) }), "nested"],
    [amended("thread.created", { thread: "../project" }), '"thread"'],
    [amended("snapshot.started", { tree: "--help" }), '"tree"'],
    [amended("export.output", { name: "../config.json" }), "no plain file name"],
    [amended("export.snapshots", { data: "AAAA" }), "snapshots before it cannot be restored"],
  ];
  for (const [content, cause] of refusals) await expect(restore(content)).rejects.toThrow(cause);
  expect([await api.list({}), filesIn(w.home)]).toEqual([[], before]);
  expect((await w.tiller("import", "gone.jsonl")).stderr).toContain("gone.jsonl cannot be read: no such file");

  const resaved = records.map((record) => JSON.stringify({ data: record.data, ...record })).join("\r");
  const windows = `\ufeff${whole.replaceAll("\n", "\r\n")}\r\n`;
  for (const content of [windows, Buffer.from(windows, "utf16le"), resaved]) {
    await restore(content);
    expect((await api.view(id)).title).toMatch(/^é/);
    await api.remove(id);
  }

  const [{ tree: from }, { tree: to }] = records.filter(({ tree }) => tree);
  const worktree = { origin: w.cwd, root: w.cwd, branch: "main", base: "HEAD", tree: from };
  const writing = { folder: w.cwd, span: { from: to, to: from }, files: [], count: 0 };
  const last = records.findLast(({ seq }) => seq);
  const rewound = { seq: last.seq + 1, at: last.at, type: "thread.rewound", to: 1, scope: "files", writing };
  const claims = { worktree, parent: { thread: id, operation: "x", depth: 1 } };
  const file = join(w.root, "claims.jsonl");
  writeFileSync(
    file,
    edited((record) => (record.seq === 1 ? { ...record, ...claims } : record === last ? [last, rewound] : undefined)),
  );
  await w.json("import", file);
  await w.tiller("host", "stop");
  expect((await w.events(id)).at(-1).type).toBe("files.written");
  await w.json("rm", id, "--force");
  expect([w.text("a.txt"), existsSync(join(w.cwd, ".git"))]).toEqual(["one\ntwo\n", true]);
});
