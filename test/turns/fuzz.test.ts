// The parsers that we wrote, given damaged input. Agents' frames and files are in agents/fuzz.test.ts.
import { expect, test } from "vitest";
import { Failure } from "../../src/base/failure.ts";
import { writeLines } from "../../src/host/transfer/export-format.ts";
import { inProcess } from "../../src/sim/memory/testbed.ts";
import { play } from "../../src/sim/play/play.ts";
import { generate } from "../../src/sim/scenario/generate.ts";
import { History } from "../../src/thread/context/history.ts";
import { LiveView } from "../../src/thread/view/live-view.ts";
import { parsePatch } from "../../src/tools/patch/format.ts";
import { APPLY_HUNKS } from "../../src/tools/patch/hunks.ts";
import { damageRecords, damageText, hostInMemory, refusalOnly, seeds } from "../support/fuzz.ts";
import { events, literal, rig } from "../support/model-rig.ts";

const delta = (fields, more = {}) => ({ choices: [{ index: 0, delta: fields, ...more }] });
const CHAT = [
  delta({
    role: "assistant",
    reasoning_content: "Hm",
    reasoning_details: [{ type: "reasoning.text", text: "Hm", index: 0 }],
  }),
  delta({ content: "Hello 🚀" }),
  delta({ tool_calls: [{ index: 0, id: "a", function: { name: "read", arguments: '{"path":' } }] }),
  delta({
    tool_calls: [{ index: 0, function: { arguments: '"x"}' }, extra_content: { google: { thought_signature: "s" } } }],
  }),
  delta({}, { finish_reason: "tool_calls" }),
  {
    choices: [],
    usage: { prompt_tokens: 9, completion_tokens: 4, prompt_tokens_details: { cached_tokens: 2 }, cost: 0.1 },
  },
];

test("a damaged chat stream gives a well-formed reply or a failure", async () => {
  const outcomes = new Set();
  for (const [seed, random] of seeds(1000)) {
    const stream = events(
      ...(seed % 2 ? CHAT : damageRecords(random, CHAT)).map((frame) => JSON.stringify(frame)),
      "[DONE]",
    );
    const { ask } = rig("openai-chat", literal(seed % 2 ? damageText(random, stream) : stream), {
      dialect: "openrouter",
    });
    const reply = await ask().catch((error) => void expect(error, `seed ${seed}`).toBeInstanceOf(Failure));
    outcomes.add(reply ? "reply" : "failure");
    for (const part of reply?.parts ?? []) {
      const texts = part.type === "call" ? [part.name, part.arguments, part.id ?? ""] : [part.text];
      expect(
        texts.filter((text) => typeof text !== "string"),
        `seed ${seed}`,
      ).toEqual([]);
    }
    const counts = Object.values(reply?.usage ?? {}).filter((count) => count !== undefined);
    expect(
      counts.filter((count) => !(count >= 0 && count < 1e12)),
      `seed ${seed}`,
    ).toEqual([]);
  }
  expect(outcomes).toEqual(new Set(["reply", "failure"]));
});

const FILE = "function a() {\n  return 1;\n}\n\nfunction b() {\n  return 1;\n}\n";
const PATCH = [
  ...["*** Begin Patch", "*** Add File: new.js", "+fresh", "*** Delete File: old.js"],
  ...["*** Update File: a.js", "*** Move to: b.js", "@@ function a() {", "-  return 1;", "+  return 2;"],
  ...["@@ function b() {", "   return 1;", " }", "+// end", "*** End of File", "*** End Patch"],
].join("\n");

test("a damaged patch applies, or is refused in words", () => {
  const outcomes = new Set();
  for (const [seed, random] of seeds(5000)) {
    const file = Buffer.from(seed % 3 ? FILE : damageText(random, FILE));
    try {
      for (const { hunks } of parsePatch(damageText(random, PATCH)))
        if (hunks) APPLY_HUNKS.run({ name: "a.js", bytes: file, hunks });
      outcomes.add("applied");
    } catch (error) {
      outcomes.add("refused");
      expect([error.name, error.message.length < 20_000], `seed ${seed}: ${error.stack}`).toEqual(["Error", true]);
    }
  }
  expect(outcomes).toEqual(new Set(["applied", "refused"]));
});

test("a damaged export is refused whole, or gives a thread that can be read", async () => {
  const traces = await Promise.all([1, 2, 3].map((seed) => play(generate(seed, { turns: 3 }), inProcess)));
  const outcomes = new Set();
  for (const [seed, random] of seeds(400)) {
    const { stored } = random.pick(traces);
    const thread = "f".repeat(20);
    const log = JSON.parse(
      JSON.stringify(stored)
        .replaceAll(stored[0].thread, thread)
        .replace(/"tree":"\w*"/g, `"tree":"${"0".repeat(40)}"`),
    );
    // Its checksum is made after the damage, or it would catch everything.
    const text = (await Array.fromAsync(writeLines(thread, seed % 5 ? damageRecords(random, log) : log))).join("");
    const bytes = Buffer.from(seed % 5 ? text : damageText(random, text));
    using place = hostInMemory({ files: { "/sim/project/a": "" } });
    await place.within(async () => {
      const restored = await place.host.restore(ReadableStream.from([bytes]).values(), {}).catch(refusalOnly);
      outcomes.add(restored ? "restored" : "refused");
      expect(await place.host.list(), `seed ${seed}`).toHaveLength(restored ? 1 : 0);
      if (!restored) return;
      const [view, history] = [new LiveView(), new History()];
      for (const event of await place.logOf(thread)) for (const reader of [view, history]) reader.apply(event);
      expect((await place.host.view(thread)).state).toBe("idle");
    });
    expect(place.faults, `seed ${seed}`).toEqual([]);
  }
  expect(outcomes).toEqual(new Set(["restored", "refused"]));
});
