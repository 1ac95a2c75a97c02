import { expect, test } from "vitest";
import { fold } from "../thread/fold.ts";
import { EMPTY_THREAD } from "../thread/state.ts";
import { Store } from "./store.ts";

const notice = (text) => ({ type: "notice", text });

function rig() {
  const store = new Store(":memory:");
  const change = (thread, bodies, more) => {
    const [before = EMPTY_THREAD] = store.find(thread);
    const all = before.seq === 0 ? [{ type: "thread.created", thread, cwd: "/" }, ...bodies] : bodies;
    const events = all.map((body, index) => ({ seq: before.seq + index + 1, at: 5, ...body }));
    return { state: events.reduce(fold, before), events, ...more };
  };
  const add = (...args) => store.commit([change(...args)]);
  const readAll = (after = 0) => {
    const batches = [];
    for (let position = after; position < store.log.end; position = batches.at(-1).through)
      batches.push(store.log.read(position, ["notice", "thread.removed"]));
    return { batches: batches.length, entries: batches.flatMap(({ entries }) => entries) };
  };
  return { store, change, add, readAll };
}

test("a reader sees a deletion, and all that is stored after it, also when the newest events were deleted", () => {
  const { store, add, readAll } = rig();
  add("a", [notice("one")]);
  add("b", [notice("two"), notice("three")]);
  const cursor = store.log.end;
  store.remove("b", 7);
  store.remove("a", 8);
  add("b", [notice("four")]);
  expect(readAll(cursor).entries).toMatchObject([
    { thread: "b", event: { type: "thread.removed", at: 7 } },
    { thread: "a", event: { type: "thread.removed", at: 8 } },
    { thread: "b", event: notice("four") },
  ]);
  expect(readAll().entries).toEqual(readAll(cursor).entries);
  expect([...store.events("b")].map(({ type }) => type)).toEqual(["thread.created", "notice"]);
});

test("only the events of a copying commit are copies, until a restore makes all of them so", () => {
  const { store, change, add, readAll } = rig();
  const copies = () => readAll().entries.flatMap(({ event, isCopy }) => (isCopy ? event.text : []));
  const fork = change("b", [notice("b1"), notice("b2")], { isCopy: true });
  store.commit([change("a", [notice("a1")]), fork, change("c", [notice("c1")])]);
  add("b", [notice("b3")]);
  add("d", [notice("d1")], { isCopy: true });
  expect(copies()).toEqual(["b1", "b2", "d1"]);
  store.log.markCopies(0);
  add("a", [notice("a2")]);
  expect(copies()).toEqual(["a1", "b1", "b2", "c1", "b3", "d1"]);
});

test("a long log is read in bounded batches, with each entry once", () => {
  const { add, readAll } = rig();
  const texts = ["first", "x".repeat(40_000), "y".repeat(40_000), "last"];
  const steps = Array.from({ length: 5000 }, () => ({ type: "agent.text", text: "" }));
  add("a", [...texts.slice(0, 3).map(notice), ...steps, notice("last")]);
  const { batches, entries } = readAll();
  expect([batches, entries.map(({ event }) => event.text)]).toEqual([8, texts]);
});

test("the columns that find a thread follow its state, whatever the event is called", () => {
  const { store, change, add } = rig();
  add("a", []);
  const { state, events } = change("a", [notice("")]);
  store.commit([{ state: { ...state, cwd: "/moved" }, events }]);
  expect([store.list({ cwd: "/moved" }).length, store.unfinished().length]).toEqual([1, 0]);
  const next = change("a", [notice("")]);
  store.commit([{ ...next, state: { ...next.state, turn: { id: "t" } } }]);
  expect(store.unfinished()).toHaveLength(1);
});
