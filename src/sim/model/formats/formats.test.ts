// Tests the formats that only outside agents use, and the features that those agents add to the other two.
import { setImmediate } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { FAULTS } from "../script.ts";
import { ScriptedModel } from "../scripted-model.ts";

const CALL = { name: "read", input: { path: "a.txt" } };
const IMAGE = { mimeType: "image/png", data: "AAAA" };
const IMAGE_URL = "data:image/png;base64,AAAA";

function client(reply = {}, options = {}) {
  const seen = [];
  const script = (request) => seen.push(request) && reply;
  const model = new ScriptedModel({ script, ...options });
  const { signal } = new AbortController();
  const send = async (url, fields, headers = {}, method = "POST") => {
    const { status, body } = await model.http({ method, url, headers, body: JSON.stringify(fields), signal });
    let text = "";
    try {
      for await (const bytes of body) text += bytes;
    } catch {}
    const frames = [...text.matchAll(/^data: (.*)$/gm)].map(([, data]) => JSON.parse(data));
    return { status, frames, body: text.startsWith("{") ? JSON.parse(text) : undefined };
  };
  return {
    send,
    seen,
    refusals: model.refusals,
    responses: (input, rest = {}) => send("/v1/responses", { model: "m", input, ...rest }),
    gemini: (contents, method = "generateContent", headers = {}) =>
      send(`/v1beta/models/m:${method}`, { contents }, headers),
  };
}

const refused = (wording, status = 400) => ({ status, body: { error: { message: expect.stringMatching(wording) } } });

describe("Responses", () => {
  const HI = { role: "user", content: "hi" };
  const call = (call_id) => ({ type: "function_call", call_id, name: "read", arguments: "{}" });
  const result = (call_id) => ({ type: "function_call_output", call_id, output: "done" });

  test("a stream's deltas add up to its items, and it ends with the usage", async () => {
    const { frames } = await client({ reasoning: "Hm, so", text: "Hello", calls: [CALL] }).responses([HI], {
      stream: true,
    });
    const joined = (name) =>
      frames.flatMap(({ type, delta }) => (type === `response.${name}.delta` ? delta : [])).join("");
    expect(["reasoning_summary_text", "output_text", "function_call_arguments"].map(joined)).toEqual([
      "Hm, so",
      "Hello",
      '{"path":"a.txt"}',
    ]);
    const output = frames.filter(({ type }) => type === "response.output_item.done").map(({ item }) => item);
    expect(output.map(({ type }) => type)).toEqual(["reasoning", "message", "function_call"]);
    expect(frames.at(-1)).toMatchObject({
      type: "response.completed",
      response: { output, usage: { input_tokens: 1 } },
    });
  });

  test.each([
    ["length", "max_output_tokens"],
    ["content_filter", "content_filter"],
  ])("a finish of %s is incomplete", async (finish, reason) => {
    const { frames } = await client({ text: "So", finish }).responses([HI], { stream: true });
    expect(frames.at(-1)).toMatchObject({ type: "response.incomplete", response: { incomplete_details: { reason } } });
  });

  test.each([
    ["a call with no result", [HI, call("a"), HI], /no result/],
    ["a result with no call", [HI, result("a")], /does not follow/],
    ["a result given twice", [HI, call("a"), result("a"), result("a")], /does not follow/],
    ["a repeated id", [HI, call("a"), result("a"), call("a"), result("a")], /unique/],
    ["a block of the chat format", [{ role: "user", content: [{ type: "text", text: "hi" }] }], /input_text/],
  ])("%s is refused", async (_, input, wording) => {
    expect(await client().responses(input)).toMatchObject(refused(wording));
  });

  test("a result may come after a later message", async () => {
    const { responses, seen } = client();
    await responses([HI, call("a"), call("b"), result("a"), HI, result("b")]);
    expect(seen[0].messages.map(({ role }) => role)).toEqual(["user", "assistant", "tool", "tool", "user"]);
  });

  test("an item that comes back with its id needs its reasoning, unchanged", async () => {
    const { responses } = client({ reasoning: "Hm", calls: [CALL] });
    const [reasoning, made] = (await responses([HI])).body.output;
    const back = (...items) => responses([HI, ...items, result(made.call_id)]);
    expect(await back(reasoning, made)).toMatchObject({ status: 200 });
    expect(await back({ ...made, id: undefined })).toMatchObject({ status: 200 });
    expect(await back(made)).toMatchObject(refused(/without its required 'reasoning'/));
    expect(await back({ ...reasoning, encrypted_content: "x" }, made)).toMatchObject(
      refused(/Invalid encrypted_content/),
    );
  });

  test("freeform and namespaced tools are called as they were declared", async () => {
    const tools = [
      { type: "custom", name: "apply_patch" },
      {
        type: "namespace",
        name: "mcp__notes",
        tools: [{ type: "function", name: "read", parameters: { type: "object" } }],
      },
      { type: "web_search" },
    ];
    const patches = ["*** Begin", { input: "*** Begin" }].map((input) => ({ name: "apply_patch", input }));
    const { responses, seen } = client({ calls: [...patches, CALL, { ...CALL, name: "mcp__notes.read" }] });
    const { output } = (await responses([HI], { tools })).body;
    const patch = { type: "custom_tool_call", name: "apply_patch", input: "*** Begin" };
    const read = { type: "function_call", namespace: "mcp__notes", name: "read" };
    expect(output).toMatchObject([patch, patch, read, read]);
    expect([seen[0].tools, seen[0].schemaOf("mcp__notes.read")]).toEqual([
      ["apply_patch", "mcp__notes.read"],
      { type: "object" },
    ]);
  });
});

