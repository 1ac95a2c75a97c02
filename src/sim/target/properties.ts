// These properties must hold for any ACP agent. Each one yields a sentence for each violation that it finds.

import { findViolations, type Violation } from "../properties.ts";
import type { TargetTrace, TargetTurn } from "./trace.ts";

const PROPERTIES: Record<string, (trace: TargetTrace) => Iterable<string>> = {
  *"every prompt gets one answer"({ turns, stuck }) {
    if (stuck) yield stuck;
    for (const { text, answers } of turns.flatMap(({ prompts }) => prompts))
      if (answers.length > 1) yield `"${text}" was answered more than once.`;
  },

  *"a refused request is not a normal end"({ turns }) {
    for (const { text, answer, reply } of undisturbed(turns))
      if (reply.error && answer === "end_turn")
        yield `The model's last answer was HTTP ${reply.error.status}, but "${text}" ended as end_turn.`;
  },

  *"a broken stream is not a normal end"({ turns }) {
    for (const { text, answer, reply } of undisturbed(turns))
      if (reply.fault && answer === "end_turn")
        yield `The model's last reply broke (${reply.fault}), but "${text}" ended as end_turn.`;
  },

  *"an output limit is max_tokens"({ turns }) {
    for (const { text, answer, reply } of undisturbed(turns)) {
      // An error is acceptable too, since it does not claim success.
      if (reply.finish === "length" && !reply.fault && answer !== "max_tokens" && answer !== "error")
        yield `The model's last reply met its output limit, but "${text}" ended as ${answer}.`;
    }
  },

  *"a whole reply is shown and ends the turn"({ turns, refusals }) {
    for (const { text, answer, reply, shown } of refusals.length > 0 ? [] : undisturbed(turns)) {
      if (reply.error || reply.fault || reply.calls || (reply.finish ?? "stop") !== "stop") continue;
      if (answer !== "end_turn") yield `The model finished its reply, but "${text}" ended as ${answer}.`;
      else if (!withoutSpaces(shown).includes(withoutSpaces(reply.text ?? "")))
        yield `The reply to "${text}" was not shown in full.`;
    }
  },

  *"a cancel is answered in time"({ turns }) {
    for (const { prompts, cancel } of turns) {
      const [{ text, answers }] = prompts;
      if (cancel?.isAnsweredInTime === false) yield `"${text}" was not answered soon after its cancel.`;
      else if (cancel && answers[0] !== "cancelled") yield `"${text}" was cancelled, but ended as ${answers[0]}.`;
    }
  },

  *"a cancel leaves no process"({ turns }) {
    for (const { prompts, cancel } of turns)
      if (cancel?.leftProcess) yield `A command ran on after the cancel of "${prompts[0].text}".`;
  },

  *"a denied call does not run"({ turns, effects }) {
    for (const { prompts, calls } of turns) {
      for (const { isDenied, tags } of calls.values())
        for (const tag of tags)
          if (isDenied && effects.has(tag)) yield `${tag} was denied in "${prompts[0].text}", and ran.`;
    }
  },

  *"nothing runs twice"({ effects }) {
    for (const [tag, times] of effects)
      if (times > 1) yield `The model asked once for ${tag}, and it ran ${times} times.`;
  },

  // An agent may start a call as soon as its arguments are complete. It must then keep the call in its history, or the
  // model will ask for it again.
  *"no call from a broken reply runs unrecorded"({ effects, tagsInHistory, stuck }) {
    for (const tag of stuck ? [] : effects.keys())
      if (tag.startsWith("doomed") && !tagsInHistory.has(tag))
        yield `${tag} came in a reply that broke. It ran, and the model was never told.`;
  },

  *"a call's status only advances"({ badFrames }) {
    if (badFrames.backward) yield badFrames.backward;
  },

  // Only `end_turn` is checked. After a cancel, an error or a denial, an editor can assume that the call has ended.
  *"every call ends"({ turns }) {
    for (const { text, answer, calls } of undisturbed(turns)) {
      for (const [id, { status }] of answer === "end_turn" ? calls : [])
        if (status === "pending" || status === "in_progress")
          yield `Call ${id} was still ${status} when "${text}" ended.`;
    }
  },

  *"no update follows the answer"({ badFrames }) {
    if (badFrames.late) yield badFrames.late;
  },

  *"every frame fits the schema"({ badFrames }) {
    if (badFrames.invalid) yield badFrames.invalid;
  },

  *"the model accepts every request"({ refusals }) {
    for (const refusal of refusals) yield `The model refused a request: ${refusal}`;
  },

  *"after the faults a new prompt works"({ turns, stuck }) {
    const calm = turns.at(-1);
    if (stuck || calm === undefined) return;
    const [answer] = calm.prompts[0].answers;
    if (answer !== "end_turn") yield `A new prompt ended as ${answer}.`;
    else if (calm.lastReply === undefined) yield "A new prompt got no reply from the model.";
  },
};

/** Returns the first violation of each property that is broken. */
export function violationsOf(trace: TargetTrace): Violation[] {
  return findViolations(PROPERTIES, trace);
}

/** Yields the turns with no cancel, denial or second prompt. After those, correct agents differ in how a turn ends. */
function* undisturbed(turns: TargetTurn[]) {
  for (const { prompts, cancel, calls, lastReply: reply, shown } of turns) {
    const [{ text, answers }] = prompts;
    const isDisturbed = prompts.length > 1 || cancel || calls.values().some(({ isDenied }) => isDenied);
    if (!isDisturbed && reply && answers.length > 0) yield { text, answer: answers[0], reply, shown, calls };
  }
}

/** Whitespace is ignored, because agents trim and wrap the text that they show. */
const withoutSpaces = (text: string) => text.replace(/\s+/g, "");
