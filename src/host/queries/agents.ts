// Asks each agent for its models, commands and quota.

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
import { limitOn, quotaWindowsOf } from "../turn/quotas.ts";

export async function describeAgents(services: Services, query: AgentQuery): Promise<AgentInfo[]> {
  const { cwd, agent: wanted } = query;
  const { home, secrets, driverFor } = services;
  const system = ownedBy(services.system, "probe");
  const env = withoutMark(query.env ?? services.env);
  const settings = await settingsFor(system.files, home, await realFolder(system.files, cwd));
  const empty = join(home.folder, "empty");
  const workplace = { system, settings, home: home.folder, cwd: query.inProject ? cwd : empty, env };
  if (!(await system.files.stat(empty)))
    await system.files.write(join(empty, ".keep"), new Uint8Array(), system.newId());
  secrets.learnWithAgents(env, settings);

  const describe = async (agent: string): Promise<AgentInfo> => {
    const driver = driverFor(agent, settings);
    const mode = settings.defaults.mode ?? DEFAULT_MODE;
    const known = { agent, driver: driver.name, capabilities: driver.capabilities, mode };
    if (query.quick) return { ...known, models: [], commands: [] };
    try {
      const options = await driver.describe(workplace);
      const model = (settings.defaults.agent === agent ? settings.defaults.model : undefined) ?? options.model;
      const limit = limitOn(services, { agent });
      const quota = options.quota?.length ? options.quota : quotaWindowsOf(services, agent);
      const markdownCommands = await listCommands({ files: system.files, home: home.folder, cwd, env, agent });
      // If two commands share a name, a message runs the Markdown one, so only that one is listed.
      const commands = [
        ...options.commands.filter(({ name }) => !markdownCommands.some((it) => it.name === name)),
        ...markdownCommands,
      ];
      return { ...known, ...options, model, commands, quota, spentUntil: limit?.isQuota ? limit.until : undefined };
    } catch (error) {
      return { ...known, models: [], commands: [], problem: reasonOf(error) };
    }
  };
  const agents =
    wanted === undefined
      ? [NATIVE, ...(await findAgents(system.files, settings, env))]
      : [wanted ?? (await defaultAgent(workplace))];
  return secrets.hide(await Promise.all(agents.map(describe)));
}
