export const MAX_FRAME_BYTES = 32 * 1024 * 1024;
/** Many clients give up on a call after a minute. */
export const MAX_WAIT_SECONDS = 45;
/** This limits an answer, and a page of a transcript. Clients cut longer results, each in its own way. */
export const MAX_PAGE_CHARACTERS = 20_000;
export const MAX_REQUEST_CHARACTERS = 500;
export const MAX_LISTED_THREADS = 50;
export const MAX_LISTED_HITS = 20;
/** This many hits are checked to find those that the caller may read. */
export const MAX_SCANNED_HITS = 500;
export const MAX_LISTED_MODELS = 100;
/** A list is chosen from this many of the home's latest threads. */
export const MAX_SCANNED_THREADS = 2000;
/** This counts the threads that a caller can reach. It bounds a chain of agents that each delegate to another. */
export const MAX_BUSY_THREADS = 16;
