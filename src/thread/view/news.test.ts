import { expect, test } from "vitest";
import { EMPTY_THREAD } from "../state.ts";
import { isNews, isNewsEvent, statusOf } from "./news.ts";

const idle = (outcome, code) => ({ ...EMPTY_THREAD, last: { id: "t1", outcome, reason: code && { code } } });
const busy = (...ids) => ({ ...idle("completed"), turn: { id: "t2", requests: ids.map((id) => ({ id })) } });
const ended = (turn) => ({ type: "turn.ended", turn });
const opened = (request) => ({ type: "request.opened", request });
const parent = { thread: "p" };

test.each([
  ["a turn that completes", "running", ended("t1"), idle("completed"), true],
  ["a turn that fails", "running", ended("t1"), idle("failed", "quota"), true],
  ["a turn that a crash interrupts", "waiting", ended("t1"), idle("interrupted", "host_crashed"), true],
  ["a turn that is stopped", "running", ended("t1"), idle("interrupted", "stopped"), false],
  ["a turn that another follows at once", "running", ended("t1"), busy(), false],
  ["a first request", "running", opened("r1"), busy("r1", "r2"), true],
  ["a second request", "waiting", opened("r2"), busy("r1", "r2"), false],
  ["an answer", "waiting", { type: "request.closed", request: "r1" }, busy(), false],
  ["a new title", "idle", { type: "thread.renamed" }, idle("completed"), false],
  ["a subagent's end", "running", ended("t1"), { ...idle("completed"), parent }, false],
  ["a subagent's request", "running", opened("r1"), { ...busy("r1"), parent }, false],
])("summaries and events agree on whether %s is news", (_, before, event, thread, expected) => {
  expect([isNews(before, statusOf(thread)), isNewsEvent(event, thread)]).toEqual([expected, expected]);
});

test("an event that the thread has moved past is no news", () => {
  expect(isNewsEvent(ended("t0"), idle("completed"))).toBe(false);
  expect(isNewsEvent(opened("r1"), idle("completed"))).toBe(false);
});
