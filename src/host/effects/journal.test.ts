import { expect, onTestFinished, test } from "vitest";
import { Failure } from "../../base/failure.ts";
import { Store } from "../../store/store.ts";
import { realClock } from "../../system/clock.ts";
import { EMPTY_THREAD } from "../../thread/state.ts";
import { Threads } from "../threads.ts";
import { finishEffects, requestEffect } from "./journal.ts";
import { THREAD_EFFECTS } from "./registry.ts";

const notice = (text) => [{ type: "notice", text }];

/** Requests an effect of a new kind. `interrupt` replaces the first call of one of its steps. */
async function requested(step, interrupt) {
  const store = new Store(":memory:");
  const calls = [];
  const reached = Promise.withResolvers();
  const run = (name, result) => async (given) => {
    calls.push(`${name} ${given}`);
    if (name !== step || calls.filter((call) => call.startsWith(name)).length > 1) return result;
    reached.resolve();
    return interrupt();
  };
  const kind = {
    name: "push",
    prepare: run("prepare", "plan"),
    perform: run("perform", notice("pushed")),
    reconcile: run("reconcile", notice("found")),
    reportFailure: notice,
    failureSummary: "Nothing was pushed.",
  };
  THREAD_EFFECTS.push(kind);
  onTestFinished(() => void THREAD_EFFECTS.pop());
  const services = { store, system: { clock: realClock } };
  /** Each call stands for another host on the same store. */
  const load = (state) => {
    const threads = new Threads(services, { onCommit() {}, onBusyChange() {} });
    onTestFinished(() => threads.close());
    return threads.use(state).thread;
  };
  await load({ ...EMPTY_THREAD, id: "a" }).commit((draft) => {
    draft.emit({ type: "thread.created", thread: "a", cwd: "/" });
    requestEffect(draft, kind, "request");
  });
  const finish = () => finishEffects(services, load(store.unfinished()[0]));
  const outcome = () => ({
    calls,
    told: [...store.events("a", 1)].map(({ text }) => text),
    open: store.unfinished().length,
  });
  return { store, finish, outcome, reached: reached.promise };
}

test.each([
  ["prepare", ["prepare request", "prepare request", "perform plan"], "pushed"],
  ["perform", ["prepare request", "perform plan", "reconcile plan"], "found"],
])("an effect whose host dies in %s is performed only once", async (step, calls, told) => {
  const { finish, outcome, reached } = await requested(step, () => new Promise(() => {}));
  void finish();
  await reached;
  expect(await finish()).toEqual(notice(told));
  expect(outcome()).toEqual({ calls, told: [told], open: 0 });
});

test("an effect that fails is settled, so that its thread can go on", async () => {
  const { finish, outcome } = await requested("perform", () => Promise.reject(new Failure("conflict", "Refused.")));
  await expect(finish()).rejects.toThrow("Nothing was pushed. Refused.");
  expect(outcome()).toMatchObject({ told: ["Refused."], open: 0 });
});

test("an effect that meets a full disk is settled too, so that it does not happen later unasked", async () => {
  const { finish, outcome } = await requested("perform", () => Promise.reject(new Failure("disk_full", "Full.")));
  await expect(finish()).rejects.toThrow("Full.");
  expect(outcome()).toMatchObject({ told: ["Full."], open: 0 });
});

test("deleting a thread deletes its open effects", async () => {
  const { store } = await requested();
  expect(store.effects.of("a")).toHaveLength(1);
  store.remove("a");
  expect(store.effects.of("a")).toEqual([]);
});
