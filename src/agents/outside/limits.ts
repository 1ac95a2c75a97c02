export const MAX_FRAME_BYTES = 32 * 1024 * 1024;
/** One piece of text or reasoning. */
export const MAX_SPEECH_CHARACTERS = 32 * 1024 * 1024;
export const MAX_STDERR_CHARACTERS = 2000;
export const MAX_ERROR_CHARACTERS = 1000;
/** The largest file that is read to show how a call changed it. */
export const MAX_COMPARED_FILE_BYTES = 2_000_000;
/** Of base64, in one call's result. */
export const MAX_IMAGE_CHARACTERS = 8 * 1024 * 1024;

export const START_LIMIT_MS = 60_000;
/** How long an agent may be silent while one of its calls runs. */
export const CALL_SILENCE_LIMIT_MS = 2 * 3_600_000;
/** An agent retries a refused key for minutes. The first attempts may only be renewing a token. */
export const MAX_HOPELESS_ATTEMPTS = 3;

// With the half second between SIGTERM and SIGKILL, these fit in the time that a stop gives an agent.
export const CANCEL_LIMIT_MS = 400;
export const EXIT_LIMIT_MS = 300;
