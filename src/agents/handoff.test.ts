import { expect, test } from "vitest";
import { VirtualClock } from "../system/virtual-clock.ts";
import { CatchUp } from "../thread/context/catch-up.ts";
import { catchUpPrompt } from "./handoff.ts";

test.each([
  [undefined, "gpt-4", 8192],
  [undefined, "anthropic/claude-sonnet-5-5[1m]", 200_000],
  [undefined, "coder", 128_000],
  [32_000, "claude-sonnet-5-5", 32_000],
])("with the stated window %s, a handoff to %s fills %i bytes", async (window, model, bytes) => {
  const said = Array.from({ length: 2000 }, (_, index) => ({
    seq: index + 1,
    type: "agent.text",
    text: "word ".repeat(40),
  }));
  const system = { clock: new VirtualClock(), files: { write() {} }, newId: () => "id" };
  const replay = (projection) => said.map((event) => projection.apply(event));
  const turn = { state: () => ({ id: "thread" }), outputFolder: "/output", replay, system };
  const { text } = await catchUpPrompt(turn, new CatchUp("other"), window, model);
  expect(Math.ceil((10 * text.length) / bytes)).toBe(10);
});