describe("Gemini", () => {
  const STREAM = "streamGenerateContent?alt=sse";
  const user = (...parts) => ({ role: "user", parts });
  const model = (...parts) => ({ role: "model", parts });
  const HI = user({ text: "hi" });
  const call = (id?) => ({ functionCall: { id, name: "read", args: {} } });
  const result = (id?) => ({ functionResponse: { id, name: "read", response: { output: "done" } } });

  test("a stream has thoughts, text, whole calls of which the first is signed, and a finish", async () => {
    const { frames } = await client({ reasoning: "Hm", text: "Hi", calls: [CALL, CALL], chunkChars: 9 }).gemini(
      [HI],
      STREAM,
    );
    const made = (id) => ({ id, name: "read", args: CALL.input });
    expect(frames.flatMap(({ candidates }) => candidates[0].content.parts)).toEqual([
      { text: "Hm", thought: true },
      { text: "Hi" },
      { functionCall: made("call_1"), thoughtSignature: expect.any(String) },
      { functionCall: made("call_2") },
      { text: "" },
    ]);
    expect(frames.at(-1)).toMatchObject({
      candidates: [{ finishReason: "STOP" }],
      usageMetadata: { promptTokenCount: 1 },
    });
  });

  test.each([
    [{ finish: "length" }, "MAX_TOKENS"],
    [{ finish: "content_filter" }, "SAFETY"],
    [{ calls: [{ name: "read", input: '{"pa' }] }, "MALFORMED_FUNCTION_CALL"],
  ])("%j finishes as %s", async (reply, finishReason) => {
    expect((await client(reply).gemini([HI])).body.candidates).toMatchObject([{ finishReason }]);
  });

  test("calls without ids are paired by name", async () => {
    expect(await client().gemini([HI, model(call(), call()), user(result(), result())])).toMatchObject({ status: 200 });
  });

  test.each([
    ["too few results", [HI, model(call(), call()), user(result())], /no result/],
    ["too many results", [HI, model(call()), user(result(), result())], /does not follow/],
    ["a repeated id", [HI, model(call("a")), user(result("a")), model(call("a")), user(result("a"))], /unique/],
    ["a call that opens the history", [model(call()), user(result())], /after a user turn/],
    ["a content with no parts", [HI, model(), HI], /must not be empty/],
  ])("%s is refused", async (_, contents, wording) => {
    expect(await client().gemini(contents)).toMatchObject(refused(wording));
  });

  test("a signature must come back until the user speaks again, unless the client asks to skip it", async () => {
    const { gemini } = client({ reasoning: "Hm", calls: [CALL] });
    const part = (await gemini([HI])).body.candidates[0].content.parts[1];
    const back = (thoughtSignature, ...later) =>
      gemini([HI, model({ ...part, thoughtSignature }), user(result("call_1")), ...later]);
    expect(await back(part.thoughtSignature)).toMatchObject({ status: 200 });
    expect(await back(undefined)).toMatchObject(refused(/passed back/));
    expect(await back("eA==")).toMatchObject(refused(/Invalid thoughtSignature/));
    expect(await back("skip_thought_signature_validator")).toMatchObject({ status: 200 });
    expect(await back(undefined, model({ text: "ok" }), HI)).toMatchObject({ status: 200 });
  });

  test("the key is in its own header", async () => {
    const { gemini } = client({}, { key: "k" });
    expect(await gemini([HI], STREAM, { "x-goog-api-key": "k" })).toMatchObject({ status: 200 });
    expect(await gemini([HI], STREAM, { "x-goog-api-key": "x" })).toMatchObject(refused(/API key not valid/));
  });

  test("a held reply of calls alone sends nothing until it is let go", async () => {
    const kinds = [];
    const { promise: hold, resolve: letGo } = Promise.withResolvers<void>();
    const answered = client({ calls: [CALL], hold }, { onFrame: (kind) => kinds.push(kind) }).gemini([HI], STREAM);
    // Nothing here waits for time or I/O, so all that can happen has happened by then.
    await setImmediate();
    expect(kinds).toEqual([]);
    letGo();
    await answered;
    expect(kinds).toEqual(["arguments", "finish"]);
  });
});

