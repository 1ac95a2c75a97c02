// The text frames of a voice call's WebSocket. Its binary frames are audio: mono, little-endian, 16 bits a sample.
import type * as Zod from "zod";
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
  // The page may now send audio at this sample rate. The frame is sent again after each reconnection.
  | { type: "ready"; inputRate: number }
  | { type: "state"; state: "connecting" | "listening" | "hearing" | "thinking" | "speaking" }
  // A later frame with the same `id` replaces an earlier one. An empty final text withdraws it.
  | { type: "transcript"; id: string; who: "person" | "tiller"; text: string; isFinal: boolean }
  | ({ type: "job" } & JobCard)
  // Names the call's default thread. A page that has to reconnect passes that id as `thread`.
  | { type: "thread"; thread: string }
  // No more audio comes for this response. If `text` is set, there was no audio, and the page must speak the text.
  | { type: "playback.end"; response: string; text?: string }
  | { type: "playback.clear" }
  // A fatal problem ends the call, and calling again will not help until its cause is fixed.
  | { type: "problem"; message: string; isFatal: boolean };

/** Builds the schema of the page's frames. The host passes zod in, so that the page does not load it. */
export const fromPageSchema = (z: typeof Zod) =>
  z.union([
    z.object({ type: z.literal("played"), response: z.string() }),
    // With `turns=manual`, these say that the talk button was pressed and released.
    z.object({ type: z.enum(["talk.start", "talk.end"]) }),
  ]);
export type FromPage = Zod.infer<ReturnType<typeof fromPageSchema>>;

export interface CallOptions {
  cwd: string;
  thread?: string;
  /** The threads that the call starts get this mode instead of the default. */
  threadMode?: Mode;
  /** The person holds a button to talk. */
  isManual: boolean;
  /** The host sends back only transcripts. */
  isDictation: boolean;
}
