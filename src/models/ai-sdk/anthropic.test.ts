import { afterEach, expect, test, vi } from "vitest";
import { events, historyAfter, literal, READ, rig, scripted } from "../../../test/support/model-rig.ts";

const START =
  '{"type":"message_start","message":{"usage":{"input_tokens":3,"cache_read_input_tokens":90,"cache_creation_input_tokens":7}}}';
const open = (index: number, block: string) =>
  `{"type":"content_block_start","index":${index},"content_block":${block}}`;
const more = (index: number, delta: string) => `{"type":"content_block_delta","index":${index},"delta":${delta}}`;
const close = (index: number) => `{"type":"content_block_stop","index":${index}}`;
const reason = (why: string) => `{"type":"message_delta","delta":{"stop_reason":"${why}"},"usage":{"output_tokens":4}}`;
const STOP = '{"type":"message_stop"}';
const THINKING = [
  open(0, '{"type":"thinking","thinking":""}'),
  more(0, '{"type":"thinking_delta","thinking":" Hm\\n"}'),
];

afterEach(() => vi.unstubAllEnvs());

test("thinking and redacted thinking go back byte for byte, and usage counts the cache", async () => {
  const stream = events(
    ...[START, ...THINKING, more(0, '{"type":"signature_delta","signature":"S+/="}'), close(0)],
    ...[open(1, '{"type":"redacted_thinking","data":"D+/="}'), close(1), '{"type":"not_yet_invented"}'],
    ...[open(2, '{"type":"tool_use","id":"t","name":"ls","input":{}}'), close(2), reason("tool_use"), STOP],
  );
  const { ask, bodies, elapsedMs } = rig("anthropic", literal(stream, { open: true }));
  const reply = await ask();
  expect([reply.usage, elapsedMs()]).toEqual([{ input: 100, output: 4, cacheRead: 90, cacheWrite: 7 }, 0]);
  await ask({ history: historyAfter(reply) });
  expect(bodies()[1].messages[1].content).toEqual([
    { type: "thinking", thinking: " Hm\n", signature: "S+/=" },
    { type: "redacted_thinking", data: "D+/=" },
    { type: "tool_use", id: "t", name: "ls", input: {} },
  ]);
});

test("thinking that the output limit cut has no echo, and a call that it cut is still reported", async () => {
  const call = [
    open(1, '{"type":"tool_use","id":"t","name":"ls"}'),
    more(1, '{"type":"input_json_delta","partial_json":"{"}'),
  ];
  const { ask } = rig("anthropic", literal(events(START, ...THINKING, ...call, reason("max_tokens"), STOP)));
  expect((await ask()).parts).toEqual([
    { type: "reasoning", text: " Hm\n" },
    { type: "call", id: "t", name: "ls", arguments: "{" },
  ]);
});

test.each([
  ["a stop reason with no message_stop", [START, ...THINKING, reason("end_turn")]],
  ["a message_stop with no stop reason", [START, ...THINKING, STOP]],
])("%s is not a reply", async (_, frames) => {
  await expect(rig("anthropic", literal(events(...frames))).ask()).rejects.toMatchObject({ code: "model_unavailable" });
});

test("each request extends the one before it, with breakpoints on the tools, the system and both ends", async () => {
  const { ask, bodies } = scripted("anthropic", [{ reasoning: "Hm", text: "On it. ", calls: [READ] }]);
  const tools = ["read", "grep"].map((name) => ({ name, description: name, parameters: { type: "object" } }));
  const history = historyAfter(await ask({ tools }));
  history.push(...historyAfter(await ask({ tools, history })).slice(1));
  await ask({ tools, history });

  const [, second, third] = bodies();
  const cached = (block: { cache_control?: object }) => block.cache_control !== undefined;
  expect([third.tools.map(cached), third.system.map(cached)]).toEqual([[false, true], [true]]);
  const marked = third.messages.map(({ content }: { content: object[] }) => content.some(cached));
  expect(marked).toEqual([false, false, true, false, true]);
  const unmarked = (body: object) =>
    JSON.stringify(body, (key, value) => (key === "cache_control" ? undefined : value));
  expect(unmarked({ ...third, messages: third.messages.slice(0, 3) })).toBe(unmarked(second));
});

test("call ids from another provider are made legal and stay distinct", async () => {
  const calls = ["functions.read:0", "functions:read.0", "functions_read_0"].map((id) => ({ ...READ, id }));
  const history = historyAfter(await scripted("openai-chat", [{ calls }]).ask(), "other");
  const { ask, seen } = scripted("anthropic", [{}]);
  await ask({ history });
  expect(new Set(seen[0]?.messages.flatMap((message) => (message.role === "tool" ? message.call : []))).size).toBe(3);
});

test.each(["http://model.invalid", "http://model.invalid/v1"])(
  "%s is asked with nothing from the environment",
  async (baseUrl) => {
    vi.stubEnv("ANTHROPIC_API_KEY", "from-the-environment");
    vi.stubEnv("ANTHROPIC_BASE_URL", "http://elsewhere.invalid");
    const { ask, sent } = scripted("anthropic", [{}], { baseUrl });
    await ask();
    expect(sent[0]?.url).toBe("http://model.invalid/v1/messages");
    expect(Object.keys(sent[0]?.headers ?? {})).not.toContain("x-api-key");
  },
);
