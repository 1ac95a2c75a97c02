import type { JsonObject } from "./json.ts";

export type Part =
  | { type: "text" | "reasoning"; text: string; echo?: JsonObject }
  | { type: "call"; id: string; name: string; input: JsonObject; echo?: JsonObject };

/**
 * The conversation as a model sees it. Every call is followed by its result, in order and ahead of any user text;
 * call ids are unique and not empty; no string holds a lone surrogate. Two user entries may follow each other.
 */
export type Entry =
  | { role: "user"; text: string }
  | { role: "assistant"; source: string; parts: Part[] }
  | { role: "tool"; call: string; name: string; output: string; failed: boolean };
