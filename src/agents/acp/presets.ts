// What is known of particular ACP agents, beyond what they negotiate.

import { type AgentSpec, productOf } from "../../config/agents.ts";
import type { Environment } from "../../system/environment.ts";
import type { Link } from "../outside/protocol.ts";
import { ASKING_ENVIRONMENT, tightenRules } from "./opencode.ts";

/** How a message gets into a running turn: by the steering extension, as a second prompt, or when the agent polls. */
export type Steering = "extension" | "prompt" | "poll";

export interface Preset {
  steering?: Steering;
  /** Set in every mode but `full`, so that a change between them starts it again. */
  askingEnvironment?: Environment;
  /** Runs before it starts, and gives more variables for it. */
  prepare?(link: Link): Promise<Environment>;
  /** It asks about a read only where a rule protects the file, such as `.env`, so the mode does not answer for the person. */
  guardsFiles?: boolean;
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
      guardsFiles: true,
      errorLog: {
        environment: { OPENCODE_PRINT_LOGS: "1", OPENCODE_LOG_LEVEL: "ERROR" },
        pattern: /message="stream error".* small=false .* error\.error="(?:AI_\w+: )?(.*)"/,
      },
      askingEnvironment: ASKING_ENVIRONMENT,
      prepare: tightenRules,
      loophole: "it runs the tools of its MCP servers and plugins without asking. Its subagents are off in this mode.",
    },
  ],
  ["qwen", { steering: "poll", loophole: TRUSTS_ITSELF }],
  ["gemini", { loophole: TRUSTS_ITSELF }],
]);

export function presetOf(spec: AgentSpec): Preset {
  return PRESETS.get(productOf(spec)) ?? { loophole: "the agent decides for itself which calls it asks about." };
}
