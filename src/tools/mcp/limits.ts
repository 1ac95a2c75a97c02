/** How long a turn waits for a server to start. The server may go on starting, for a later turn. */
export const DEFAULT_START_SECONDS = 15;
/** `npx` and `docker` may have much to download. */
export const START_LIMIT_MS = 120_000;
/** How long a turn waits for a running server's list, or for a server that has kept a turn waiting in vain. */
export const SHORT_WAIT_MS = 2000;
export const MAX_REMEMBERED_SLOW_SERVERS = 200;
/** With the half second between SIGTERM and SIGKILL, this fits in the time that a stop gives a session. */
export const FAREWELL_LIMIT_MS = 300;
export const MIN_RECONNECT_DELAY_MS = 250;

/** How long a call may go without a result or progress. */
export const DEFAULT_SILENCE_SECONDS = 300;
export const CALL_LIMIT_SECONDS = 3600;

export const MAX_FRAME_BYTES = 32 * 1024 * 1024;
export const MAX_ENV_FILE_BYTES = 1_000_000;
export const MAX_LIST_PAGES = 200;
export const MAX_LISTED_TOOLS = 2000;
/** In one request, Tiller's own included. OpenAI refuses more. */
export const MAX_TOOLS = 128;

export const MAX_NAME_CHARACTERS = 64;
export const MAX_SERVER_NAME_CHARACTERS = 30;
export const MAX_DESCRIPTION_BYTES = 4000;
export const MAX_TITLE_BYTES = 200;
export const MAX_SCHEMA_BYTES = 32_000;
export const MAX_SCHEMA_DEPTH = 10;
export const MAX_SCHEMA_NODES = 2000;

export const MAX_RESULT_IMAGES = 8;
/** Far more is kept than is shown, so that a key which the cut has halved, and which is not hidden, is not shown. */
export const KEPT_STDERR_CHARACTERS = 32_000;
export const MAX_TROUBLE_BYTES = 1000;
