// Finds out what each agent offers, by asking it.

import { join } from "node:path";
import { defaultAgent } from "../../agents/registry.ts";
import type { AgentInfo, AgentQuery } from "../../api/api.ts";
import { withoutMark } from "../../base/environment.ts";
import { reasonOf } from "../../base/failure.ts";
import { findAgents } from "../../config/agents.ts";
import { listCommands } from "../../config/markdown/slash-commands.ts";
import { settingsFor } from "../../config/project/project.ts";
import { DEFAULT_MODE } from "../../config/schema.ts";
import { ownedBy } from "../../system/system.ts";
import { NATIVE } from "../../thread/state.ts";
import { realFolder } from "../files/folders.ts";
import type { Services } from "../services.ts";
import { Quotas } from "../turn/quotas.ts";

export async function describeAgents(
  services: Services,
  { cwd, agent: wanted, ...query }: AgentQuery,
): Promise<AgentInfo[]> {
  const { home, secrets, driverFor } = services;
  const system = ownedBy(services.system, "probe");
  const env = withoutMark(query.env ?? services.env);
  const settings = await settingsFor(system.files, home, await realFolder(system.files, cwd));
  const empty = join(home.folder, "empty");
  const place = { system, settings, home: home.folder, cwd: query.inProject ? cwd : empty, env };
  if (!(await system.files.stat(empty)))
    await system.files.write(join(empty, ".keep"), new Uint8Array(), system.newId());
  secrets.learnWithAgents(env, settings);

  const describe = async (agent: string): Promise<AgentInfo> => {
    const driver = driverFor(agent, settings);
    const known = {
      agent,
      driver: driver.name,
      capabilities: driver.capabilities,
      mode: settings.defaults.mode ?? DEFAULT_MODE,
    };
    if (query.quick) return { ...known, models: [], commands: [] };
    try {
      const offer = await driver.describe(place);
      const model = (settings.defaults.agent === agent ? settings.defaults.model : undefined) ?? offer.model;
      const quotas = new Quotas(services);
      const limit = quotas.limitOn({ agent });
      const quota = offer.quota?.length ? offer.quota : quotas.windowsOf(agent);
      const written = await listCommands({ files: system.files, home: home.folder, cwd, env, agent });
      // The Markdown command is the one that a message would run.
      const commands = [...offer.commands.filter(({ name }) => !written.some((it) => it.name === name)), ...written];
      return { ...known, ...offer, model, commands, quota, spentUntil: limit?.isQuota ? limit.until : undefined };
    } catch (error) {
      return { ...known, models: [], commands: [], problem: reasonOf(error) };
    }
  };
  const agents =
    wanted === undefined
      ? [NATIVE, ...(await findAgents(system.files, settings, env))]
      : [wanted ?? (await defaultAgent(place))];
  return secrets.hide(await Promise.all(agents.map(describe)));
}
