// What the tests of `tiller import` look at in a thread.
import { expect } from "vitest";
import { History } from "../../src/thread/context/history.ts";
import { fold } from "../../src/thread/fold.ts";
import { EMPTY_THREAD } from "../../src/thread/state.ts";
import { ofType } from "./world.ts";

/** Imports one conversation, and checks what must hold for every imported log. */
export async function imported(w, id) {
  const [result] = await w.json("import", id);
  const events = await w.events(result.thread);
  const field = (type, name) => ofType(events, type).map((event) => event[name]);
  const times = events.map(({ at }) => at);
  expect(times).toEqual(times.toSorted((a, b) => a - b));
  expect(events.reduce(fold, EMPTY_THREAD)).toMatchObject({ inbox: [], session: undefined });
  expect(field("turn.ended", "turn")).toEqual(field("turn.started", "turn"));
  expect(field("tool.settled", "operation").sort()).toEqual(field("tool.requested", "operation").sort());

  const history = new History();
  for (const event of events) history.apply(event);
  expect(history.context.entries.filter(({ role }) => role === "tool")).toHaveLength(
    ofType(events, "tool.requested").length,
  );
  return {
    ...result,
    events,
    field,
    messages: field("message.accepted", "text"),
    outcomes: field("turn.ended", "outcome"),
    statuses: field("tool.settled", "status"),
  };
}
