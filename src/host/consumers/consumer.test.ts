import { expect, test, vi } from "vitest";
import { Store } from "../../store/store.ts";
import { realClock } from "../../system/clock.ts";
import { fold } from "../../thread/fold.ts";
import { EMPTY_THREAD } from "../../thread/state.ts";
import { ConsumerRunner } from "./consumer.ts";

function rig(concurrency) {
  const store = new Store(":memory:");
  const [calls, faults] = [[], []];
  const handle = (entries) => {
    calls.push({ threads: entries.map(({ thread }) => thread), ...Promise.withResolvers() });
    return calls.at(-1).promise;
  };
  const services = { store, system: { clock: realClock }, log: (error) => faults.push(error) };
  const consumer = { name: "test", types: ["thread.created"], concurrency, handle };
  const create = (thread) => {
    const event = { seq: 1, at: 1, type: "thread.created", thread, cwd: "/" };
    store.commit([{ state: fold(EMPTY_THREAD, event), events: [event] }]);
  };
  return {
    ...{ calls, faults, create, cursor: () => store.log.cursor("test") },
    start: () => new ConsumerRunner(consumer, services, undefined, new AbortController().signal),
    given: (...batches) => vi.waitFor(() => expect(calls.map(({ threads }) => threads)).toEqual(batches)),
  };
}

test("a new consumer starts at the end, gets one batch at a time, and goes on after an error", async () => {
  const { calls, faults, create, start, given, cursor } = rig();
  create("old");
  const runner = start();
  create("a");
  const work = [runner.catchUp()];
  await given(["a"]);
  for (const thread of ["b", "c"]) {
    create(thread);
    work.push(runner.catchUp());
    await Promise.resolve();
  }
  calls[0].reject("fault");
  await given(["a"], ["b", "c"]);
  calls[1].resolve();
  await Promise.all(work);
  expect([faults, cursor()]).toEqual([["fault"], 4]);
});

test("the cursor never passes a batch that is still being handled", async () => {
  const { calls, create, start, given } = rig(2);
  const runner = start();
  create("a");
  void runner.catchUp();
  await given(["a"]);
  create("b");
  void runner.catchUp();
  await given(["a"], ["b"]);
  calls[1].resolve();
  await new Promise((resolve) => setImmediate(resolve));
  void start().catchUp();
  await given(["a"], ["b"], ["a", "b"]);
});
