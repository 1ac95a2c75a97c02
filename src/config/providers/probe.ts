// Asks a provider's server about its models. A missing or malformed answer is no error: the facts stay unknown.

import type { Environment } from "../../base/environment.ts";
import { isRecord, type Json, type JsonObject, parseObject } from "../../base/json.ts";
import { patient } from "../../system/clock.ts";
import { readText } from "../../system/network/http.ts";
import type { System } from "../../system/system.ts";
import type { LocalServer } from "./presets.ts";
import { keyOf, type Provider } from "./providers.ts";

const PROBE_LIMIT_MS = 2000;
const LOAD_LIMIT_MS = 300_000;
const MAX_LIST_BYTES = 4 * 1024 * 1024;

/** Maps the `owned_by` field of a listed model to the local server that writes that value. */
const OWNERS = new Map<Json | undefined, LocalServer>([
  ["library", "ollama"],
  ["organization_owner", "lmstudio"],
  ["llamacpp", "llamacpp"],
  ["vllm", "vllm"],
]);

export type Network = Pick<System, "http" | "clock">;

export interface ListedModel {
  id: string;
  contextWindow?: number;
  server?: LocalServer;
}

/** Caches each answer, so that questions about several models cost one request. */
export class ProviderProbe {
  readonly provider: Provider;
  readonly #system: Network;
  readonly #env: Environment;
  readonly #signal: AbortSignal | undefined;
  readonly #answers = new Map<string, Promise<JsonObject | undefined>>();

  /** Pass `signal` only for a turn that is about to use the model. It allows the probe to load that model. */
  constructor(system: Network, provider: Provider, env: Environment, signal?: AbortSignal) {
    this.provider = provider;
    this.#system = system;
    this.#env = env;
    this.#signal = signal;
  }

  /** Returns the server's chat models, or undefined if it does not answer with a list. */
  async models(): Promise<ListedModel[] | undefined> {
    const { api, baseUrl } = this.provider;
    if (api !== "openai-chat" && api !== "openai-responses") return undefined;
    const list = (await this.#get(baseUrl.replace(/\/*(\?|$)/, "/models$1")))?.data;
    // Ollama answers with null if it has no models.
    if (list !== null && !Array.isArray(list)) return undefined;
    return recordsIn(list).flatMap(({ id, owned_by, context_length, context_window, max_model_len, meta }) => {
      if (typeof id !== "string" || /embed|rerank/i.test(id)) return [];
      const stated = context_length ?? context_window ?? max_model_len ?? (isRecord(meta) ? meta.n_ctx : undefined);
      return [{ id, contextWindow: tokens(stated), server: OWNERS.get(owned_by) }];
    });
  }

  /** Returns the window that the model runs with, which is often far smaller than the one it was trained for. */
  async runningWindow(server: LocalServer, model: string): Promise<number | undefined> {
    const root = this.provider.baseUrl.replace(/\/v1$/, "");
    switch (server) {
      case "ollama":
        return this.#ollamaWindow(root, model);
      case "lmstudio": {
        const listed = recordsIn((await this.#get(`${root}/api/v0/models`))?.data);
        return tokens(listed.find(({ id }) => id === model)?.loaded_context_length);
      }
      case "llamacpp": {
        const props = await this.#get(`${root}/props?${new URLSearchParams({ model, autoload: "false" })}`);
        const settings = props?.default_generation_settings;
        return isRecord(settings) ? tokens(settings.n_ctx) : undefined;
      }
      case "vllm":
        return undefined;
    }
  }

  /**
   * Returns a model's context window in Ollama, which silently truncates a longer prompt. Ollama chooses the window
   * when it loads the model, so for a turn this loads the model first.
   */
  async #ollamaWindow(root: string, model: string): Promise<number | undefined> {
    const windowIn = (running: JsonObject | undefined) => {
      const found = recordsIn(running?.models).find(({ name }) => name === model || name === `${model}:latest`);
      return tokens(found?.context_length);
    };
    const running = await this.#get(`${root}/api/ps`);
    if (running === undefined || this.#signal === undefined || windowIn(running)) return windowIn(running);
    // A request with no prompt only loads the model.
    await this.#ask(`${root}/api/generate`, LOAD_LIMIT_MS, { model, stream: false });
    return windowIn(await this.#ask(`${root}/api/ps`, PROBE_LIMIT_MS));
  }

  #get(url: string): Promise<JsonObject | undefined> {
    const answer = this.#answers.get(url) ?? this.#ask(url, PROBE_LIMIT_MS);
    this.#answers.set(url, answer);
    return answer;
  }

  async #ask(url: string, limitMs: number, body?: JsonObject): Promise<JsonObject | undefined> {
    const { http, clock } = this.#system;
    const key = keyOf(this.provider, this.#env);
    const limit = new AbortController();
    const cancel = patient(clock).after(limitMs, () => limit.abort());
    try {
      const response = await http({
        method: body ? "POST" : "GET",
        url,
        headers: {
          ...(key && { authorization: `Bearer ${key}` }),
          ...(body && { "content-type": "application/json" }),
        },
        body: body && JSON.stringify(body),
        env: this.#env,
        signal: this.#signal ? AbortSignal.any([limit.signal, this.#signal]) : limit.signal,
      });
      const text = await readText(response.body, MAX_LIST_BYTES);
      return response.status === 200 ? parseObject(text) : undefined;
    } catch {
      this.#signal?.throwIfAborted();
      return undefined;
    } finally {
      cancel();
    }
  }
}

function recordsIn(list: Json | undefined): JsonObject[] {
  return Array.isArray(list) ? list.flatMap((item) => (isRecord(item) ? [item] : [])) : [];
}

function tokens(value: Json | undefined): number | undefined {
  return typeof value === "number" && Number.isSafeInteger(value) && value > 0 ? value : undefined;
}
