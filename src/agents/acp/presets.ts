// Presets hold what Tiller knows about particular ACP agents, beyond what they negotiate.

import type { Environment } from "../../base/environment.ts";
import { Failure } from "../../base/failure.ts";
import { type AgentSpec, productOf } from "../../config/agents.ts";
import { rulesOf } from "../../tools/permissions/rules.ts";
import type { AgentLink } from "../outside/protocol.ts";
import type { Restraint, RestraintTerms } from "../outside/restraint.ts";
import { restrainGemini } from "./gemini.ts";
import { restrainOpencode, tightenRules } from "./opencode.ts";
import { restrainQwen } from "./qwen.ts";

/** How a message reaches a running turn: by ACP's steering extension, as a second prompt, or when the agent polls. */
export type Steering = "extension" | "prompt" | "poll";

export interface Preset {
  steering?: Steering;
  restrain(terms: RestraintTerms): Promise<Restraint>;
  /** Runs before the agent starts, and returns more environment variables for it. */
  prepare?(link: AgentLink): Promise<Environment>;
  /** Files that the agent asks about even with its default settings. The mode alone does not allow reading them. */
  guardedFiles?: RegExp;
  /** Extracts the error from a line of the log, for an agent that retries its model silently. */
  errorLog?: RegExp;
}

const PRESETS: Record<string, Preset> = {
  opencode: {
    steering: "prompt",
    guardedFiles: /\.env(\.(?!example$)[^/]*)?$/,
    errorLog: /message="stream error".* small=false .* error\.error="(?:AI_\w+: )?(.*)"/,
    restrain: restrainOpencode,
    prepare: tightenRules,
  },
  qwen: { steering: "poll", restrain: restrainQwen },
  gemini: { restrain: restrainGemini },
};

export function presetOf(spec: AgentSpec): Preset {
  return PRESETS[productOf(spec) ?? ""] ?? { restrain: restrainUnknown };
}

/**
 * Throws if an unknown agent would have to ask before its calls, and `asksFirst` does not promise that it will. ACP
 * lets an agent choose which calls it asks about, and a sandbox can hide paths but cannot block a tool.
 */
async function restrainUnknown({ spec: { agent, asksFirst }, context }: RestraintTerms): Promise<Restraint> {
  const rule = rulesOf("deny", context).find(({ tool, pattern }) => !(pattern && ["read", "edit"].includes(tool)));
  if (asksFirst || (context.mode === "full" && rule === undefined)) return {};
  const [what, way] =
    context.mode === "full" ? [rule?.text, "Remove the rule"] : [`${context.mode} mode`, "Use --mode full"];
  throw new Failure(
    "settings",
    `${agent} cannot be held to ${what}, since Tiller knows no way to make it ask. ${way}. Or, if you have set it up ` +
      `to ask before each call, say so in the settings with "agents": { "${agent}": { "asksFirst": true } }.`,
  );
}
