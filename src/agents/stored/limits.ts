export const MAX_FILE_BYTES = 2 * 1024 ** 3;
export const MAX_RECORDS = 1_000_000;
/** A longer line is skipped, and never held whole. */
export const MAX_LINE_BYTES = 32 * 1024 * 1024;
/** How far into a file a listing looks for the first message. */
export const MAX_HEAD_BYTES = 2 * MAX_LINE_BYTES;
/** The ends of a file in which a listing looks for the last time, one after the other. */
export const TAIL_BYTES = [32 * 1024, 256 * 1024, 4 * 1024 * 1024];
export const MAX_TITLE_BYTES = 200;
/** How many files one Codex conversation may be spread over. */
export const MAX_BASE_FILES = 100;

// A conversation is stored in one commit, during which the host does nothing else. A stop must still be in time.
export const MAX_KEPT_CHARACTERS = 32 * 1024 * 1024;
export const MAX_KEPT_MOMENTS = 60_000;
/** Of base64. Images beyond it are left out. */
export const MAX_KEPT_IMAGE_CHARACTERS = 16 * 1024 * 1024;
