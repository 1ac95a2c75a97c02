import type { ModelInfo, Offer } from "../../api/api.ts";
import { factsOf, findModel, modelsOf } from "../../config/discovery.ts";
import { type Endpoint, THINKING_LEVELS, type ThinkingLevel } from "../../config/endpoint.ts";
import { Inquiry } from "../../config/inquiry.ts";
import { endpointFor, keyOf, providersOf, resolveLabel } from "../../config/providers.ts";
import type { Settings } from "../../config/schema.ts";
import type { Target } from "../../thread/events.ts";
import { Failure } from "../../thread/failure.ts";
import { NATIVE } from "../../thread/state.ts";
import type { Workplace } from "../driver.ts";

type Place = Pick<Workplace, "system" | "settings" | "env">;

export async function defaultModel({ system, settings, env }: Place): Promise<string> {
  const { agent = NATIVE, model } = settings.defaults;
  return (agent === NATIVE ? model : undefined) ?? findModel(system, settings, env);
}

/**
 * Throws unless the target's model can be called, at the target's thinking level.
 * A turn passes its signal, and a local server may then be made to load the model, to learn its window.
 */
export async function endpointOf(place: Place, target: Target, signal?: AbortSignal): Promise<Endpoint> {
  const { system, settings, env } = place;
  const thinking = thinkingOf(target, settings);
  const label = target.model ?? (await defaultModel(place));
  const endpoint = endpointFor(label, settings, env);
  const inquiry = new Inquiry(system, resolveLabel(label, settings, env).provider, env, signal);
  const facts = await factsOf(inquiry, endpoint.model, system.clock.now());
  // OpenRouter states the cost of each reply.
  return { ...endpoint, ...facts, thinking, isPriced: facts.tariff !== undefined || facts.dialect === "openrouter" };
}

function thinkingOf({ thinking }: Target, { defaults }: Settings): ThinkingLevel | undefined {
  const wanted = thinking ?? defaults.thinking;
  const level = THINKING_LEVELS.find((known) => known === wanted);
  // A default may be a word that only the default agent knows.
  const isAnothers = thinking === undefined && (defaults.agent ?? NATIVE) !== NATIVE;
  if (level || wanted === undefined || isAnothers) return level;
  const [code, where] =
    thinking === undefined ? (["settings", ' in "defaults.thinking"'] as const) : (["usage", ""] as const);
  throw new Failure(
    code,
    `The thinking level "${wanted}"${where} is unknown. Use one of: ${THINKING_LEVELS.join(", ")}.`,
  );
}

/** The models of every provider that has its key. The default comes first. */
export async function nativeOffer(place: Place): Promise<Offer> {
  const { system, settings, env } = place;
  const model = await defaultModel(place);
  // Throws when the key is missing.
  endpointFor(model, settings, env);
  const chosen = resolveLabel(model, settings, env);
  const listing = [...providersOf(settings, env)].map(async ([name, provider]) => {
    if (provider.apiKeyEnv && !keyOf(provider, env)) return [];
    const inquiry = new Inquiry(system, provider, env);
    const names = new Set([...(name === chosen.name ? [chosen.model] : []), ...(await modelsOf(inquiry))]);
    return Promise.all([...names].map((each) => describe(inquiry, name, each, system.clock.now())));
  });
  const models = (await Promise.all(listing)).flat();
  return {
    model,
    thinking: THINKING_LEVELS.find((level) => level === settings.defaults.thinking),
    models: models.toSorted((a, b) => Number(b.id === model) - Number(a.id === model)),
    commands: [{ name: "compact", description: "Summarise the thread so far, to make room", hint: "what to keep" }],
  };
}

async function describe(inquiry: Inquiry, provider: string, model: string, at: number): Promise<ModelInfo> {
  const { contextWindow, tariff } = await factsOf(inquiry, model, at);
  const id = `${provider}/${model}`;
  return { id, name: id, thinkingLevels: [...THINKING_LEVELS], contextWindow, price: tariff?.price };
}
