import type { Environment } from "../../base/environment.ts";
import type { ChatDialect } from "./presets.ts";
import type { Tariff } from "./prices.ts";

export const WIRE_FORMATS = ["openai-chat", "openai-responses", "anthropic", "gemini"] as const;
export type WireFormat = (typeof WIRE_FORMATS)[number];

/** All models share these levels, so that a level survives a switch. Each format uses its nearest level. */
export const THINKING_LEVELS = ["off", "minimal", "low", "medium", "high", "xhigh", "max"] as const;
export type ThinkingLevel = (typeof THINKING_LEVELS)[number];

/** Describes one model at one provider, with everything that is needed to call it. */
export interface Endpoint {
  /** This is `provider/name`, as people write it. */
  label: string;
  /** Names the provider in the log. An echo, a provider's own data on a reply, goes back only to its source. */
  source: string;
  api: WireFormat;
  /** Says which vendor or server software is at the address, if that is known. */
  dialect?: ChatDialect;
  /** It has no trailing slash. An Anthropic or Gemini address may or may not end in a version. */
  baseUrl: string;
  model: string;
  /** Names the variable that holds the key, for use in messages. */
  keyVariable?: string;
  key?: string;
  /** The proxy variables are read from this environment. */
  env?: Environment;
  /** Without a level, the model thinks as it does by default. */
  thinking?: ThinkingLevel;
  contextWindow?: number;
  maxOutputTokens?: number;
  tariff?: Tariff;
  /** Tells whether a reply's usage will include a cost. */
  isPriced?: boolean;
  /** A request fails if the model sends no content for this long. */
  idleLimitMs: number;
}
