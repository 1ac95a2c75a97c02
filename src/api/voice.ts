// The text frames of a call. Its binary frames are sound: mono, little-endian, 16 bits a sample.
import type { Mode } from "../thread/events.ts";

export const PLAYBACK_RATE = 24_000;

export type JobState = "queued" | "running" | "waiting" | "completed" | "failed" | "interrupted";

export interface JobCard {
  job: string;
  session: string;
  thread: string;
  task: string;
  state: JobState;
}

export type ToPage =
  // Sound may be sent from now on, at this rate. It comes again after each reconnection.
  | { type: "ready"; inputRate: number }
  | { type: "state"; state: "connecting" | "listening" | "hearing" | "thinking" | "speaking" }
  // A later frame with the same `id` replaces an earlier one. An empty final text withdraws it.
  | { type: "transcript"; id: string; who: "person" | "tiller"; text: string; isFinal: boolean }
  | ({ type: "job" } & JobCard)
  // The call's default thread. A page that has to call again gives it as `thread`.
  | { type: "thread"; thread: string }
  // No more sound comes for this response. With `text` none came, and the page is to speak that itself.
  | { type: "playback.end"; response: string; text?: string }
  | { type: "playback.clear" }
  // After a fatal one the call is over, and calling again will not help by itself.
  | { type: "problem"; message: string; isFatal: boolean };

export type FromPage =
  | { type: "played"; response: string }
  // For `turns=manual`: the button has been pressed, and let go.
  | { type: "talk.start" }
  | { type: "talk.end" };

export interface CallOptions {
  cwd: string;
  thread?: string;
  /** The mode of the threads that the call starts, if not the default. */
  threadMode?: Mode;
  /** Push-to-talk. */
  isManual: boolean;
  /** Only transcripts come back. */
  isDictation: boolean;
}
