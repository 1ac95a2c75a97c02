export const MEGABYTE = 1024 * 1024;

export const MAX_FILE_BYTES = 20 * MEGABYTE;
/** Past either of the next two limits, a snapshot skips the folders with the most new files or bytes. */
export const MAX_FILES = 100_000;
export const MAX_NEW_BYTES = 500 * MEGABYTE;
/** A folder gets no snapshot if it is still too large after this many paths are skipped. */
export const MAX_SKIPPED_PARTS = 100;
/** If the user's index is larger than this, it is not read. */
export const MAX_INDEX_BYTES = 32 * MEGABYTE;
export const MAX_COPIED_FILES = 10_000;

export const SCAN_TIMEOUT_MS = 60_000;
export const GIT_TIMEOUT_MS = 600_000;
export const LOCK_TIMEOUT_MS = 600_000;
export const MAX_GIT_OUTPUT_BYTES = 64 * MEGABYTE;
export const MAX_GIT_PROCESSES = 16;
