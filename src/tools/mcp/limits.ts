/** A turn waits this long for a server to start. A slower server keeps starting, and joins a later turn. */
export const DEFAULT_START_SECONDS = 15;
/** `npx` and `docker` may have much to download. */
export const START_LIMIT_MS = 120_000;
/** A turn waits this long for a running server's tools, and for a server that an earlier turn waited for in vain. */
export const SHORT_WAIT_MS = 2000;
export const MAX_REMEMBERED_SLOW_SERVERS = 200;
/** A server gets this long to exit. With the half second before SIGKILL, it fits in the time that a stop allows. */
export const SHUTDOWN_LIMIT_MS = 300;
export const MIN_RECONNECT_DELAY_MS = 250;

/** A call fails after this long without a result or progress. */
export const DEFAULT_SILENCE_SECONDS = 300;
export const CALL_LIMIT_SECONDS = 3600;

export const MAX_FRAME_BYTES = 32 * 1024 * 1024;
export const MAX_ENV_FILE_BYTES = 1_000_000;
export const MAX_LIST_PAGES = 200;
export const MAX_LISTED_TOOLS = 2000;
/** This limits the tools in one request, Tiller's own included. OpenAI refuses more. */
export const MAX_TOOLS = 128;

export const MAX_NAME_CHARACTERS = 64;
export const MAX_SERVER_NAME_CHARACTERS = 30;
export const MAX_DESCRIPTION_BYTES = 4000;
export const MAX_TITLE_BYTES = 200;
export const MAX_SCHEMA_BYTES = 32_000;
export const MAX_SCHEMA_DEPTH = 10;
export const MAX_SCHEMA_NODES = 2000;

export const MAX_RESULT_IMAGES = 8;
/** Far more is kept than is shown, since a key that the cut splits cannot be hidden and must not be shown. */
export const KEPT_STDERR_CHARACTERS = 32_000;
export const MAX_ERROR_BYTES = 1000;
