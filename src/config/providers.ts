// The providers that need no settings, and the way from a model's label to an endpoint.
import type { Environment } from "../system/environment.ts";
import { Failure } from "../thread/failure.ts";
import { type Endpoint, WIRE_FORMATS } from "./endpoint.ts";
import type { Provider, Settings } from "./schema.ts";

// Long, because a local model can take minutes to read a large prompt.
const DEFAULT_IDLE_SECONDS = 300;

export const VENDORS = [
  {
    name: "anthropic",
    api: "anthropic",
    key: "ANTHROPIC_API_KEY",
    address: "ANTHROPIC_BASE_URL",
    url: "https://api.anthropic.com",
    model: "claude-sonnet-5-5",
  },
  // Later OpenAI models take tools only through the Responses format.
  {
    name: "openai",
    api: "openai-chat",
    key: "OPENAI_API_KEY",
    address: "OPENAI_BASE_URL",
    url: "https://api.openai.com/v1",
    model: "gpt-5.5",
  },
] as const;

export const LOCAL_SERVERS = [
  { name: "ollama", title: "Ollama", address: "OLLAMA_HOST", port: 11434 },
  { name: "lmstudio", title: "LM Studio", address: "LMSTUDIO_HOST", port: 1234 },
  { name: "llamacpp", title: "llama.cpp", address: "LLAMACPP_HOST", port: 8080 },
] as const;

/** Every provider by name. One in the settings replaces a built-in one of the same name. */
export function providersOf(settings: Settings, env: Environment): Map<string, Provider> {
  const providers = new Map<string, Provider>();
  for (const { name, api, key, address, url } of VENDORS) {
    // A gateway or a local server at another address may need no key.
    const apiKeyEnv = env[address] && !env[key] ? undefined : key;
    providers.set(name, { api, baseUrl: env[address]?.trim() || url, apiKeyEnv });
  }
  for (const { name, address, port } of LOCAL_SERVERS) {
    providers.set(name, { api: "openai-chat", baseUrl: localAddress(env[address]?.trim() || "127.0.0.1", port) });
  }
  for (const [name, provider] of Object.entries(settings.providers)) providers.set(name, provider);
  return providers;
}

/** Takes what OLLAMA_HOST takes: a host, a host and port, or a whole address. */
function localAddress(value: string, port: number): string {
  const host = value
    .replace(/\/+$/, "")
    .replace(/\/v1$/, "")
    .replace(/^(0\.0\.0\.0)?(?=:\d+$|$)/, "127.0.0.1");
  if (host.includes("://")) return `${host}/v1`;
  return /:\d+$/.test(host) ? `http://${host}/v1` : `http://${host}:${port}/v1`;
}

export function endpointFor(label: string, settings: Settings, env: Environment): Endpoint {
  const providers = providersOf(settings, env);
  const [, name = "", model = ""] = /^([^/]+)\/(.+)$/s.exec(label) ?? [];
  const provider = providers.get(name);
  if (provider === undefined) {
    const known = [...providers.keys()].join(", ");
    throw new Failure("no_model", `The model "${label}" is unknown. Write PROVIDER/NAME, with one of: ${known}.`);
  }
  const api = WIRE_FORMATS.find((format) => format === provider.api);
  if (api === undefined) {
    const spoken = WIRE_FORMATS.join(" and ");
    throw new Failure("settings", `${label} uses the ${provider.api} format, and this version speaks ${spoken}.`);
  }
  if (!/^https?:$/.test(URL.parse(provider.baseUrl)?.protocol ?? "")) {
    throw new Failure("settings", `The address of ${name} in the environment must begin with http:// or https://.`);
  }
  const { apiKeyEnv: keyVariable, idleTimeoutSeconds = DEFAULT_IDLE_SECONDS } = provider;
  const key = keyVariable === undefined ? undefined : env[keyVariable]?.trim();
  if (keyVariable !== undefined && !key) {
    throw new Failure("missing_key", `${label} needs a key, and ${keyVariable} is not set.`);
  }
  return {
    label,
    source: `${api}:${name}`,
    api,
    baseUrl: provider.baseUrl.replace(/\/+$/, ""),
    model,
    keyVariable,
    key,
    ...provider.models?.[model],
    idleLimitMs: idleTimeoutSeconds * 1000,
  };
}
