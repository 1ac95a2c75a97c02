import { expect, test } from "vitest";
import { events, HELLO, historyAfter, literal, rig, scripted } from "../../../test/support/model-rig.ts";
import { FINISH_GRACE_MS } from "../limits.ts";

const delta = (fields: string) => `{"choices":[{"delta":{${fields}}}]}`;
const calls = (...list: string[]) => list.map((call) => delta(`"tool_calls":[${call}]`));
const STOP = '{"choices":[{"finish_reason":"stop"}]}';
const USAGE =
  '{"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":2,"prompt_tokens_details":{"cached_tokens":5}}}';
const served = (...frames: string[]) => rig("openai-chat", literal(events(...frames, STOP, "[DONE]")));

test("frames with nothing in them are harmless, and usage may come last", async () => {
  const empty = [delta('"role":"assistant"'), '{"choices":[]}', "{}", '{"choices":[{}]}', delta('"content":null'), ""];
  const late = '{"choices":[{"delta":{},"finish_reason":null}],"error":null}';
  const { ask } = served(...empty, delta('"content":"Hi"'), '{"choices":[{"finish_reason":"length"}]}', late, USAGE);
  expect(await ask()).toEqual({
    parts: [{ type: "text", text: "Hi" }],
    finish: "length",
    usage: { input: 9, output: 2, cacheRead: 5, cacheWrite: 0 },
  });
});

test.each([
  [
    "with no id or index",
    calls('{"function":{"name":"a","arguments":"{}"}}', '{"id":"","function":{"name":"a","arguments":"{}"}}'),
    [" a {}", " a {}"],
  ],
  [
    "both at index 0",
    calls(...["x", "y"].map((id) => `{"index":0,"id":"${id}","function":{"name":"a","arguments":"{}"}}`)),
    ["x a {}", "y a {}"],
  ],
  [
    "with one id at two indexes",
    calls(...[0, 1].map((index) => `{"index":${index},"id":"x","function":{"name":"a","arguments":"{}"}}`)),
    ["x a {}", "x a {}"],
  ],
  [
    "with the name null, then repeated",
    calls(
      '{"index":0,"id":"x","function":{"name":null}}',
      '{"index":0,"function":{"name":"a","arguments":"{"}}',
      '{"index":0,"id":"x","function":{"name":"a","arguments":"}"}}',
    ),
    ["x a {}"],
  ],
  [
    "interleaved",
    calls(
      '{"index":0,"id":"x","function":{"name":"a","arguments":"{"}}',
      '{"index":1,"id":"y","function":{"name":"b","arguments":"["}}',
      '{"index":0,"function":{"arguments":"}"}},{"index":1,"function":{"arguments":"]"}}',
    ),
    ["x a {}", "y b []"],
  ],
  [
    "with a new id on each fragment",
    calls(
      '{"index":0,"id":"x","function":{"name":"a","arguments":"{"}}',
      '{"index":0,"id":"y","function":{"arguments":"}"}}',
    ),
    ["x a {}"],
  ],
  ["with an object for arguments", calls('{"id":"x","function":{"name":"a","arguments":{"n":1}}}'), ['x a {"n":1}']],
])("calls %s are put together", async (_, frames, expected) => {
  const { parts } = await served(...frames).ask();
  expect(parts.map((part) => part.type === "call" && `${part.id} ${part.name} ${part.arguments}`)).toEqual(expected);
});

async function sentBack(...frames: string[]) {
  const { ask, bodies } = served(...frames);
  const reply = await ask();
  await ask({ history: historyAfter(reply) });
  return { stored: JSON.stringify(reply), message: bodies()[1].messages[2] };
}

test.each(["reasoning_content", "reasoning"])("%s is stored once and goes back under its name", async (field) => {
  const { stored, message } = await sentBack(delta(`"${field}":"Hmm"`), delta('"content":"Hi"'));
  expect(stored.match(/Hmm/g)).toHaveLength(1);
  expect(message).toEqual({ role: "assistant", content: "Hi", [field]: "Hmm" });
});

test("a call goes back with its signature, its empty reasoning and its arguments as a string", async () => {
  const extra_content = { google: { thought_signature: "c2ln" } };
  const call = { id: "x", type: "function", function: { name: "a", arguments: {} }, extra_content };
  const { message } = await sentBack(delta('"reasoning_content":""'), ...calls(JSON.stringify(call)));
  const tool_calls = [{ ...call, function: { name: "a", arguments: "{}" } }];
  expect(message).toEqual({ role: "assistant", content: null, reasoning_content: "", tool_calls });
});

