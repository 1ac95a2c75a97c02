import type { LanguageModelV4FunctionTool, LanguageModelV4Message, SharedV4ProviderOptions } from "@ai-sdk/provider";
import type { Content } from "../thread/events.ts";
import type { Entry, Part } from "../thread/history.ts";
import { isRecord, type JsonObject } from "../thread/json.ts";
import type { ModelRequest } from "./model.ts";

type AssistantPart = Extract<LanguageModelV4Message, { role: "assistant" }>["content"][number];
type UserPart = Extract<LanguageModelV4Message, { role: "user" }>["content"][number];
type CallId = (id: string) => string;

/** A request in the SDK's terms, with no blank text in it: providers refuse that. The objects are all new. */
export function sdkRequest({ system, history, tools, maxOutputTokens }: ModelRequest, source: string, callId: CallId) {
  const prompt = history.flatMap((entry) => messageFor(entry, source, callId) ?? []);
  if (system.trim() !== "") prompt.unshift({ role: "system", content: system });
  const functions = tools.map(
    ({ name, description, parameters }): LanguageModelV4FunctionTool => ({
      type: "function",
      name,
      description,
      inputSchema: parameters,
    }),
  );
  return { prompt, tools: functions, maxOutputTokens };
}

function messageFor(entry: Entry, source: string, callId: CallId): LanguageModelV4Message | undefined {
  switch (entry.role) {
    case "user":
      return { role: "user", content: userContent(entry) };
    case "tool": {
      const output = { type: entry.failed ? "error-text" : "text", value: entry.output || "(empty)" } as const;
      const toolCallId = callId(entry.call);
      return { role: "tool", content: [{ type: "tool-result", toolCallId, toolName: entry.name, output }] };
    }
    case "assistant": {
      const content = entry.parts.flatMap((part) => partFor(part, entry.source === source, callId) ?? []);
      return content.some(({ type }) => type !== "reasoning") ? { role: "assistant", content } : undefined;
    }
  }
}

function userContent({ text, images = [] }: Content): UserPart[] {
  const pictures = images.map(
    ({ mimeType, data }): UserPart => ({ type: "file", mediaType: mimeType, data: { type: "data", data } }),
  );
  if (text.trim() !== "") return [{ type: "text", text }, ...pictures];
  return pictures.length > 0 ? pictures : [{ type: "text", text: "(empty)" }];
}

function partFor(part: Part, own: boolean, callId: CallId): AssistantPart | undefined {
  const providerOptions = own && part.echo ? optionsIn(part.echo) : undefined;
  switch (part.type) {
    case "text":
      return part.text.trim() ? { type: "text", text: part.text, providerOptions } : undefined;
    case "reasoning":
      // With no echo it is another provider's, or was never finished and signed.
      return providerOptions && { type: "reasoning", text: part.text, providerOptions };
    case "call": {
      const toolName = part.name || "unnamed";
      return { type: "tool-call", toolCallId: callId(part.id), toolName, input: part.input, providerOptions };
    }
  }
}

function optionsIn(echo: JsonObject): SharedV4ProviderOptions {
  const options: SharedV4ProviderOptions = {};
  for (const [provider, value] of Object.entries(echo)) if (isRecord(value)) options[provider] = value;
  return options;
}
