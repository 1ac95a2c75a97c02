import { PassThrough } from "node:stream";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { readInput } from "./input.ts";

let told: string[];
beforeEach(() => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  told = [];
  vi.spyOn(process.stderr, "write").mockImplementation((text) => told.push(String(text)) > 0);
});
afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
});

test.each([
  ["pipe", 600_000],
  ["socket", 30_000],
] as const)("a %s that never closes is announced, and fails after %i ms", async (source, limitMs) => {
  const stream = new PassThrough();
  const reading = readInput(stream, source);
  await vi.advanceTimersByTimeAsync(limitMs - 1);
  expect([told, stream.destroyed]).toEqual([[expect.stringContaining("--no-stdin")], false]);
  await vi.advanceTimersByTimeAsync(1);
  expect((await reading).failure).toMatchObject({ code: "usage", message: expect.stringContaining("Nothing was run") });
});

test("input that stalls is a failure too, and what came of it is handed back", async () => {
  const stream = new PassThrough();
  const reading = readInput(stream, "socket");
  stream.write("half");
  await vi.advanceTimersByTimeAsync(599_000);
  expect(stream.destroyed).toBe(false);
  await vi.runAllTimersAsync();
  expect(await reading).toMatchObject({ bytes: Buffer.from("half"), failure: { code: "usage" } });
});

test("input that was asked for by name is waited for without a limit", async () => {
  const stream = new PassThrough();
  const reading = readInput(stream);
  await vi.runAllTimersAsync();
  stream.end("late");
  expect(await reading).toEqual({ bytes: Buffer.from("late") });
});
