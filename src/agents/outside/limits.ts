export const MAX_FRAME_BYTES = 32 * 1024 * 1024;
/** This limits one item of text or reasoning. */
export const MAX_REPLY_CHARACTERS = 32 * 1024 * 1024;
export const MAX_STDERR_CHARACTERS = 2000;
export const MAX_ERROR_CHARACTERS = 1000;
/** A larger file is not read to show how a call changed it. */
export const MAX_COMPARED_FILE_BYTES = 2_000_000;
/** This limits the base64 of all images in one call's result. */
export const MAX_IMAGE_CHARACTERS = 8 * 1024 * 1024;

export const START_LIMIT_MS = 60_000;
/** An agent may be silent for this long while one of its calls runs. */
export const CALL_SILENCE_LIMIT_MS = 2 * 3_600_000;
/** An agent retries a refused key for minutes. A few attempts are allowed, since it may only be renewing a token. */
export const MAX_HOPELESS_ATTEMPTS = 3;

// With the half second between SIGTERM and SIGKILL, these fit in the time that a stop gives an agent.
export const CANCEL_LIMIT_MS = 400;
export const EXIT_LIMIT_MS = 300;
