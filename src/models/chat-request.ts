import type { Endpoint } from "../config/endpoint.ts";
import type { Content } from "../thread/events.ts";
import type { Entry, Part } from "../thread/history.ts";
import { reasoningFields } from "./chat-reasoning.ts";
import type { ModelRequest } from "./model.ts";

/** Each step sends the whole history again, so each entry is serialised once. An entry with nothing to say is "". */
const encoded = new WeakMap<Entry, { source: string; json: string }>();
const encodedTools = new WeakMap<ModelRequest["tools"], string>();

export function chatBody(endpoint: Endpoint, { system, history, tools, maxOutputTokens }: ModelRequest): string {
  const messages = history.map((entry) => encode(entry, endpoint.source));
  if (system !== "") messages.unshift(JSON.stringify({ role: "system", content: system }));
  // OpenAI's reasoning models refuse the older name, and many other servers know no other.
  const isOpenAi = /(^|\.)(api\.openai|openai\.azure)\.com$/.test(URL.parse(endpoint.baseUrl)?.hostname ?? "");
  const head = JSON.stringify({
    model: endpoint.model,
    stream: true,
    stream_options: { include_usage: true },
    [isOpenAi ? "max_completion_tokens" : "max_tokens"]: maxOutputTokens,
  });
  return `${head.slice(0, -1)}${encodeTools(tools)},"messages":[${messages.filter(Boolean).join(",")}]}`;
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

function encode(entry: Entry, source: string): string {
  const known = encoded.get(entry);
  if (known?.source === source) return known.json;
  const message = messageFor(entry, source);
  const json = message ? JSON.stringify(message) : "";
  encoded.set(entry, { source, json });
  return json;
}

function messageFor(entry: Entry, source: string): object | undefined {
  switch (entry.role) {
    case "user":
      return { role: "user", content: userContent(entry) };
    case "tool":
      return { role: "tool", tool_call_id: entry.call, content: entry.output };
    case "assistant":
      return assistantMessage(entry.parts, entry.source === source);
  }
}

/** A plain string where that will do: not every server takes a list. */
function userContent({ text, images = [] }: Content): string | object[] {
  if (images.length === 0) return text;
  const pictures = images.map(({ mimeType, data }) => ({
    type: "image_url",
    image_url: { url: `data:${mimeType};base64,${data}` },
  }));
  return text.trim() === "" ? pictures : [{ type: "text", text }, ...pictures];
}

function assistantMessage(parts: Part[], own: boolean): object | undefined {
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
