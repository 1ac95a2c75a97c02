// What a call needs of a speech model, whichever kind it is.
import type { ToolSpec } from "../../models/model.ts";

export interface SpeechCall {
  id: string;
  name: string;
  arguments: string;
}

export const NOT_THE_PERSON = { status: "error", note: "Only a response to the person's own speech may call a tool." };

export type SpeechEvent =
  | { type: "ready" }
  | { type: "speech.started"; utterance: string }
  // The person has finished. Their words may come later, also after the response to them.
  | { type: "speech.committed"; utterance: string }
  | { type: "speech.discarded" }
  | { type: "heard"; utterance: string; text: string; isFinal: boolean }
  // It may also come unasked, as the second half of the last one.
  | { type: "response.started" }
  | { type: "sound"; bytes: Buffer }
  // All of the response's words so far. With `needsVoice` no sound comes for them.
  | { type: "said"; text: string; needsVoice?: boolean }
  // `refused` never began. Only a completed one has calls.
  | { type: "response.ended"; status: "completed" | "cancelled" | "failed" | "refused"; calls: SpeechCall[] }
  | { type: "trouble"; message: string }
  // Nothing follows it. Unless it is fatal, another connection may work.
  | { type: "closed"; message: string; isFatal: boolean };

/** One connection. It has one response at a time, and each that is asked for ends with `response.ended`. */
export interface SpeechModel {
  readonly inputRate: number;
  hear(sound: Buffer): void;
  /** For push-to-talk. */
  startTalk(): void;
  endTalk(): void;
  /** Text that the model is to know, and not to answer. */
  addContext(text: string): void;
  answerCall(call: string, receipt: string): void;
  /** Asks for a response to what the person said, or to the receipts. */
  respond(): void;
  /** Asks for a response that says this and calls nothing. */
  say(line: string): void;
  /** The person has cut in, after hearing so much of the last response. */
  interrupt(playedMs: number): void;
  close(): void;
}

export interface SpeechSetup {
  instructions: string;
  tools: ToolSpec[];
  isManual: boolean;
}

export type OpenSpeechModel = (briefing: SpeechSetup, tell: (event: SpeechEvent) => void) => SpeechModel;
