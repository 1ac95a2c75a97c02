import { expect, test, vi } from "vitest";
import { fold } from "../thread/fold.ts";
import { EMPTY_THREAD } from "../thread/state.ts";
import { openDatabase } from "./database.ts";
import { Store } from "./store.ts";

function storeWith(...texts) {
  const database = openDatabase(":memory:");
  const store = new Store(":memory:", database);
  const bodies = [
    { type: "thread.created", thread: "abc", cwd: "/" },
    ...texts.map((text) => ({ type: "agent.text", text, cut: true })),
  ];
  const events = bodies.map((body, index) => ({ seq: index + 1, at: 5, ...body }));
  const state = events.reduce(fold, EMPTY_THREAD);
  store.commit([{ state, events }]);
  return { database, store, events, state };
}

test("any text comes back exactly, and a large one is stored once", () => {
  const large = "\0 \ud83d \u2028 é".repeat(100_000);
  const { database, store, events } = storeWith("\0\ud83d", large, large, large);
  expect(JSON.stringify([...store.events("abc")]) === JSON.stringify(events)).toBe(true);
  expect(database.prepare("SELECT count(*) AS n FROM blobs").get().n).toBe(1);
  expect(store.page("abc", 0).length).toBeLessThan(events.length);
});

test("a commit is all or nothing", () => {
  const { store, state } = storeWith("one");
  const event = (seq) => ({ seq, at: 6, type: "notice", text: "" });
  expect(() => store.commit([{ state: { ...state, seq: 3 }, events: [event(3), event(2)] }])).toThrow();
  expect([[...store.events("abc")].length, store.find("a")[0].seq]).toEqual([2, 2]);
});

test.each([
  ["at its first use", (store) => store.find("ab")],
  ["in steps before a list", (store) => [...store.refold({})]],
  ["in the background", (store) => [...store.refoldAll()]],
])("a stored state of another shape is folded again from the log once, %s", (_, use) => {
  const { database, store, state } = storeWith("one");
  database.exec("UPDATE threads SET shape = 0, state = '{}'");
  use(store);
  database.exec("DELETE FROM events");
  expect(new Store(":memory:", database).find("ab")).toEqual([state]);
});

test("a copy is hidden until its last part, and keeps a large value that its deleted source shared", () => {
  const { database, store, events, state } = storeWith("x".repeat(5000), "two");
  const copy = { ...state, id: "copy" };
  store.stage(copy, events.slice(0, 2));
  expect([store.find("copy"), store.list({}).length]).toEqual([[], 1]);
  Array.from(store.remove("abc"));
  store.commit([{ state: copy, events: events.slice(2), isCopy: true }]);
  expect([store.list({}), [...store.events("copy")]]).toEqual([[copy], events]);
  Array.from(store.remove("copy"));
  expect(database.prepare("SELECT count(*) AS n FROM blobs").get().n).toBe(0);
});

test("a deletion that is under way spares a new thread with the same id, and the next host finishes it", () => {
  const { database, store, events, state } = storeWith(...Array(500).fill("old"));
  const steps = store.remove("abc");
  steps.next();
  store.commit([{ state: { ...state, seq: 1 }, events: events.slice(0, 1) }]);
  Array.from(new Store(":memory:", database).removeLeftovers(9));
  Array.from(steps);
  expect(
    database
      .prepare("SELECT type FROM events")
      .all()
      .map(({ type }) => type),
  ).toEqual(["thread.removed", "thread.created"]);
});

test("an idempotency key has one reply, until its thread is deleted", () => {
  const { store, events, state } = storeWith();
  const create = (id) => store.commit([{ state: { ...state, id }, events, reply: { key: "k", value: id } }]);
  create("one");
  expect(() => create("two")).toThrow("in use");
  store.remove("one");
  create("two");
  expect(store.reply("k")).toBe("two");
});

test("a query for a rare type of event reads only the index of milestones", () => {
  const { database, store } = storeWith("one");
  const prepare = vi.spyOn(database, "prepare");
  store.lastEventOfType("abc", ["snapshot.ended"]);
  const [query] = prepare.mock.lastCall;
  expect(JSON.stringify(database.prepare(`EXPLAIN QUERY PLAN ${query}`).all())).toContain("INDEX milestones");
});

test("what is read just after a commit is what another reader of the database gets", () => {
  const texts = Array.from({ length: 40 }, (_, index) => (index === 33 ? "x".repeat(9000) : `\ud83d ${index}`));
  const { database, store, events } = storeWith(...texts);
  const other = new Store(":memory:", database);
  for (let after = 0; after <= events.length; after++)
    expect(store.page("abc", after)).toStrictEqual(other.page("abc", after));
  store.remove("abc");
  expect(store.page("abc", events.length - 1)).toEqual([]);
});
