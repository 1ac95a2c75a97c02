// What is known of particular ACP agents, beyond what they negotiate.
import { type AgentSpec, productOf } from "../../config/agents.ts";

/** How a message gets into a running turn: by the steering extension, as a second prompt, or when the agent polls. */
export type Steering = "extension" | "prompt" | "poll";

export interface Preset {
  steering?: Steering;
  /** Makes it ask, in every mode but `full`. */
  askingEnvironment?: Record<string, string>;
  loophole: string;
}

const TRUSTS_ITSELF = "it runs what its own settings allow, and commands that it holds to be harmless, without asking.";

const PRESETS = new Map<string | undefined, Preset>([
  [
    "opencode",
    {
      steering: "prompt",
      askingEnvironment: {
        OPENCODE_PERMISSION: JSON.stringify({ bash: "ask", edit: "ask", webfetch: "ask", websearch: "ask" }),
      },
      loophole: "it runs the tools of its MCP servers and plugins without asking.",
    },
  ],
  ["qwen", { steering: "poll", loophole: TRUSTS_ITSELF }],
  ["gemini", { loophole: TRUSTS_ITSELF }],
]);

export function presetOf(spec: AgentSpec): Preset {
  return PRESETS.get(productOf(spec)) ?? { loophole: "the agent decides for itself which calls it asks about." };
}
