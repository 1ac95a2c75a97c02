/** The editing tools neither change nor produce a file larger than this. */
export const MAX_EDITED_FILE_BYTES = 20_000_000;
export const MAX_REPLACEMENTS = 100_000;
export const MAX_DIFF_BYTES = 50_000;
export const MAX_PATCHED_FILES = 200;
export const MAX_PATCHED_BYTES = 50_000_000;
export const MAX_PATCH_LINES = 100_000;
/** Up to this size, finding a change's place takes a few milliseconds. A larger file goes to a helper process. */
export const MAX_BYTES_EDITED_IN_HOST = 200_000;

/** One call may return this much to the model, not counting a closing note. */
export const MAX_OUTPUT_BYTES = 50_000;
export const MAX_SAVED_OUTPUT_BYTES = 16_000_000;
export const MAX_PREVIEW_BYTES_PER_SECOND = 64_000;
export const MAX_PREVIEW_BYTES = 1_000_000;

export const DEFAULT_READ_LINES = 2000;
export const MAX_READ_LINE_CHARS = 4000;
/** The read tool scans at most this far into a file to find a line. */
export const MAX_READ_SCAN_BYTES = 256_000_000;

export const DEFAULT_COMMAND_SECONDS = 120;
export const MAX_COMMAND_SECONDS = 3600;
/** A killed process gets this long to exit. */
export const KILLED_EXIT_WAIT_MS = 1000;

export const MAX_SEARCH_SECONDS = 60;
export const MAX_LISTED_FILES = 500;
export const MAX_GREP_MATCHES = 200;
export const MAX_GREP_LINE_CHARS = 400;

/** Limits for each request of webfetch and websearch. The byte limit applies before and after decompression. */
export const MAX_DOWNLOAD_SECONDS = 30;
export const MAX_DOWNLOAD_BYTES = 10_000_000;
export const MAX_REDIRECTS = 10;
export const MAX_WEB_RESULTS = 10;

export const MAX_SKILL_BYTES = 1_000_000;
/** The list of skills is part of every request, so it must stay small. */
export const MAX_SKILL_LIST_BYTES = 6000;
