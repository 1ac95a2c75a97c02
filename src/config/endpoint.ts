export const WIRE_FORMATS = ["openai-chat", "anthropic"] as const;
export type WireFormat = (typeof WIRE_FORMATS)[number];

/** One model at one provider, with everything needed to call it. */
export interface Endpoint {
  /** `provider/name`, as people write it. */
  label: string;
  /** Names the provider in the log. Only history with this source has its echoes sent back. */
  source: string;
  api: WireFormat;
  /** As configured, without a trailing slash. An Anthropic address may or may not end in `/v1`. */
  baseUrl: string;
  model: string;
  /** The variable that holds the key, for messages. */
  keyVariable?: string;
  key?: string;
  contextWindow?: number;
  maxOutputTokens?: number;
  /** Whether a reply's usage will have a cost. */
  isPriced?: boolean;
  /** How long the model may send nothing of substance. */
  idleLimitMs: number;
}
