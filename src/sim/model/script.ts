// What a script sees and what it can answer, whatever the wire format.
import type { JsonObject } from "../../base/json.ts";

export interface SeenImage {
  mimeType: string;
  data: string;
}

export type SeenMessage =
  | { role: "user"; text: string; image?: SeenImage }
  | { role: "assistant"; text: string; reasoning?: string; calls: { id: string; name: string; input: JsonObject }[] }
  | { role: "tool"; call: string; text: string; images?: SeenImage[] };

export type SeenReply = Extract<SeenMessage, { role: "assistant" }>;

export interface SeenRequest {
  format: "openai-chat" | "anthropic" | "responses" | "gemini";
  model: string;
  key?: string;
  /** With every system message, wherever in the history it stands. */
  system: string;
  /** A tool in a namespace is `namespace.name`. */
  tools: string[];
  /** The JSON Schema of each tool's arguments, for those that have one. */
  schemaOf(tool: string): JsonObject | undefined;
  /** In wire order, with one user message for each text or image, and each result right after its call. */
  messages: SeenMessage[];
  body: JsonObject;
  /** Aborts when the client goes away before the reply is over. */
  signal: AbortSignal;
}

/** Oddities of real servers that must change nothing. A format ignores those that it has no place for. */
export const QUIRKS = [
  // Chat frames with nothing in them
  "roleOnlyFrame",
  "emptyChoices",
  "noChoices",
  "noDelta",
  "nullContent",
  "usageFrame",
  "nullFinishAfter",
  // Chat tool calls
  "stopAfterCalls",
  "noCallId",
  "emptyCallId",
  "noCallIndex",
  "sameCallIndex",
  "lateName",
  "objectArguments",
  // Private data that has to come back. Reasoning always has to, with or without these.
  "thoughtSignature",
  "reasoningDetails",
  "redactedThinking",
  // Bytes and framing
  "leftOpen",
  "splitCharacters",
  "splitSurrogates",
  "lineSeparator",
  "crlf",
  "comments",
] as const;
export type Quirk = (typeof QUIRKS)[number];

/** A reply with a fault never completes. Where the reply lacks the fault's place, it happens at the nearest one. */
export const FAULTS = [
  "dropInText",
  "dropInReasoning",
  "dropInArguments",
  "dropAfterCalls",
  "endWithoutFinish",
  "invalidEvent",
  "errorInStream",
  "stall",
] as const;
export type Fault = (typeof FAULTS)[number];

/** Plain data, but for `hold`. */
export interface ScriptedReply {
  text?: string;
  reasoning?: string;
  /** A string is sent as the raw arguments, valid or not. A freeform tool takes a string, or `{ input: string }`. */
  calls?: { name: string; input: JsonObject | string; id?: string }[];
  finish?: "stop" | "length" | "content_filter";
  chunkChars?: number;
  chunkDelayMs?: number;
  /** Cuts the bytes at arbitrary places, seeded by this number. */
  splitBytes?: number;
  quirks?: Quirk[];
  fault?: Fault;
  /** Pauses after the text, before the calls and the finish, or before a fault that comes sooner. */
  hold?: Promise<unknown>;
  error?: {
    status: number;
    code?: string;
    message: string;
    retryAfterSeconds?: number;
    headers?: Record<string, string>;
    /** More for the body's `error`, such as when a limit resets. */
    fields?: JsonObject;
  };
}

export type Script = (request: SeenRequest) => ScriptedReply | Promise<ScriptedReply>;
