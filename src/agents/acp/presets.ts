// What is known of particular ACP agents, beyond what they negotiate.

import { type AgentSpec, productOf } from "../../config/agents.ts";
import type { Environment } from "../../system/environment.ts";
import { isRecord, parseObject } from "../../thread/json.ts";

/** How a message gets into a running turn: by the steering extension, as a second prompt, or when the agent polls. */
export type Steering = "extension" | "prompt" | "poll";

export interface Preset {
  steering?: Steering;
  /** Makes it ask, in every mode but `full`. */
  askingEnvironment?(given: Environment): Environment;
  loophole: string;
  /** For an agent that retries its model without a word: what makes it log each error, and the error in such a line. */
  errorLog?: { environment: Record<string, string>; pattern: RegExp };
}

const TRUSTS_ITSELF = "it runs what its own settings allow, and commands that it holds to be harmless, without asking.";

const PRESETS = new Map<string | undefined, Preset>([
  [
    "opencode",
    {
      steering: "prompt",
      errorLog: {
        environment: { OPENCODE_PRINT_LOGS: "1", OPENCODE_LOG_LEVEL: "ERROR" },
        pattern: /message="stream error".* small=false .* error\.error="(?:AI_\w+: )?(.*)"/,
      },
      askingEnvironment: askingOpencode,
      loophole: "it runs the tools of its MCP servers and plugins without asking. Its subagents are off in this mode.",
    },
  ],
  ["qwen", { steering: "poll", loophole: TRUSTS_ITSELF }],
  ["gemini", { loophole: TRUSTS_ITSELF }],
]);

export function presetOf(spec: AgentSpec): Preset {
  return PRESETS.get(productOf(spec)) ?? { loophole: "the agent decides for itself which calls it asks about." };
}

function askingOpencode({
  OPENCODE_PERMISSION: rules = "",
  OPENCODE_CONFIG_CONTENT: settings,
}: Environment): Environment {
  // A subagent's request never reaches the client, and would wait for ever.
  const asks = { bash: "ask", edit: "ask", webfetch: "ask", websearch: "ask", task: "deny" };
  const own = settings ? parseObject(settings) : {};
  // Without it, a denial ends the turn with its steering unread.
  const experimental = { ...(isRecord(own?.experimental) && own.experimental), continue_loop_on_deny: true };
  return {
    OPENCODE_PERMISSION: JSON.stringify({ ...parseObject(rules), ...asks }),
    OPENCODE_CONFIG_CONTENT: own ? JSON.stringify({ ...own, experimental }) : settings,
  };
}