test("fragments of reasoning details go back as whole blocks, and are stored once", async () => {
  const { stored, message } = await sentBack(
    delta('"reasoning":"Hm","reasoning_details":[{"type":"reasoning.text","text":"Hm","index":0}]'),
    delta('"reasoning_details":[{"type":"reasoning.text","text":"m.","signature":null,"index":0}]'),
    delta('"reasoning_details":[{"type":"reasoning.text","signature":"S","index":0}]'),
    delta('"content":"Hi","reasoning_details":[{"type":"reasoning.encrypted","data":"D","index":0}]'),
  );
  expect(stored.match(/Hmm/g)).toHaveLength(1);
  expect(message.reasoning_details).toEqual([
    { type: "reasoning.text", text: "Hmm.", signature: "S", index: 0 },
    { type: "reasoning.encrypted", data: "D", index: 0 },
  ]);
});

test("a plain JSON answer is accepted", async () => {
  const message = { content: "Hi", tool_calls: [{ id: "x", function: { name: "a", arguments: "{}" } }] };
  const { ask } = rig("openai-chat", literal(`\n${JSON.stringify({ choices: [{ message }] }, null, 2)}`));
  expect((await ask()).parts).toMatchObject([{ text: "Hi" }, { id: "x", name: "a", arguments: "{}" }]);
});

test.each([
  ["[DONE] with no finish", events(delta('"content":"Hi"'), "[DONE]")],
  ["choices that are not a list", events('{"choices":"no"}', STOP)],
  ["a frame that is not JSON", events('{"choices":[', STOP)],
  ["a finish that is an error", events('{"choices":[{"finish_reason":"error"}]}', "[DONE]")],
  ["an error inside a choice", events('{"choices":[{"error":{"message":"no"}}]}', STOP)],
  ["more text after the finish, and then nothing", events(STOP, delta('"content":"Hi"'))],
  ["JSON with no message", "{}"],
])("%s is not a reply", async (_, body) => {
  await expect(rig("openai-chat", literal(body)).ask()).rejects.toMatchObject({ code: "model_unavailable" });
});

test.each([
  ["[DONE]", [STOP, "[DONE]"], 0],
  ["the usage", [STOP, USAGE], 0],
  ["the finish", [STOP], FINISH_GRACE_MS],
])("a socket left open after %s does not hold the reply", async (_, frames, waitMs) => {
  const { ask, elapsedMs } = rig("openai-chat", literal(events(...frames), { open: true }));
  expect([(await ask()).finish, elapsedMs()]).toEqual(["stop", waitMs]);
});

test("the last event needs no blank line after it", async () => {
  expect((await rig("openai-chat", literal(`data: ${STOP}`)).ask()).finish).toBe("stop");
});

test("a refusal is shown, and is not a plain stop", async () => {
  expect(await served(delta('"refusal":"No."')).ask()).toMatchObject({
    parts: [{ text: "No." }],
    finish: "content_filter",
  });
});

test("the output limit is sent only when set, under the name that the server wants", async () => {
  const { ask, bodies } = scripted("openai-chat", [{}]);
  await ask();
  expect(Object.keys(bodies()[0])).toEqual(["model", "stream", "stream_options", "messages"]);
  const openai = scripted("openai-chat", [{}], { baseUrl: "https://api.openai.com/v1", maxOutputTokens: 9 });
  await openai.ask();
  expect(openai.bodies()[0]).toEqual({ ...bodies()[0], max_completion_tokens: 9 });
});

test("an overflow with no output limit to lower fails at once", async () => {
  const { ask, sent } = rig("openai-chat", literal("Context size has been exceeded.", { status: 500 }));
  await expect(ask()).rejects.toMatchObject({ code: "context_overflow" });
  expect(sent).toHaveLength(1);
});

test("a history entry is serialised once", async () => {
  let reads = 0;
  const entry = {
    role: "user" as const,
    get text() {
      return `read ${++reads}`;
    },
  };
  const { ask } = scripted("openai-chat", [{}]);
  await ask({ history: [entry] });
  await ask({ history: [entry, HELLO] });
  expect(reads).toBe(1);
});
