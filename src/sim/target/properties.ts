// What any ACP agent owes its editor. Each property yields a sentence for each way in which it is broken.

import { breaches, type Violation } from "../properties.ts";
import type { TargetStory, TargetTurn } from "./trace.ts";

const PROPERTIES: Record<string, (story: TargetStory) => Iterable<string>> = {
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
      // An error tells the user no lie.
      if (reply.finish === "length" && !reply.fault && answer !== "max_tokens" && answer !== "error")
        yield `The model's last reply met its output limit, but "${text}" ended as ${answer}.`;
    }
  },

  *"a whole reply is shown and ends the turn"({ turns, refusals }) {
    for (const { text, answer, reply, shown } of refusals.length > 0 ? [] : undisturbed(turns)) {
      if (reply.error || reply.fault || reply.calls || (reply.finish ?? "stop") !== "stop") continue;
      if (answer !== "end_turn") yield `The model finished its reply, but "${text}" ended as ${answer}.`;
      else if (!squeezed(shown).includes(squeezed(reply.text ?? "")))
        yield `The reply to "${text}" was not shown in full.`;
    }
  },

  *"a cancel is answered in time"({ turns }) {
    for (const {
      prompts: [{ text, answers }],
      cancel,
    } of turns) {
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

  // An agent may start a call as soon as it is whole. The harm is in forgetting it, since the model then asks again.
  *"no call from a broken reply runs unrecorded"({ effects, toldTags, stuck }) {
    for (const tag of stuck ? [] : effects.keys())
      if (tag.startsWith("doomed") && !toldTags.has(tag))
        yield `${tag} came in a reply that broke. It ran, and the model was never told.`;
  },

  *"a call's status only advances"({ slips }) {
    if (slips.backward) yield slips.backward;
  },

  // After a cancel, an error or a denial, an editor knows by itself that the call is over.
  *"every call ends"({ turns }) {
    for (const { text, answer, calls } of undisturbed(turns)) {
      for (const [id, { status }] of answer === "end_turn" ? calls : [])
        if (status === "pending" || status === "in_progress")
          yield `Call ${id} was still ${status} when "${text}" ended.`;
    }
  },

  *"no update follows the answer"({ slips }) {
    if (slips.late) yield slips.late;
  },

  *"every frame fits the schema"({ slips }) {
    if (slips.misfit) yield slips.misfit;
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

/** The first breach of each property that is broken. */
export function violationsOf(story: TargetStory): Violation[] {
  return breaches(PROPERTIES, story);
}

/** The turns whose end was up to the model alone. After a cancel, a denial or a second prompt, agents rightly differ. */
function* undisturbed(turns: TargetTurn[]) {
  for (const { prompts, cancel, calls, lastReply: reply, shown } of turns) {
    const [{ text, answers }] = prompts;
    const isDisturbed = prompts.length > 1 || cancel || calls.values().some(({ isDenied }) => isDenied);
    if (!isDisturbed && reply && answers.length > 0) yield { text, answer: answers[0], reply, shown, calls };
  }
}

/** Agents trim and wrap what they show. */
const squeezed = (text: string) => text.replace(/\s+/g, "");
