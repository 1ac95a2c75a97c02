import { expect, test } from "vitest";
import { call, gate, ofType, userTexts, world } from "../support/world.ts";

const INSTRUCTION = "Survey the project, and never touch legacy/ (rule 7)";
const BIG = Array.from({ length: 900 }, (_, index) => `line ${index}: ${"lorem ipsum ".repeat(4)}`).join("\n");
const NOTES = "So far: the survey is half done.";

const isSummary = (request) => request.tools.length === 0;
const allText = (request) => request.messages.map(({ text }) => text).join("\n");

/** `declared` is the window in the settings, and `real` the one at which the model refuses. */
async function smallWorld(script, { declared, real = declared, api = "openai-chat", notes = { text: NOTES } }) {
  let step = 0;
  const w = await world((request) => (isSummary(request) ? (notes.call?.() ?? notes) : script(step++, request)), {
    contextWindow: real,
    files: { "big.txt": BIG },
  });
  const models = { coder: { contextWindow: declared } };
  w.configure({ providers: { test: { api, baseUrl: `${w.url}/v1`, apiKeyEnv: "TEST_KEY", models } } });
  return w;
}

const reading = (count, limit) => (step) =>
  step < count ? call("read", { path: "big.txt", offset: step + 1, limit }) : { text: "surveyed" };

test("a turn of 500 steps completes in a window of 16,000 tokens, and keeps its instruction and plan", async () => {
  const plan = call("todowrite", { todos: [{ content: "Count the widgets", status: "in_progress" }] });
  const w = await smallWorld((step) => (step === 0 ? plan : reading(499, step % 50 === 0 ? 900 : 12)(step)), {
    declared: 16_000,
  });
  const { code, stdout } = await w.tiller("run", INSTRUCTION);
  expect([code, stdout, w.refusals]).toEqual([0, "surveyed\n", []]);

  const last = w.requests.at(-1);
  expect(w.requests.filter((request) => !isSummary(request))).toHaveLength(500);
  for (const kept of [INSTRUCTION, "[in_progress] Count the widgets", NOTES])
    expect(userTexts(last)[0]).toContain(kept);
  expect(last.messages.at(-1).text).toContain("line 498:");

  const events = await w.events(await w.onlyThread());
  const compactions = ofType(events, "context.compacted");
  expect(compactions[0].summary, "old output goes first").toBeUndefined();
  expect(compactions.length).toBeLessThan(125);
  expect(ofType(events, "tool.settled")[1].output, "the log stays whole").toContain("line 12:");
});

test.each(["openai-chat", "anthropic"])("an overflow on %s is compacted, and no body is sent twice", async (api) => {
  const w = await smallWorld(reading(14, 100), { real: 12_000, api });
  expect((await w.tiller("run", INSTRUCTION)).stdout).toBe("surveyed\n");
  const events = await w.events(await w.onlyThread());
  expect(ofType(events, "context.compacted")[0].cause).toBe("overflow");
  expect(new Set(w.refusals).size).toBe(w.refusals.length);
  expect(allText(w.requests.at(-1))).toContain(INSTRUCTION);
});

test("a message that can never fit fails its turn, and not the thread", async () => {
  const w = await smallWorld(() => ({ text: "fine" }), { declared: 10_000 });
  const huge = await w.start(["run", "Read this"], { input: BIG }).done;
  expect([huge.code, huge.stderr]).toEqual([1, expect.stringContaining("has no room")]);
  expect((await w.tiller("run", "-c", "Forget it, and say fine")).stdout).toBe("fine\n");
  const [summary, message] = userTexts(w.requests.at(-1));
  expect(summary).toMatch(/Read this.*To read them, read .*messages\.txt/s);
  expect(message).toBe("Forget it, and say fine");
});

test("/compact summarises with the person's focus, asks nothing else, and survives a crash in the middle", async () => {
  const summary = gate();
  const notes = { call: summary.hold({ text: NOTES }) };
  const w = await smallWorld(reading(2, 50), { declared: 100_000, notes });
  const id = await w.detach("/compact");
  expect((await w.tiller("wait", id)).stderr).toContain("There is nothing to compact.");
  await w.tiller("run", "--thread", id, INSTRUCTION);

  const compacting = w.start(["run", "--thread", id, "/compact the line numbers"]);
  await summary.reached;
  await w.killHost();
  summary.open();
  expect(await compacting.done).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("Summarised earlier work"),
  });
  expect(allText(w.requests.at(-1))).toMatch(/line 40:.*attend to this: the line numbers/s);
  expect(ofType(await w.events(id), "context.compacted")).toHaveLength(1);

  await w.tiller("host", "stop");
  await w.tiller("run", "--thread", id, "Go on");
  expect(w.requests.at(-1).messages).toEqual([
    { role: "user", text: expect.stringMatching(/rule 7.*half done/s) },
    { role: "user", text: "Go on" },
  ]);
});

test("a model that writes no notes costs only the notes", async () => {
  const w = await smallWorld(reading(2, 1), { declared: 100_000, notes: { error: { status: 400, message: "No." } } });
  await w.tiller("run", INSTRUCTION);
  expect((await w.tiller("run", "-c", "/compact")).code).toBe(0);
  await w.tiller("run", "-c", "Go on");
  expect(userTexts(w.requests.at(-1))[0]).toMatch(/rule 7.*Call: read.*surveyed/s);
});
