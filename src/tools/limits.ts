/** The largest file that a tool will change or produce. */
export const MAX_EDITED_FILE_BYTES = 20_000_000;
export const MAX_REPLACEMENTS = 100_000;
export const MAX_DIFF_BYTES = 50_000;
export const MAX_PATCHED_FILES = 200;
export const MAX_PATCHED_BYTES = 50_000_000;

/** What one call may tell the model, not counting a closing note. */
export const MAX_OUTPUT_BYTES = 50_000;
export const MAX_SAVED_OUTPUT_BYTES = 16_000_000;
export const MAX_PREVIEW_BYTES_PER_SECOND = 64_000;
export const MAX_PREVIEW_BYTES = 1_000_000;

export const DEFAULT_READ_LINES = 2000;
export const MAX_READ_LINE_CHARS = 4000;
/** How far into a file read will go to find a line. */
export const MAX_READ_SCAN_BYTES = 256_000_000;

export const DEFAULT_COMMAND_SECONDS = 120;
export const MAX_COMMAND_SECONDS = 3600;
/** How long to wait for the exit of a process that has been killed. */
export const KILLED_EXIT_WAIT_MS = 1000;

export const MAX_SEARCH_SECONDS = 60;
export const MAX_LISTED_FILES = 500;
export const MAX_GREP_MATCHES = 200;
export const MAX_GREP_LINE_CHARS = 400;
/** How many patterns the braces in one glob may stand for. */

/** For each request of webfetch and websearch. The bytes count both as sent and as unpacked. */
export const MAX_DOWNLOAD_SECONDS = 30;
export const MAX_DOWNLOAD_BYTES = 10_000_000;
export const MAX_REDIRECTS = 10;
export const MAX_WEB_RESULTS = 10;

export const MAX_SKILL_BYTES = 1_000_000;
/** The list is part of every request. */
export const MAX_SKILL_LIST_BYTES = 6000;
