import { describe, expect, test } from "vitest";
import { READ, scripted } from "../../../test/support/model-rig.ts";
import { loadWire } from "../../models/ask.ts";
import { readText } from "../../system/network/http.ts";
import type { ScriptedReply } from "./script.ts";
import { ScriptedModel, type ScriptedModelOptions } from "./scripted-model.ts";

function client(path: string, reply: ScriptedReply = { text: "ok" }, options: Partial<ScriptedModelOptions> = {}) {
  const model = new ScriptedModel({ script: () => reply, ...options });
  const { signal } = new AbortController();
  return async (messages: object[], rest = {}) => {
    const body = JSON.stringify({ model: "m", max_tokens: 10, messages, ...rest });
    const response = await model.http({ method: "POST", url: `/v1${path}`, headers: {}, body, signal });
    return { status: response.status, ...JSON.parse(await readText(response.body, 1e6)), refusals: model.refusals };
  };
}

const user = (content: unknown) => ({ role: "user", content });
const HI = user("hi");

const FORMATS = [
  {
    path: "/chat/completions",
    calling: (...ids: string[]) => ({
      role: "assistant",
      tool_calls: ids.map((id) => ({ id, type: "function", function: { name: "read", arguments: "{}" } })),
    }),
    result: (id: string) => ({ role: "tool", tool_call_id: id, content: "done" }),
    wrongKey: { code: "invalid_api_key" },
  },
  {
    path: "/messages",
    calling: (...ids: string[]) => ({
      role: "assistant",
      content: ids.map((id) => ({ type: "tool_use", id, name: "read", input: {} })),
    }),
    result: (id: string) => user([{ type: "tool_result", tool_use_id: id, content: "done" }]),
    wrongKey: { type: "authentication_error" },
  },
] as const;

const refused = (wording: RegExp) => ({
  status: 400,
  error: { type: "invalid_request_error", message: expect.stringMatching(wording) },
  refusals: expect.arrayContaining([expect.stringMatching(wording)]),
});

describe.each(FORMATS)("at $path", ({ path, calling, result, wrongKey }) => {
  test("a well-formed history is accepted", async () => {
    const history = [HI, calling("a", "b"), result("a"), result("b"), HI];
    expect(await client(path)(history)).toMatchObject({ status: 200, refusals: [] });
  });

  test.each([
    ["no messages", [], /at least one/],
    ["a call with no result", [HI, calling("a", "b"), result("a")], /no result.*b/],
    ["text ahead of a result", [HI, calling("a"), HI, result("a")], /no result/],
    ["a result with no call", [HI, result("a")], /does not follow/],
    ["a result given twice", [HI, calling("a"), result("a"), result("a")], /does not follow/],
    ["a repeated id", [HI, calling("a"), result("a"), calling("a"), result("a")], /unique/],
    ["an empty id", [HI, calling(""), result("")], /empty|must match/],
    ["a lone surrogate", [user("\ud83d")], /surrogate/],
    ["an empty assistant message", [HI, { role: "assistant", content: "" }, HI], /empty/],
  ])("%s is refused", async (_, messages, wording) => {
    expect(await client(path)(messages)).toMatchObject(refused(wording));
  });

  test("overflow is refused, of the input alone and with the output limit", async () => {
    const send = client(path, {}, { contextWindow: 11 });
    expect(await send([HI])).toMatchObject({ status: 200 });
    expect(await send([HI], { max_tokens: 11 })).toMatchObject(refused(/1 \+ 11|11 in the completion/));
    expect(await send([user("x".repeat(48))])).toMatchObject(refused(/too long|resulted in 12/));
  });

  test("a wrong key is refused", async () => {
    expect(await client(path, {}, { key: "k" })([HI])).toMatchObject({ status: 401, error: wrongKey });
  });

  test("a script that throws is a refusal", async () => {
    const script = () => Promise.reject(new Error("oops"));
    expect(await client(path, {}, { script })([HI])).toMatchObject(refused(/oops/));
  });
});

