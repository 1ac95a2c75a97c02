import type { Offer } from "../../api/api.ts";
import { findModel, listModels } from "../../config/discovery.ts";
import type { Endpoint } from "../../config/endpoint.ts";
import { endpointFor, providersOf, VENDORS } from "../../config/providers.ts";
import type { Target } from "../../thread/events.ts";
import { NATIVE } from "../../thread/state.ts";
import type { Workplace } from "../driver.ts";

type Place = Pick<Workplace, "system" | "settings" | "env">;

export async function defaultModel({ system, settings, env }: Place): Promise<string> {
  const { agent = NATIVE, model } = settings.defaults;
  return (agent === NATIVE ? model : undefined) ?? findModel(system, settings, env);
}

/** Throws unless the target's model can be called, at the target's thinking level. */
export async function endpointOf(place: Place, { model }: Target): Promise<Endpoint> {
  return endpointFor(model ?? (await defaultModel(place)), place.settings, place.env);
}

/** The models of every provider that has its key: those in the settings, else those that it lists. */
export async function nativeOffer(place: Place): Promise<Offer> {
  const { system, settings, env } = place;
  const usable = [...providersOf(settings, env)].filter(([, { apiKeyEnv }]) => !apiKeyEnv || env[apiKeyEnv]);
  const listing = usable.map(async ([name, provider]) => {
    const vendor = settings.providers[name] ? undefined : VENDORS.find((known) => known.name === name);
    // A vendor's list is long, and mostly not of models that can work with tools.
    if (vendor && !env[vendor.address]) return [`${name}/${vendor.model}`];
    const names = provider.models ? Object.keys(provider.models) : await listModels(system, provider, env);
    return (names ?? []).map((model) => `${name}/${model}`);
  });
  const [model, ...listed] = await Promise.all([defaultModel(place), ...listing]);
  // Throws when the key is missing.
  endpointFor(model, settings, env);
  const models = [...new Set([model, ...listed.flat()])].map((id) => ({ id, name: id, thinkingLevels: [] }));
  return {
    model,
    models,
    commands: [{ name: "compact", description: "Summarise the thread so far, to make room", hint: "what to keep" }],
  };
}
