// Runs the checks of `tiller doctor`. It changes nothing, and starts no host.

import { existsSync } from "node:fs";
import type { Finding } from "../../api/admin.ts";
import type { Environment } from "../../base/environment.ts";
import { messageOf } from "../../base/failure.ts";
import { findAgents } from "../../config/agents.ts";
import type { Home } from "../../config/home.ts";
import { findModel } from "../../config/providers/discovery.ts";
import { LOCAL_SERVERS } from "../../config/providers/presets.ts";
import { type Network, ProviderProbe } from "../../config/providers/probe.ts";
import { endpointFor, keyOf, providersOf } from "../../config/providers/providers.ts";
import { DEFAULT_SETTINGS, type Settings } from "../../config/schema.ts";
import { loadSettings } from "../../config/settings.ts";
import { realClock } from "../../system/clock.ts";
import { realFiles } from "../../system/files/files.ts";
import { realHttp } from "../../system/network/http.ts";
import { proxyFor } from "../../system/network/proxy.ts";
import type { Offload } from "../../system/processes/offload.ts";
import { NATIVE } from "../../thread/state.ts";
import { databaseFindings, diskFinding } from "./disk.ts";
import { sandboxFinding } from "./sandbox.ts";

export async function examine(home: Home, env: Environment, offload: Offload): Promise<Finding[]> {
  const system = { clock: realClock, http: realHttp };
  let settings = DEFAULT_SETTINGS;
  let settingsFinding: Finding;
  try {
    settings = await loadSettings(realFiles, home.settings);
    const text = existsSync(home.settings) ? home.settings : `none, and none needed (${home.settings})`;
    settingsFinding = { topic: "Settings", status: "ok", text };
  } catch (error) {
    settingsFinding = { topic: "Settings", status: "problem", text: messageOf(error), fix: "Correct the file." };
  }
  const found = await findAgents(realFiles, settings, env);
  const [servers, model] = await Promise.all([
    localServers(system, settings, env),
    defaultModel(system, settings, env, found),
  ]);
  return [
    settingsFinding,
    ...(await databaseFindings(home, offload)),
    await diskFinding(home),
    await sandboxFinding(settings, env),
    ...keys(settings, env),
    ...proxy(env),
    ...servers,
    ...agents(settings, found),
    model,
  ];
}

function keys(settings: Settings, env: Environment): Finding[] {
  const providers = [...providersOf(settings, env)].sort(([, a], [, b]) => Number(!b.vendor) - Number(!a.vendor));
  return providers.flatMap(([name, provider]): Finding[] => {
    const { apiKeyEnv: key } = provider;
    if (key === undefined) return [];
    if (keyOf(provider, env)) return [{ topic: "Keys", status: "ok", text: `${key} is set, for ${name}` }];
    return [{ topic: "Keys", status: "gap", text: `${key} is not set`, fix: `Export it to use ${name} models.` }];
  });
}

function proxy(env: Environment): Finding[] {
  try {
    const origin = proxyFor(new URL("https://any.invalid"), env)?.origin;
    return origin ? [{ topic: "Proxy", status: "ok", text: `${origin}, for HTTPS` }] : [];
  } catch (error) {
    return [{ topic: "Proxy", status: "problem", text: messageOf(error) }];
  }
}

function localServers(system: Network, settings: Settings, env: Environment): Promise<Finding[]> {
  const providers = providersOf(settings, env);
  const topic = "Local servers";
  return Promise.all(
    LOCAL_SERVERS.map(async ({ name, title, address }): Promise<Finding> => {
      const provider = providers.get(name);
      const models = provider && (await new ProviderProbe(system, provider, env).models());
      const server = `${title} at ${URL.parse(provider?.baseUrl ?? "")?.host}`;
      if (models === undefined)
        return { topic, status: "gap", text: `no ${server}`, fix: `Start it, or set ${address}.` };
      if (models.length === 0) return { topic, status: "gap", text: `${server} has no model`, fix: "Load one in it." };
      return { topic, status: "ok", text: `${server}: ${models.map(({ id }) => `${name}/${id}`).join(", ")}` };
    }),
  );
}

function agents(settings: Settings, found: string[]): Finding[] {
  const topic = "Agents";
  const findings: Finding[] = [{ topic, status: "ok", text: "native, Tiller's own" }];
  const tryThem = "To try each of them, run: tiller agents";
  const install = "Install Claude Code, Codex, pi, opencode, Qwen Code or Gemini CLI.";
  if (found.length > 0) findings.push({ topic, status: "ok", text: found.join(", "), fix: tryThem });
  else findings.push({ topic, status: "gap", text: "no other is on PATH", fix: install });
  for (const { agent = NATIVE } of settings.fallback) {
    if (agent === NATIVE || found.includes(agent)) continue;
    findings.push({ topic, status: "gap", text: `the fallback ${agent} is not there`, fix: "It will be passed over." });
  }
  return findings;
}

async function defaultModel(system: Network, settings: Settings, env: Environment, found: string[]): Promise<Finding> {
  const topic = "Default model";
  const { agent = NATIVE } = settings.defaults;
  if (agent !== NATIVE) return { topic, status: "ok", text: `that of ${agent}, the default agent` };
  const model = settings.defaults.model ?? (await findModel(system, settings, env).catch(() => undefined));
  if (model === undefined && found[0] && !settings.defaults.agent) {
    const text = `that of ${found[0]}, which is the default agent until Tiller's own has a model`;
    return { topic, status: "ok", text };
  }
  if (model === undefined) {
    const fix = "Close one of the gaps above, or add a provider to the settings. `tiller demo` needs none.";
    return { topic, status: "problem", text: "none was found", fix };
  }
  try {
    return { topic, status: "ok", text: endpointFor(model, settings, env).label };
  } catch (error) {
    return { topic, status: "problem", text: messageOf(error) };
  }
}
