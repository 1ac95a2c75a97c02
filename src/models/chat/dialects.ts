// Adds the fields that each kind of server needs beyond the standard chat format.
import type { Endpoint, ThinkingLevel } from "../../config/providers/endpoint.ts";

const NEAREST_OF_THREE = { minimal: "low", low: "low", medium: "medium", high: "high", xhigh: "high", max: "high" };
/** The higher levels have no budget, so the model's own limit applies. */
const BUDGET_TOKENS: Partial<Record<ThinkingLevel, number>> = { minimal: 512, low: 2048, medium: 8192, high: 24_576 };

export function dialectFields({ dialect, model, thinking }: Endpoint): object {
  // Unlike other models, Claude caches nothing unless it is asked to.
  const isCached = dialect === "openrouter" && model.includes("anthropic/");
  return {
    ...(thinking && thinkingFields(dialect, thinking)),
    ...(isCached && { cache_control: { type: "ephemeral" } }),
  };
}

function thinkingFields(dialect: Endpoint["dialect"], level: ThinkingLevel): object {
  const isOn = level !== "off";
  const effort = isOn ? level : "none";
  const coarse = isOn ? NEAREST_OF_THREE[level] : undefined;
  switch (dialect) {
    case "openrouter":
      return { reasoning: { effort } };
    case "deepseek":
      return isOn ? { thinking: { type: "enabled" }, reasoning_effort: effort } : { thinking: { type: "disabled" } };
    case "dashscope":
      return { enable_thinking: isOn, thinking_budget: BUDGET_TOKENS[level] };
    // These servers pass the fields to the model's chat template, which reads one or the other.
    case "llamacpp":
    case "vllm":
      return { chat_template_kwargs: { enable_thinking: isOn, reasoning_effort: coarse } };
    case "ollama":
    case "lmstudio":
      return { reasoning_effort: coarse ?? effort };
    default:
      return { reasoning_effort: effort };
  }
}
