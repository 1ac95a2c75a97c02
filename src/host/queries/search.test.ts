import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { scratchFolder } from "../../../test/support/tool-context.ts";
import { openDatabase } from "../../store/database.ts";
import { checkDatabase } from "../../store/integrity.ts";
import { Store } from "../../store/store.ts";
import { realClock } from "../../system/clock.ts";
import { realFiles } from "../../system/files/files.ts";
import { fold } from "../../thread/fold.ts";
import { EMPTY_THREAD } from "../../thread/state.ts";
import { searchThreads } from "./search.ts";

const said = (text) => ({ type: "agent.text", text });
const printed = (output) => ({ type: "tool.settled", operation: "op", status: "ok", output });

function rig(path = ":memory:") {
  const database = openDatabase(path);
  const store = new Store(path, database);
  onTestFinished(() => (database.isOpen ? store.close() : undefined));
  let time = 0;
  const add = (thread, bodies, cwd = "/p") => {
    const [before = EMPTY_THREAD] = store.find(thread);
    const all = before.seq === 0 ? [{ type: "thread.created", thread, cwd }, ...bodies] : bodies;
    const events = all.map((body, index) => ({ seq: before.seq + index + 1, at: ++time, ...body }));
    store.commit([{ state: events.reduce(fold, before), events }]);
    return events;
  };
  const services = { store, system: { clock: realClock, files: realFiles } };
  const search = (text, more) => searchThreads(services, { open: (id) => ({ id }) }, { text, ...more });
  const marked = async (text) =>
    (await search(text)).flatMap(({ snippet, matches }) => matches.map(({ start, end }) => snippet.slice(start, end)));
  const threads = async (text, more) => (await search(text, more)).map(({ thread }) => thread);
  return { database, store, add, search, marked, threads };
}

test("identifiers, CJK, accents and punctuation are found as typed, and marked where they stand", async () => {
  const { add, marked } = rig();
  const texts = [
    `${"😀İ ".repeat(60)}call getUserById(snake_case) then a.b()`,
    "数据库の接続 한국어",
    "cafe\u0301 ΟΔΟΣ \x1b[31mred\x1b[0m",
    'x --> y * "q" AND NEAR( z\0',
    "first line\n\tsecond",
  ];
  add("a", texts.map(said));
  const asTyped = [
    "getUserById",
    "serBy",
    "snake_case",
    "a.b()",
    "库",
    "数据",
    "接続",
    "한",
    "-->",
    "*",
    "AND",
    "NEAR(",
  ];
  for (const text of asTyped) expect(await marked(text)).toEqual([text]);
  expect(await marked('"')).toEqual(['"', '"']);
  expect(await marked("getuserbyid CASE")).toEqual(["getUserById", "case"]);
  for (const text of ["café", "CAFE", "cafe\u0301"]) expect(await marked(text)).toEqual(["café"]);
  expect(await marked("οδοσ red")).toEqual(["ΟΔΟΣ", "red"]);
  expect(await marked('"line second"')).toEqual(["line second"]);
  for (const text of ['"second line"', "first 库", "get*Id", "a.c()", "하", "first OR 库"])
    expect(await marked(text)).toEqual([]);
  await expect(marked(" \n")).rejects.toThrow("Give some text");
});

test("any part of a text finds exactly the texts that hold it", async () => {
  const text = fc.string({ unit: fc.constantFrom(..."ab(*:^-\0库😀 "), maxLength: 30, size: "max" });
  const texts = [...(await fc.sample(text, { seed: 7, numRuns: 200 }))].map((sample) => sample.replace(/ +/g, " "));
  const { add, search } = rig();
  add("a", texts.map(said));
  for (const [index, source] of texts.entries()) {
    const part = [...source]
      .slice(index % 5, (index % 5) + 1 + (index % 9))
      .join("")
      .trim();
    if (part === "") continue;
    const holders = texts.flatMap((other, place) => (other.includes(part) ? place + 2 : []));
    expect((await search(`"${part}"`, { limit: 200 })).map(({ seq }) => seq).reverse()).toEqual(holders);
  }
});

