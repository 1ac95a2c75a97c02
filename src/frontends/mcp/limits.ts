export const MAX_FRAME_BYTES = 32 * 1024 * 1024;
/** Many clients give up on a call after a minute. */
export const MAX_WAIT_SECONDS = 45;
/** Of an answer, or of a page of a transcript. Clients cut longer results, each in its own way. */
export const MAX_PAGE_CHARACTERS = 20_000;
export const MAX_REQUEST_CHARACTERS = 500;
export const MAX_LISTED_THREADS = 50;
export const MAX_LISTED_HITS = 20;
/** How many hits are looked at to find those within reach. */
export const MAX_SCANNED_HITS = 500;
export const MAX_LISTED_MODELS = 100;
/** How many of the home's latest threads are looked at for a list. */
export const MAX_SCANNED_THREADS = 2000;
/** Within a caller's reach. An agent that is delegated to may delegate too, and so on. */
export const MAX_BUSY_THREADS = 16;
