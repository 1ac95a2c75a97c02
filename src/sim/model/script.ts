// Defines the request that a script receives and the reply that it returns. Both are the same for every wire format.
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
  /** This joins all system messages, wherever they appear in the history. */
  system: string;
  /** A tool in a namespace is named `namespace.name`. */
  tools: string[];
  /** Returns the JSON Schema of a tool's arguments, if the tool has one. */
  schemaOf(tool: string): JsonObject | undefined;
  /**
   * Messages keep the request's order. Each text or image is its own user message, and each result follows its call.
   */
  messages: SeenMessage[];
  body: JsonObject;
  /** This signal aborts if the client disconnects before the reply has ended. */
  signal: AbortSignal;
}

/** Real servers have these quirks, and a client must tolerate them. A format ignores those that do not apply to it. */
export const QUIRKS = [
  // These add empty frames in the chat format.
  "roleOnlyFrame",
  "emptyChoices",
  "noChoices",
  "noDelta",
  "nullContent",
  "usageFrame",
  "nullFinishAfter",
  // These change tool calls in the chat format.
  "stopAfterCalls",
  "noCallId",
  "emptyCallId",
  "noCallIndex",
  "sameCallIndex",
  "lateName",
  "objectArguments",
  // These add private data that the client must send back. Reasoning must be sent back even without them.
  "thoughtSignature",
  "reasoningDetails",
  "redactedThinking",
  // These change the bytes and the framing.
  "leftOpen",
  "splitCharacters",
  "splitSurrogates",
  "lineSeparator",
  "crlf",
  "comments",
] as const;
export type Quirk = (typeof QUIRKS)[number];

/**
 * A reply with a fault never completes. If the reply lacks the section that the fault names, the stream breaks at the
 * nearest point.
 */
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

/** A reply is plain JSON, except for `hold`. */
export interface ScriptedReply {
  text?: string;
  reasoning?: string;
  /** A string is sent as the raw arguments, valid or not. A freeform tool takes a string, or `{ input: string }`. */
  calls?: { name: string; input: JsonObject | string; id?: string }[];
  finish?: "stop" | "length" | "content_filter";
  chunkChars?: number;
  chunkDelayMs?: number;
  /** Splits the byte stream at random points. The number is the seed. */
  splitBytes?: number;
  quirks?: Quirk[];
  fault?: Fault;
  /** The stream waits for this promise after the text, or just before a fault that comes earlier. */
  hold?: Promise<unknown>;
  error?: {
    status: number;
    code?: string;
    message: string;
    retryAfterSeconds?: number;
    headers?: Record<string, string>;
    /** These are added to the body's `error` object, for example to say when a limit resets. */
    fields?: JsonObject;
  };
}

export type Script = (request: SeenRequest) => ScriptedReply | Promise<ScriptedReply>;
