// Answers the model requests that are not steps of a scenario: summaries, spoken tasks and subagents.
import { AGENT_MODEL } from "../agent/faults.ts";
import type { ScriptedReply, SeenRequest } from "../model/script.ts";
import { EFFECT_TAG, SUBAGENT_TASK } from "../scenario/project.ts";
import { SPOKEN_TASK } from "../voice/properties.ts";
import { type Trace, WRITES_SUMMARY } from "./trace.ts";

/** These replies stream slowly, so that a stop or a crash can interrupt them. */
const SLOWLY = { chunkChars: 8, chunkDelayMs: 10 };

export function replyToSideRequest({ model, tools, messages }: SeenRequest, trace: Trace): ScriptedReply | undefined {
  if (tools.length === 0 && model !== AGENT_MODEL) {
    trace.log("model", WRITES_SUMMARY);
    return { text: "The totals were looked into, and work goes on.", ...SLOWLY };
  }
  const task = messages[0]?.text ?? "";
  if (task.startsWith(SPOKEN_TASK)) {
    const isRisky = messages.at(-1)?.text.endsWith("with a command");
    return isRisky
      ? { calls: [{ name: "shell", input: { command: "echo hello" } }] }
      : { text: "It is all done now.", ...SLOWLY, chunkDelayMs: 300 };
  }
  if (!task.startsWith(SUBAGENT_TASK)) return undefined;
  const hasCalled = messages.some(({ role }) => role === "tool");
  trace.log("model", hasCalled ? "answers as a subagent" : "calls shell as a subagent");
  if (hasCalled) return { text: "The errand is done.", ...SLOWLY };
  return { calls: [{ name: "shell", input: { command: `echo ${task.match(EFFECT_TAG)} >> build.log; sleep 0.05` } }] };
}
