import type { ThreadEvent } from "../../../thread/events.ts";
import { isEvent, type Update } from "../../../thread/view/previews.ts";
import { jsonLine, print } from "./output.ts";
import { LiveOutput } from "./screen.ts";
import { TextTranscript } from "./transcript.ts";

export interface Progress {
  /** `isLast` marks the end of the turn whose answer is wanted. */
  show(update: Update, isLast?: boolean): void;
  close(): void;
}

export function jsonProgress(withPreviews: boolean): Progress {
  return {
    show(update) {
      if (withPreviews || isEvent(update)) process.stdout.write(jsonLine(update));
    },
    close() {},
  };
}

/** The work on stderr, and the answer on stdout. */
export function answerProgress(): Progress {
  const screen = new LiveOutput(process.stderr);
  const transcript = new TextTranscript(screen.paint);
  const shareTerminal = process.stdout.isTTY && process.stderr.isTTY;
  /** What the agent said in its latest step. Only the next event tells whether that was the answer. */
  let said: { text: string; lines: string[] }[] = [];
  let isNewStep = true;
  /** The changed files come between the answer and the turn's end, and must not make it look like a mere remark. */
  const changes: string[] = [];

  const showEvent = (event: ThreadEvent, isLast = false) => {
    const lines = transcript.lines(event);
    if (event.type === "agent.text" && !event.cut) {
      if (isNewStep) said = [];
      isNewStep = false;
      said.push({ text: event.text, lines });
      return;
    }
    if (event.type === "step.ended") isNewStep = true;
    if (event.type === "snapshot.ended" && said.some((speech) => speech.lines.length > 0)) {
      changes.push(...lines);
      return;
    }
    if (isLast && event.type === "turn.ended" && event.outcome !== "interrupted" && !shareTerminal) {
      screen.write([...changes.splice(0), ...lines.slice(0, 1)]);
      const answer = said
        .map(({ text }) => text)
        .join("\n")
        .replace(/^\n+|\n+$/g, "");
      if (answer !== "") print(answer);
    } else if (lines.length > 0) {
      // The last reason is left to the caller, which knows what the person can do about it.
      screen.write([
        ...said.flatMap((speech) => speech.lines.splice(0)),
        ...changes.splice(0),
        ...(isLast ? lines.slice(0, 1) : lines),
      ]);
    }
    if (event.type === "turn.ended" || (event.type === "tool.requested" && event.call !== undefined)) {
      for (const speech of said) speech.text = "";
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
