import { expect, test } from "vitest";
import { SpeechConnection } from "./connection.ts";
import type { SpeechEvent } from "./speech.ts";

test("a connection that keeps failing says how many times it was tried", () => {
  const events: SpeechEvent[] = [];
  const timers = new Set<() => void>();
  const clock = {
    now: () => 0,
    after(_: number, action: () => void) {
      timers.add(action);
      return () => void timers.delete(action);
    },
  };
  let tries = 0;
  const ignore = () => {};
  const openSilentModel = () => {
    tries++;
    const input = { inputRate: 0, hear: ignore, startTalk: ignore, endTalk: ignore, addContext: ignore };
    return { ...input, answerCall: ignore, respond: ignore, say: ignore, interrupt: ignore, close: ignore };
  };
  const setup = { instructions: "", tools: [], isManual: false };
  new SpeechConnection(openSilentModel, setup, clock, (event) => events.push(event)).connect();
  for (const action of timers) {
    timers.delete(action);
    action();
  }
  const message = `The speech model did not answer in 15 s. Gave up after ${tries} tries.`;
  expect([tries, events.at(-1)]).toEqual([9, { type: "closed", message, isFatal: true }]);
});
