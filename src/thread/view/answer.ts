// A turn's answer is the text of the last step in which the agent spoke. A later tool call discards that text.

import type { ThreadEvent } from "../events.ts";

export interface Answer {
  parts: string[];
  /** The step that gave these parts is over, so any further text replaces them. */
  isStepOver: boolean;
}

export const NO_ANSWER: Answer = { parts: [], isStepOver: false };

/** Returns the answer so far after one more event. The answer is final at `turn.ended`. */
export function foldAnswer(answer: Answer, event: ThreadEvent): Answer {
  switch (event.type) {
    case "turn.started":
      return NO_ANSWER;
    // A call by the model shows that its text was only a remark. Tiller's calls, such as `--verify`, keep the answer.
    case "tool.requested":
      return event.call === undefined ? answer : NO_ANSWER;
    // Text that was cut off is never part of an answer.
    case "agent.text":
      if (event.cut) return answer;
      return { parts: [...(answer.isStepOver ? [] : answer.parts), event.text], isStepOver: false };
    // A crash, a switch or a wait for quota can end an outside agent's step with no `step.ended`.
    case "step.ended":
    case "turn.recovered":
    case "turn.continued":
      return { ...answer, isStepOver: true };
    case "thread.switched":
      return event.stops ? { ...answer, isStepOver: true } : answer;
    default:
      return answer;
  }
}

/** Joins and trims the answer's parts. The first line keeps its indentation, since the answer may be code. */
export function answerText({ parts }: Answer): string {
  return parts
    .join("\n")
    .trimEnd()
    .replace(/^\s*\n/, "");
}

/** Returns the answer of the first turn that ends in these events, or the answer so far if none does. */
export function answerOf(events: Iterable<ThreadEvent>): string {
  let answer = NO_ANSWER;
  for (const event of events) {
    if (event.type === "turn.ended") break;
    answer = foldAnswer(answer, event);
  }
  return answerText(answer);
}
