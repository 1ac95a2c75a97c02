import type { ThreadEvent } from "../../../thread/events.ts";
import { answerText, foldAnswer, NO_ANSWER } from "../../../thread/view/answer.ts";
import { isEvent, type Update } from "../../../thread/view/previews.ts";
import { LiveOutput } from "./live-output.ts";
import { print, printJson } from "./output.ts";
import { TextTranscript } from "./transcript.ts";

export interface Progress {
  /** Shows one update. `isLast` is true for the event that ends the work that the command waits for. */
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
  /** The agent's latest text. It is held back since it may be the answer, which must not appear on both streams. */
  const heldText: string[] = [];
  /** The list of changed files. It arrives between the answer and the turn's end, so it is held back too. */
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
      // If this is the last event, print the outcome but not the reason. The caller prints the reason, with advice.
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