const [chat, anthropic] = FORMATS;

test.each([{}, "[]", '{"a":', '{"a":"\\ud83d"}'])("chat arguments of %j are refused", async (raw) => {
  const call = { role: "assistant", tool_calls: [{ id: "a", function: { name: "read", arguments: raw } }] };
  expect(await client(chat.path)([HI, call, chat.result("a")])).toMatchObject(refused(/arguments|surrogate/));
});

test("chat reasoning and signatures must come back unchanged, and only to their issuer", async () => {
  const send = client(chat.path, { reasoning: "Hm", calls: [READ], quirks: ["thoughtSignature"] });
  const { message } = (await send([HI])).choices[0];
  const back = (changes: object, to = send) => to([HI, { ...message, ...changes }, chat.result("call_1")]);
  const signed = (extra_content: unknown) => ({ tool_calls: [{ ...message.tool_calls[0], extra_content }] });
  expect(await back({})).toMatchObject({ status: 200 });
  expect(await back({ reasoning_content: undefined })).toMatchObject(refused(/passed back/));
  expect(await back({ reasoning_content: "Hm." })).toMatchObject(refused(/Invalid reasoning_content/));
  expect(await back(signed(undefined))).toMatchObject(refused(/passed back/));
  expect(await back(signed({ google: { thought_signature: "x" } }))).toMatchObject(refused(/Invalid thought_sig/));
  expect(await back({}, client(chat.path))).toMatchObject(refused(/not issued/));
});

test("thinking must come back unchanged, and only to its issuer", async () => {
  const send = client(anthropic.path, { reasoning: "Hm", calls: [READ] });
  const [thinking, call] = (await send([HI])).content;
  const back = (content: object[], to = send) => to([HI, { role: "assistant", content }, anthropic.result("toolu_1")]);
  expect(await back([thinking, call])).toMatchObject({ status: 200 });
  expect(await back([call])).toMatchObject(refused(/passed back/));
  expect(await back([{ ...thinking, thinking: "Hm." }, call])).toMatchObject(refused(/Invalid thinking/));
  expect(await back([{ ...thinking, signature: "" }, call])).toMatchObject(refused(/Invalid thinking/));
  expect(await back([thinking, call], client(anthropic.path))).toMatchObject(refused(/not issued/));
});

test("Anthropic refuses an illegal id, a fifth breakpoint and a missing output limit", async () => {
  const send = client(anthropic.path);
  const cached = user([{ type: "text", text: "hi", cache_control: { type: "ephemeral" } }]);
  expect(await send([HI, anthropic.calling("a.b"), anthropic.result("a.b")])).toMatchObject(refused(/must match/));
  expect(await send(Array(4).fill(cached))).toMatchObject({ status: 200 });
  expect(await send(Array(5).fill(cached))).toMatchObject(refused(/Found 5/));
  expect(await send([HI], { max_tokens: undefined })).toMatchObject(refused(/max_tokens/));
});

test("the list of models is served", async () => {
  const { http } = new ScriptedModel({ script: () => ({}) });
  const { body } = await http({ method: "GET", url: "/v1/models", headers: {}, signal: new AbortController().signal });
  expect(JSON.parse(await readText(body, 1000)).data).toMatchObject([{ id: "scripted" }]);
});

test.each(["openai-chat", "anthropic"] as const)("a held %s reply has sent its text and not its calls", async (api) => {
  await loadWire(api);
  const hold = Promise.withResolvers<void>();
  const kinds: string[] = [];
  const onFrame = (kind: string) => kinds.push(kind);
  const { start, clock, shown, model } = scripted(
    api,
    [{ text: "Hi", calls: [READ], hold: hold.promise }],
    {},
    { onFrame },
  );
  const reply = start();
  await clock.advance(1);
  expect([shown.text.join(""), kinds.includes("arguments"), model.pending]).toEqual(["Hi", false, 1]);
  hold.resolve();
  await reply;
  expect([kinds.includes("arguments"), model.pending]).toEqual([true, 0]);
});
