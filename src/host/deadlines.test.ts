// The host on a virtual clock, where a deadline is exact.
import { afterEach, expect, test, vi } from "vitest";
import { nativeDriver } from "../agents/native/agent.ts";
import { MemoryProcesses } from "../sim/memory/processes.ts";
import { inProcess } from "../sim/memory/testbed.ts";
import { play } from "../sim/play/play.ts";
import { violationsOf } from "../sim/properties.ts";

afterEach(() => vi.restoreAllMocks());

const never = () => new Promise(() => {});
const command = { kind: "tool", reply: { calls: [{ name: "shell", input: { command: "echo halfway; sleep 100" } }] } };

function playTurn(turn) {
  const base = { prompt: "go", mode: "full", steps: [command], interaction: { kind: "normal" }, resume: false };
  return play({ version: 1, seed: 1, api: "openai-chat", files: {}, turns: [{ ...base, ...turn }] }, inProcess);
}

const firstEnding = (trace) => trace.stored.find(({ type }) => type === "turn.ended");

test("a stop takes under three seconds when the agent ignores it and its processes will not die", async () => {
  const release = vi.fn(async () => {}).mockImplementationOnce(never);
  const session = nativeDriver.open();
  const run = vi.fn(session.run).mockImplementationOnce(never);
  vi.spyOn(nativeDriver, "open").mockReturnValueOnce({ run, release });
  vi.spyOn(MemoryProcesses.prototype, "endAll").mockImplementation(never);
  const trace = await playTurn({
    interaction: { kind: "interrupt", texts: [], moment: { afterEvents: 0, delayMs: 100 } },
  });
  expect(trace.stops).toEqual([{ tookMs: 2500, survivors: [], endedTurn: true }]);
  expect(release).toHaveBeenCalledOnce();
  expect(violationsOf(trace)).toEqual([]);
});

test("an agent that throws fails its turn with the reason", async () => {
  vi.spyOn(nativeDriver, "open").mockReturnValueOnce({
    run: () => Promise.reject(new Error("boom")),
    async release() {},
  });
  expect(firstEnding(await playTurn({}))).toMatchObject({ outcome: "failed", reason: { message: "boom" } });
});

// The point falls well into the command, when nothing but the heartbeat has been written for over a minute.
test.each([
  [590_000, "completed"],
  [601_000, "interrupted"],
])("after %i ms down, a turn ends %s, and its command's output so far is kept", async (forMs, outcome) => {
  const trace = await playTurn({ fault: { kind: "hostCrash", point: 40, forMs } });
  expect(trace.timeline.find(({ what }) => String(what).startsWith("is killed")).atMs).toBeGreaterThan(60_000);
  expect(firstEnding(trace).outcome).toBe(outcome);
  expect(trace.stored.find(({ type }) => type === "tool.settled")).toMatchObject({
    status: "unknown",
    output: expect.stringContaining("halfway"),
  });
});
