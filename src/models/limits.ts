const MIB = 1024 * 1024;

/** One event, or one whole answer that is not streamed. */
export const MAX_FRAME_CHARS = 32 * MIB;
/** The text, reasoning and arguments of one reply. */
export const MAX_REPLY_CHARS = 32 * MIB;
/** One reply on the wire, where a token's framing can be a hundred times its size. */
export const MAX_STREAM_BYTES = 256 * MIB;
export const MAX_ERROR_BODY_BYTES = 64 * 1024;
/** How much of a provider's own words a message repeats. */
export const MAX_QUOTE_CHARS = 300;

export const MAX_RETRIES = 5;
/** Doubles with each retry, give or take a quarter. */
export const FIRST_RETRY_DELAY_MS = 500;
/** A provider that asks for a longer wait fails the request instead. */
export const MAX_RETRY_AFTER_MS = 120_000;
/** How long a finished chat reply waits for its usage. */
export const FINISH_GRACE_MS = 250;

/** For a format that demands an output limit, when the settings give none. */
export const DEFAULT_OUTPUT_TOKENS = 32_000;
/** The most to ask for after an overflow that does not say how much room is left. Below every model's own limit. */
export const CAUTIOUS_OUTPUT_TOKENS = 4000;
/** With less room than this, a reply is not worth asking for. */
export const MIN_OUTPUT_TOKENS = 256;
