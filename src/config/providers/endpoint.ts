import type { Environment } from "../../base/environment.ts";
import type { ChatDialect } from "./presets.ts";
import type { Tariff } from "./prices.ts";

export const WIRE_FORMATS = ["openai-chat", "openai-responses", "anthropic", "gemini"] as const;
export type WireFormat = (typeof WIRE_FORMATS)[number];

/** The same for every model, so that a level outlives a switch. Each format takes the nearest that it has. */
export const THINKING_LEVELS = ["off", "minimal", "low", "medium", "high", "xhigh", "max"] as const;
export type ThinkingLevel = (typeof THINKING_LEVELS)[number];

/** One model at one provider, with everything needed to call it. */
export interface Endpoint {
  /** `provider/name`, as people write it. */
  label: string;
  /** Names the provider in the log. Only history with this source has its echoes sent back. */
  source: string;
  api: WireFormat;
  /** Whose server it is, where that is known. */
  dialect?: ChatDialect;
  /** As configured, without a trailing slash. An Anthropic or Gemini address may or may not end in a version. */
  baseUrl: string;
  model: string;
  /** The variable that holds the key, for messages. */
  keyVariable?: string;
  key?: string;
  /** Where the proxy is named. */
  env?: Environment;
  /** Without one, the model thinks as it does by default. */
  thinking?: ThinkingLevel;
  contextWindow?: number;
  maxOutputTokens?: number;
  tariff?: Tariff;
  /** Whether a reply's usage will have a cost. */
  isPriced?: boolean;
  /** How long the model may send nothing of substance. */
  idleLimitMs: number;
}
