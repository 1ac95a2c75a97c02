import type { Endpoint, ThinkingLevel } from "../../config/providers/endpoint.ts";
import type { Pacer } from "../../system/pacer.ts";
import type { ContextEntry, ContextPart } from "../../thread/context/context.ts";
import type { Content } from "../../thread/events.ts";
import type { ModelRequest } from "../model.ts";
import { reasoningFields } from "./reasoning.ts";

/** Holds an entry's JSON in UTF-8, so that sending it again needs no work but a copy. */
interface Encoding {
  source: string;
  message?: Buffer;
  /** Holds the images of a tool's result as JSON list items, without the brackets. */
  images?: Buffer;
}

/** Each step sends the whole history again, so each entry's JSON is cached. */
const encoded = new WeakMap<ContextEntry, Encoding>();
const encodedTools = new WeakMap<ModelRequest["tools"], string>();

const NEAREST_OF_THREE = { minimal: "low", low: "low", medium: "medium", high: "high", xhigh: "high", max: "high" };
/** DashScope's thinking budget for each level. `xhigh` and `max` have none, so the model's own limit applies. */
const BUDGET_TOKENS: Partial<Record<ThinkingLevel, number>> = { minimal: 512, low: 2048, medium: 8192, high: 24_576 };

const COMMA = Buffer.from(",");

/** Builds a request's body. After a restart the whole history has to be encoded, so that is done in slices. */
export async function chatBody(endpoint: Endpoint, request: ModelRequest, pacer: Pacer): Promise<Buffer> {
  const { system, history, tools, maxOutputTokens } = request;
  const messages: Buffer[] = system === "" ? [] : [Buffer.from(JSON.stringify({ role: "system", content: system }))];
  // A tool message cannot hold images, and a step's results must stay together. So images follow in a user message.
  let shown: Buffer[] = [];
  await pacer.each(history.entries(), ([index, entry]) => {
    const { message, images } = encode(entry, endpoint);
    if (message) messages.push(message);
    if (images) shown.push(images);
    if (shown.length === 0 || history[index + 1]?.role === "tool") return;
    messages.push(listIn('{"role":"user","content":[', shown));
    shown = [];
  });
  // OpenAI's reasoning models refuse `max_tokens`, while many other servers know only that name.
  const isOpenAi = /(^|\.)(api\.openai|openai\.azure)\.com$/.test(URL.parse(endpoint.baseUrl)?.hostname ?? "");
  const head = JSON.stringify({
    model: endpoint.model,
    stream: true,
    stream_options: { include_usage: true },
    [isOpenAi ? "max_completion_tokens" : "max_tokens"]: maxOutputTokens,
    ...dialectFields(endpoint),
  });
  return listIn(`${head.slice(0, -1)}${encodeTools(tools)},"messages":[`, messages);
}

/** Completes the JSON of an object whose last field is a list. `start` ends with the list's opening bracket. */
function listIn(start: string, items: Buffer[]): Buffer {
  const parts: Buffer[] = [Buffer.from(start)];
  for (const item of items) parts.push(...(parts.length > 1 ? [COMMA, item] : [item]));
  return Buffer.concat([...parts, Buffer.from("]}")]);
}

function encodeTools(tools: ModelRequest["tools"]): string {
  const known = encodedTools.get(tools);
  if (known !== undefined) return known;
  const functions = tools.map(({ name, description, parameters }) => ({
    type: "function",
    function: { name, description, parameters },
  }));
  const json = functions.length > 0 ? `,"tools":${JSON.stringify(functions)}` : "";
  encodedTools.set(tools, json);
  return json;
}

function encode(entry: ContextEntry, endpoint: Endpoint): Encoding {
  const known = encoded.get(entry);
  if (known?.source === endpoint.source) return known;
  const message = messageFor(entry, endpoint);
  const encoding: Encoding = { source: endpoint.source, message: message && Buffer.from(JSON.stringify(message)) };
  if (entry.role === "tool" && entry.images?.length) {
    const text = `[Tiller] The images in the result of ${entry.name} (${entry.call}):`;
    encoding.images = Buffer.from(JSON.stringify(userContent({ text, images: entry.images }))).subarray(1, -1);
  }
  encoded.set(entry, encoding);
  return encoding;
}

function messageFor(entry: ContextEntry, { source, dialect }: Endpoint): object | undefined {
  switch (entry.role) {
    case "user":
      return { role: "user", content: userContent(entry) };
    case "tool":
      return { role: "tool", tool_call_id: entry.call, content: entry.output };
    case "assistant": {
      const message = assistantMessage(entry.parts, entry.source === source);
      // DeepSeek requires `reasoning_content` even in a message that another model wrote.
      return message && dialect === "deepseek" ? { reasoning_content: "", ...message } : message;
    }
  }
}

/** Builds a user message's content. Without images it is a plain string, since not every server accepts a list. */
function userContent({ text, images = [] }: Content): string | object[] {
  if (images.length === 0) return text;
  const imageParts = images.map(({ mimeType, data }) => ({
    type: "image_url",
    image_url: { url: `data:${mimeType};base64,${data}` },
  }));
  return text.trim() === "" ? imageParts : [{ type: "text", text }, ...imageParts];
}

function assistantMessage(parts: ContextPart[], own: boolean): object | undefined {
  const text = parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n\n");
  const content = text.trim() === "" ? null : text;
  const calls = parts
    .filter((part) => part.type === "call")
    .map(({ id, name, input, echo }) => ({
      id,
      type: "function",
      function: { name: name || "unnamed", arguments: JSON.stringify(input) },
      extra_content: own ? echo?.extra_content : undefined,
    }));
  if (content === null && calls.length === 0) return undefined;
  const tool_calls = calls.length > 0 ? calls : undefined;
  return { role: "assistant", content, ...(own && reasoningFields(parts)), tool_calls };
}

/** Returns the fields that each kind of server needs beyond the standard chat format. */
function dialectFields({ dialect, model, thinking }: Endpoint): object {
  // Unlike other models, Claude caches nothing unless it is asked to.
  const isCached = dialect === "openrouter" && model.includes("anthropic/");
  return {
    ...(thinking && thinkingFields(dialect, thinking)),
    ...(isCached && { cache_control: { type: "ephemeral" } }),
  };
}

function thinkingFields(dialect: Endpoint["dialect"], level: ThinkingLevel): object {
  const isOn = level !== "off";
  const effort = isOn ? level : "none";
  const coarse = isOn ? NEAREST_OF_THREE[level] : undefined;
  switch (dialect) {
    case "openrouter":
      return { reasoning: { effort } };
    case "deepseek":
      return isOn ? { thinking: { type: "enabled" }, reasoning_effort: effort } : { thinking: { type: "disabled" } };
    case "dashscope":
      return { enable_thinking: isOn, thinking_budget: BUDGET_TOKENS[level] };
    // These servers pass both fields to the model's chat template, and templates differ in which one they read.
    case "llamacpp":
    case "vllm":
      return { chat_template_kwargs: { enable_thinking: isOn, reasoning_effort: coarse } };
    case "ollama":
    case "lmstudio":
      return { reasoning_effort: coarse ?? effort };
    default:
      return { reasoning_effort: effort };
  }
}
