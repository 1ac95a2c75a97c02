import type { AgentOptions, ModelInfo } from "../../api/api.ts";
import { factsOf, modelsOf } from "../../config/providers/discovery.ts";
import { THINKING_LEVELS } from "../../config/providers/endpoint.ts";
import { ProviderProbe } from "../../config/providers/probe.ts";
import { endpointFor, keyOf, providersOf, resolveLabel } from "../../config/providers/providers.ts";
import { defaultModel, type EndpointContext } from "./endpoint.ts";

/** Lists the models of every provider that has its API key or needs none. The default model comes first. */
export async function nativeOptions(context: EndpointContext): Promise<AgentOptions> {
  const { system, settings, env } = context;
  const model = await defaultModel(context);
  // The result is unused: `endpointFor` is called because it throws if the API key is missing.
  endpointFor(model, settings, env);
  const chosen = resolveLabel(model, settings, env);
  const listing = [...providersOf(settings, env)].map(async ([name, provider]) => {
    if (provider.apiKeyEnv && !keyOf(provider, env)) return [];
    const probe = new ProviderProbe(system, provider, env);
    const names = new Set([...(name === chosen.name ? [chosen.model] : []), ...(await modelsOf(probe))]);
    return Promise.all([...names].map((each) => describe(probe, name, each, system.clock.now())));
  });
  const models = (await Promise.all(listing)).flat();
  return {
    model,
    thinking: THINKING_LEVELS.find((level) => level === settings.defaults.thinking),
    models: models.toSorted((a, b) => Number(b.id === model) - Number(a.id === model)),
    commands: [{ name: "compact", description: "Summarise the thread so far, to make room", hint: "what to keep" }],
  };
}

async function describe(probe: ProviderProbe, provider: string, model: string, at: number): Promise<ModelInfo> {
  const { contextWindow, tariff } = await factsOf(probe, model, at);
  const id = `${provider}/${model}`;
  return { id, name: id, thinkingLevels: [...THINKING_LEVELS], contextWindow, price: tariff?.price };
}
