import type { Endpoint } from "../config/providers/endpoint.ts";

const MIB = 1024 * 1024;

/** This limits one event, or one whole answer that is not streamed. */
export const MAX_FRAME_CHARS = 32 * MIB;
/** This limits the text, reasoning and arguments of one reply together. */
export const MAX_REPLY_CHARS = 32 * MIB;
/** This limits one reply as it is transmitted, where a token's framing can be a hundred times its size. */
export const MAX_STREAM_BYTES = 256 * MIB;
export const MAX_ERROR_BODY_BYTES = 64 * 1024;
/** An error message quotes at most this much of the provider's own words. */
export const MAX_QUOTE_CHARS = 300;

export const MAX_RETRIES = 5;
/** The delay doubles with each retry, and varies at random by a quarter. */
export const FIRST_RETRY_DELAY_MS = 500;
/** If a provider asks for a longer wait, the request fails instead. */
export const MAX_RETRY_AFTER_MS = 120_000;
/** A finished chat reply waits this long for its usage. */
export const FINISH_GRACE_MS = 250;

/** This is used if the format requires an output limit and the settings give none. */
const DEFAULT_OUTPUT_TOKENS = 32_000;
/** This is the most to ask for after an overflow that does not state the room left. Every model allows this much. */
const CAUTIOUS_OUTPUT_TOKENS = 4000;
/** With less room than this, a reply is not worth asking for. */
const MIN_OUTPUT_TOKENS = 256;

export function outputLimitOf({ api, maxOutputTokens, contextWindow = Number.POSITIVE_INFINITY }: Endpoint) {
  if (maxOutputTokens !== undefined || api !== "anthropic") return maxOutputTokens;
  return Math.min(DEFAULT_OUTPUT_TOKENS, Math.ceil(contextWindow / 4));
}

export function smallerLimit(sent: number | undefined, available: number | undefined): number | undefined {
  if (sent === undefined) return undefined;
  const next = available ?? Math.min(CAUTIOUS_OUTPUT_TOKENS, Math.floor(sent / 4));
  return next < sent && next >= MIN_OUTPUT_TOKENS ? next : undefined;
}
