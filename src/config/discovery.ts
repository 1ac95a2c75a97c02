// Finds a model when the settings name none.

import type { Environment } from "../system/environment.ts";
import { readText } from "../system/http.ts";
import type { System } from "../system/system.ts";
import { Failure } from "../thread/failure.ts";
import { isRecord, parseObject } from "../thread/json.ts";
import { LOCAL_SERVERS, providersOf, VENDORS } from "./providers.ts";
import type { Provider, Settings } from "./schema.ts";

export type Network = Pick<System, "http" | "clock">;

const PROBE_LIMIT_MS = 2000;
const MAX_LIST_BYTES = 4 * 1024 * 1024;

/** The first of: a provider in the settings, a vendor's key or address in the environment, a local server. */
export async function findModel(system: Network, settings: Settings, env: Environment): Promise<string> {
  const providers = providersOf(settings, env);
  const firstModel = async (name: string) => {
    const provider = providers.get(name);
    const model = provider && (Object.keys(provider.models ?? {})[0] ?? (await listModels(system, provider, env))?.[0]);
    return model && `${name}/${model}`;
  };
  for (const name of Object.keys(settings.providers)) {
    const found = await firstModel(name);
    if (found) return found;
  }
  for (const { name, key, address, model } of VENDORS) {
    const listed = env[address] ? await firstModel(name) : undefined;
    if (env[key] || env[address]) return listed ?? `${name}/${model}`;
  }
  const local = (await Promise.all(LOCAL_SERVERS.map(({ name }) => firstModel(name)))).find(Boolean);
  if (local) return local;
  const keys = VENDORS.map(({ key }) => key).join(" or ");
  throw new Failure(
    "no_model",
    `No model was found. Set ${keys}, or start a local server. For more, run: tiller doctor`,
  );
}

/** The chat models that a server offers, or nothing when it does not answer with a list. */
export async function listModels(
  { http, clock }: Network,
  provider: Provider,
  env: Environment,
): Promise<string[] | undefined> {
  if (provider.api !== "openai-chat") return undefined;
  const key = provider.apiKeyEnv && env[provider.apiKeyEnv]?.trim();
  const limit = new AbortController();
  const cancel = clock.after(PROBE_LIMIT_MS, () => limit.abort());
  try {
    const url = `${provider.baseUrl.replace(/\/+$/, "")}/models`;
    const response = await http({
      method: "GET",
      url,
      headers: key ? { authorization: `Bearer ${key}` } : {},
      signal: limit.signal,
    });
    const list = parseObject(await readText(response.body, MAX_LIST_BYTES))?.data;
    // Ollama with nothing pulled answers with null.
    if (response.status !== 200 || (list !== null && !Array.isArray(list))) return undefined;
    const ids = (list ?? []).flatMap((model) => (isRecord(model) && typeof model.id === "string" ? [model.id] : []));
    return ids.filter((id) => !/embed|rerank/i.test(id));
  } catch {
    return undefined;
  } finally {
    cancel();
  }
}