test.each(FAULTS.filter((fault) => fault !== "stall"))(
  "a reply with %s never finishes in either format",
  async (fault) => {
    const { responses, gemini } = client({ reasoning: "Hm", text: "Hello", calls: [CALL], fault });
    for (const { frames } of [
      await responses("hi", { stream: true }),
      await gemini([{ parts: [{ text: "hi" }] }], "streamGenerateContent"),
    ]) {
      expect(frames).not.toEqual([]);
      expect(JSON.stringify(frames)).not.toMatch(/response\.completed|finishReason/);
    }
  },
);

test("overflow is refused in each provider's words", async () => {
  const { responses, gemini } = client({}, { contextWindow: 1 });
  expect(await responses("far too long")).toMatchObject(refused(/exceeds the context window/));
  expect(await gemini([{ parts: [{ text: "far too long" }] }])).toMatchObject(refused(/token count \(3\) exceeds/));
});

const userSends = (block) => [{ role: "user", content: [block] }];

test.each([
  ["/chat/completions", { messages: userSends({ type: "image_url", image_url: { url: IMAGE_URL } }) }],
  ["/responses", { input: userSends({ type: "input_image", image_url: IMAGE_URL }) }],
  [
    "/messages",
    {
      max_tokens: 1,
      messages: userSends({ type: "image", source: { type: "base64", media_type: "image/png", data: "AAAA" } }),
    },
  ],
  ["/models/m:generateContent", { contents: [{ parts: [{ inlineData: IMAGE }] }] }],
])("an image sent to %s is a message of its own, and must be in base64", async (url, fields) => {
  const { send, seen } = client();
  await send(url, { model: "m", ...fields });
  expect(seen[0].messages).toEqual([{ role: "user", text: "", image: IMAGE }]);
  const spoilt = JSON.parse(JSON.stringify(fields).replace("AAAA", "not base64!"));
  expect(await send(url, { model: "m", ...spoilt })).toMatchObject(refused(/base64/));
});

test("a system message in Anthropic's history joins the system prompt", async () => {
  const { send, seen } = client();
  const messages = [
    { role: "user", content: "hi" },
    { role: "system", content: "Later" },
  ];
  await send("/v1/messages?beta=true", { model: "m", max_tokens: 1, system: "First", messages });
  expect(seen).toMatchObject([{ system: "First\nLater", messages: [{ text: "hi" }] }]);
});

test("token counts and probes are answered without the script, and are no refusals", async () => {
  const { send, gemini, seen, refusals } = client();
  const messages = [{ role: "user", content: "12345678" }];
  expect((await send("/v1/messages/count_tokens", { model: "m", messages })).body).toEqual({ input_tokens: 2 });
  expect((await gemini([{ parts: [{ text: "12345678" }] }], "countTokens")).body).toEqual({ totalTokens: 2 });
  expect(await send("/api/hello", undefined, {}, "GET")).toMatchObject({ status: 404 });
  expect([seen, refusals]).toEqual([[], []]);
});
