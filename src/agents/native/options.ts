import type { AgentOptions, ModelInfo } from "../../api/api.ts";
import { factsOf, modelsOf } from "../../config/providers/discovery.ts";
import { THINKING_LEVELS } from "../../config/providers/endpoint.ts";
import { ProviderProbe } from "../../config/providers/probe.ts";
import { endpointFor, keyOf, providersOf, resolveLabel } from "../../config/providers/providers.ts";
import { defaultModel, type EndpointContext } from "./endpoint.ts";

/** The models of every provider that has its key. The default comes first. */
export async function nativeOptions(place: EndpointContext): Promise<AgentOptions> {
  const { system, settings, env } = place;
  const model = await defaultModel(place);
  // Throws when the key is missing.
  endpointFor(model, settings, env);
  const chosen = resolveLabel(model, settings, env);
  const listing = [...providersOf(settings, env)].map(async ([name, provider]) => {
    if (provider.apiKeyEnv && !keyOf(provider, env)) return [];
    const inquiry = new ProviderProbe(system, provider, env);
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

async function describe(inquiry: ProviderProbe, provider: string, model: string, at: number): Promise<ModelInfo> {
  const { contextWindow, tariff } = await factsOf(inquiry, model, at);
  const id = `${provider}/${model}`;
  return { id, name: id, thinkingLevels: [...THINKING_LEVELS], contextWindow, price: tariff?.price };
}
