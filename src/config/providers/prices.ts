// What models cost and how much they hold, from the list that is built in. It is never updated over the network.
import type { PriceOptions } from "@pydantic/genai-prices";
import type { Usage } from "../../thread/events.ts";
import type { ChatDialect } from "./presets.ts";

const MILLION = 1_000_000;
/** Few enough tokens to be in every model's lowest tier. */
const SAMPLE_TOKENS = 1000;
/** Models that only their makers run, so that they cost about the same wherever they are reached. */
const PROPRIETARY = /^(claude|gemini|grok|gpt-\d|o\d)/i;

/** The list's name for a vendor, and OpenRouter's for its models. */
const LISTED_AS: Partial<Record<ChatDialect, { providerId?: string; maker?: string }>> = {
  anthropic: { providerId: "anthropic" },
  openai: { providerId: "openai" },
  gemini: { providerId: "google", maker: "google" },
  openrouter: { providerId: "openrouter" },
  deepseek: { providerId: "deepseek" },
  dashscope: { maker: "qwen" },
};

/** In US dollars for a million tokens. */
export interface Price {
  input: number;
  output: number;
  cacheRead?: number;
  cacheWrite?: number;
}

export interface Tariff {
  /** What to show. A long prompt or the time of day may change it. */
  price: Pick<Price, "input" | "output">;
  costOf(usage: Usage, at: number): number;
}

export interface ModelFacts {
  contextWindow?: number;
  tariff?: Tariff;
}

export function flatTariff({ input, output, cacheRead = input, cacheWrite = input }: Price): Tariff {
  return {
    price: { input, output },
    costOf(usage) {
      const fresh = Math.max(0, usage.input - usage.cacheRead - usage.cacheWrite);
      const cached = usage.cacheRead * cacheRead + usage.cacheWrite * cacheWrite;
      return (fresh * input + cached + usage.output * output) / MILLION;
    },
  };
}

/** The list takes time and memory to load, so it is not loaded for a model that it cannot know. */
export async function lookUp(
  model: string,
  at: number,
  { dialect, baseUrl }: { dialect?: ChatDialect; baseUrl?: string } = {},
): Promise<ModelFacts> {
  const { providerId, maker } = (dialect && LISTED_AS[dialect]) ?? {};
  // Gateways put a maker in front of the name, and Claude Code a window behind it.
  const bare = model.replace(/^.*\//, "").replace(/\[\w+\]$/, "");
  const places: [string, PriceOptions][] = [];
  if (providerId) places.push([model, { providerId }]);
  else if (baseUrl?.startsWith("https:")) places.push([model, { providerApiUrl: baseUrl }]);
  if (PROPRIETARY.test(bare)) places.push([bare, {}]);
  if (places.length === 0 && maker === undefined) return {};

  const { calcPrice } = await import("@pydantic/genai-prices");
  const sample = { input_tokens: SAMPLE_TOKENS, output_tokens: SAMPLE_TOKENS };
  const [found] = places.flatMap(([name, place]) => {
    const quoted = calcPrice(sample, name, { ...place, timestamp: new Date(at) });
    return quoted ? [{ name, place, quoted }] : [];
  });
  // A model's window is the same at OpenRouter, and its price is not.
  const atRouter = maker ? calcPrice({}, `${maker}/${bare}`, { providerId: "openrouter" }) : undefined;
  const contextWindow = found?.quoted.model.context_window ?? atRouter?.model.context_window;
  if (found === undefined) return { contextWindow };

  const { name, place, quoted } = found;
  const perMillion = (dollars: number) => Number(((dollars * MILLION) / SAMPLE_TOKENS).toPrecision(6));
  const costOf = ({ input, output, cacheRead, cacheWrite }: Usage, time: number) => {
    const tokens = {
      // The list refuses counts that do not add up.
      input_tokens: Math.max(input, cacheRead + cacheWrite),
      output_tokens: output,
      cache_read_tokens: cacheRead,
      cache_write_tokens: cacheWrite,
    };
    return calcPrice(tokens, name, { ...place, timestamp: new Date(time) })?.total_price ?? 0;
  };
  const price = { input: perMillion(quoted.input_price), output: perMillion(quoted.output_price) };
  return { contextWindow, tariff: { price, costOf } };
}