test("it covers titles, messages, calls and both ends of a long output, by thread and folder", async () => {
  const { add, search, threads } = rig();
  const filler = "filler ".repeat(10_000);
  add("a", [
    { type: "message.accepted", message: "m", text: "needle?" },
    { type: "thread.renamed", title: "old needle" },
    { type: "thread.renamed", title: "new needle" },
    { type: "tool.requested", tool: "edit", title: "a.ts", input: { edits: [{ newText: "needle" }] } },
    printed(`${filler}middle ${filler}needle`),
    { type: "thread.archived", archived: true },
  ]);
  add("b", [said("needle")], "/p/sub");
  add("c", [said("needle")], "/pp");
  expect((await search("needle", { thread: "a" })).map(({ kind }) => kind)).toEqual([
    "output",
    "call",
    "title",
    "message",
  ]);
  expect(await search("middle")).toEqual([]);
  expect(await threads("needle", { cwd: "/p", limit: 2 })).toEqual(["b", "a"]);
});

test("pages run latest first through thousands of hits, and a fork's copies count once", async () => {
  const { add, store, search, threads } = rig();
  const log = add(
    "a",
    Array.from({ length: 2300 }, () => said("needle")),
  );
  expect((await search("needle", { offset: 999, limit: 1200 })).map(({ seq }) => seq)).toEqual(
    log
      .slice(102, 1302)
      .map(({ seq }) => seq)
      .reverse(),
  );
  add("old", [{ ...said("needle late"), at: 1 }]);
  expect(await threads("needle", { limit: 1 })).toEqual(["a"]);

  const [, copy] = add("b", [said("shared")]);
  add("fork", [copy, { type: "thread.forked", from: "b", number: 2 }, said("shared too")]);
  expect(await threads("shared")).toEqual(["fork", "b"]);
  expect(await threads("shared", { thread: "fork" })).toEqual(["fork", "fork"]);
  Array.from(store.remove("b"));
  expect(await threads("shared")).toEqual(["fork", "fork"]);
});

test("a search sees what the last host never indexed, and what is stored after a deletion", async () => {
  const path = join(scratchFolder(), "db");
  const first = rig(path);
  first.add("a", [said("early")]);
  await first.search("early");
  first.add("b", [said("late")]);
  first.database.close();
  const { add, store, threads } = rig(path);
  expect(await threads("late")).toEqual(["b"]);
  Array.from(store.remove("b"));
  add("c", [said("other")]);
  expect([await threads("late"), await threads("other"), await threads("early")]).toEqual([[], ["c"], ["a"]]);
});

test("a damaged index is told from a damaged log, and is built again", async () => {
  const path = join(scratchFolder(), "db");
  const first = rig(path);
  first.add("a", [said("needle")]);
  await first.search("needle");
  first.database.enableDefensive(false);
  first.database.exec("DELETE FROM search_data WHERE id > 10");
  first.store.close();
  expect(checkDatabase(path)).toEqual({ indexFault: expect.stringMatching(/fts5/i) });
  expect(await rig(path).threads("needle")).toEqual(["a"]);
  expect(checkDatabase(path)).toEqual({});
});

test("deleting a thread gives its space back, and leaves its text in no file", async () => {
  const folder = scratchFolder();
  const { add, store, search, database } = rig(join(folder, "db"));
  const files = () => readdirSync(folder).map((name) => join(folder, name));
  const size = () => statSync(join(folder, "db")).size + statSync(join(folder, "db-wal")).size;
  for (let step = 0; step < 100; step++) {
    add("kept", [said(`plain ${step}`)]);
    add("gone", [said(`confidential ${step}`), printed(`confidential ${step} `.repeat(step * 10))]);
  }
  await search("confidential");
  expect(size()).toBeGreaterThan(1_000_000);
  Array.from(store.remove("gone"));
  expect(size()).toBeLessThan(150_000);
  expect(files().filter((file) => readFileSync(file).includes("confidential"))).toEqual([]);
  expect(database.prepare("SELECT count(*) AS n FROM search").get().n).toBe(100);
  expect(await search("plain", { limit: 200 })).toHaveLength(100);
});

test("so does a database that is too large to be written again", () => {
  const path = join(scratchFolder(), "db");
  const { add, store } = rig(path);
  add("gone", [said("confidential"), printed("confidential ".repeat(1_000_000))]);
  add("kept", [printed("x".repeat(18_000_000))]);
  Array.from(store.remove("gone"));
  expect([statSync(path).size < 19_000_000, statSync(`${path}-wal`).size]).toEqual([true, 0]);
  expect(readFileSync(path).includes("confidential")).toBe(false);
});
