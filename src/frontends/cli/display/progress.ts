import type { ThreadEvent } from "../../../thread/events.ts";
import { answerText, foldAnswer, NO_ANSWER } from "../../../thread/view/answer.ts";
import { isEvent, type Update } from "../../../thread/view/previews.ts";
import { LiveOutput } from "./live-output.ts";
import { print, printJson } from "./output.ts";
import { TextTranscript } from "./transcript.ts";

export interface Progress {
  /** `isLast` marks the end of the turn whose answer is wanted. */
  show(update: Update, isLast?: boolean): void;
  close(): void;
}

export function jsonProgress(withPreviews = false): Progress {
  return {
    show(update) {
      if (withPreviews || isEvent(update)) printJson(update);
    },
    close() {},
  };
}

/** Prints the work on stderr, and the answer on stdout. */
export function answerProgress(): Progress {
  const screen = new LiveOutput(process.stderr);
  const transcript = new TextTranscript(screen.paint);
  const shareTerminal = process.stdout.isTTY && process.stderr.isTTY;
  let answer = NO_ANSWER;
  /** Lines that may be the answer are held back, so that the answer is not shown on both streams. */
  const heldText: string[] = [];
  /** The changed files come between the answer and the turn's end, so they are held back with it. */
  const heldChanges: string[] = [];

  const showEvent = (event: ThreadEvent, isLast = false) => {
    const lines = transcript.lines(event);
    answer = foldAnswer(answer, event);
    if (event.type === "agent.text" && !event.cut) heldText.push(...lines);
    else if (event.type === "snapshot.ended" && heldText.length > 0) heldChanges.push(...lines);
    else if (isLast && event.type === "turn.ended" && event.outcome !== "interrupted" && !shareTerminal) {
      screen.write([...heldChanges.splice(0), ...lines.slice(0, 1)]);
      const text = answerText(answer);
      if (text !== "") print(text);
    } else if (lines.length > 0) {
      // The caller prints the last turn's reason, since it knows what the person can do about it.
      screen.write([...heldText.splice(0), ...heldChanges.splice(0), ...(isLast ? lines.slice(0, 1) : lines)]);
    }
  };

  return {
    show(update, isLast) {
      screen.track(update);
      if (isEvent(update)) showEvent(update, isLast);
    },
    close: () => screen.close(),
  };
}
