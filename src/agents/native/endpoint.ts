import { Failure } from "../../base/failure.ts";
import { factsOf, findModel } from "../../config/providers/discovery.ts";
import { type Endpoint, THINKING_LEVELS, type ThinkingLevel } from "../../config/providers/endpoint.ts";
import { ProviderProbe } from "../../config/providers/probe.ts";
import { endpointFor, resolveLabel } from "../../config/providers/providers.ts";
import type { Settings } from "../../config/schema.ts";
import type { Target } from "../../thread/events.ts";
import { NATIVE } from "../../thread/state.ts";
import type { AgentEnvironment, TurnContext } from "../driver.ts";

export type EndpointContext = Pick<AgentEnvironment, "system" | "settings" | "env">;

export async function defaultModel({ system, settings, env }: EndpointContext): Promise<string> {
  const { agent = NATIVE, model } = settings.defaults;
  return (agent === NATIVE ? model : undefined) ?? findModel(system, settings, env);
}

/**
 * Returns the endpoint for the model and thinking level in `target`, and throws if either cannot be used. Only a turn
 * passes `signal`, which also lets Tiller make a local server load the model, to learn its context window.
 */
export async function endpointOf(context: EndpointContext, target: Target, signal?: AbortSignal): Promise<Endpoint> {
  const { system, settings, env } = context;
  const thinking = thinkingOf(target, settings);
  const label = target.model ?? (await defaultModel(context));
  const endpoint = endpointFor(label, settings, env);
  const probe = new ProviderProbe(system, resolveLabel(label, settings, env).provider, env, signal);
  const facts = await factsOf(probe, endpoint.model, system.clock.now());
  // OpenRouter needs no known price, since it states the cost of each reply.
  return { ...endpoint, ...facts, thinking, isPriced: facts.tariff !== undefined || facts.dialect === "openrouter" };
}

function thinkingOf({ thinking }: Target, { defaults }: Settings): ThinkingLevel | undefined {
  const wanted = thinking ?? defaults.thinking;
  const level = THINKING_LEVELS.find((known) => known === wanted);
  // If the default agent is an outside one, the default level may be one of its own, so an unknown name is ignored.
  const isAnothers = thinking === undefined && (defaults.agent ?? NATIVE) !== NATIVE;
  if (level || wanted === undefined || isAnothers) return level;
  const [code, where] =
    thinking === undefined ? (["settings", ' in "defaults.thinking"'] as const) : (["usage", ""] as const);
  const problem = `The thinking level "${wanted}"${where} is unknown.`;
  throw new Failure(code, `${problem} Use one of: ${THINKING_LEVELS.join(", ")}.`);
}

export async function chooseEndpoint(turn: TurnContext): Promise<Endpoint> {
  const { system, settings } = turn;
  const { target } = turn.state();
  const endpoint = await endpointOf({ system, settings, env: turn.env() }, target, turn.signal);
  if (target.model === undefined) await turn.report({ type: "thread.configured", model: endpoint.label });
  if (turn.state().turn?.options.maxCost !== undefined && !endpoint.isPriced) {
    const fix = 'Give its "price" in the settings, or use --max-steps.';
    throw new Failure("settings", `The price of ${endpoint.label} is not known, so --max-cost cannot hold. ${fix}`);
  }
  return endpoint;
}
