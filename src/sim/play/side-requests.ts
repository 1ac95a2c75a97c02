// The model's replies to requests that are no step of a scenario: a subagent's, a spoken task's, and those for a summary.
import { AGENT_MODEL } from "../agent/faults.ts";
import type { ScriptedReply, SeenRequest } from "../model/script.ts";
import { EFFECT_TAG, ERRAND } from "../scenario/project.ts";
import { SPOKEN_TASK } from "../voice/properties.ts";
import { type Story, WRITES_SUMMARY } from "./story.ts";

/** Slow enough for a stop or a crash to come in the middle. */
const SLOWLY = { chunkChars: 8, chunkDelayMs: 10 };

export function replyAside({ model, tools, messages }: SeenRequest, story: Story): ScriptedReply | undefined {
  if (tools.length === 0 && model !== AGENT_MODEL) {
    story.tell("model", WRITES_SUMMARY);
    return { text: "The totals were looked into, and work goes on.", ...SLOWLY };
  }
  const task = messages[0]?.text ?? "";
  if (task.startsWith(SPOKEN_TASK)) {
    const isRisky = messages.at(-1)?.text.endsWith("with a command");
    return isRisky
      ? { calls: [{ name: "shell", input: { command: "echo hello" } }] }
      : { text: "It is all done now.", ...SLOWLY, chunkDelayMs: 300 };
  }
  if (!task.startsWith(ERRAND)) return undefined;
  const hasCalled = messages.some(({ role }) => role === "tool");
  story.tell("model", hasCalled ? "answers as a subagent" : "calls shell as a subagent");
  if (hasCalled) return { text: "The errand is done.", ...SLOWLY };
  return { calls: [{ name: "shell", input: { command: `echo ${task.match(EFFECT_TAG)} >> build.log; sleep 0.05` } }] };
}
