import { type AgentSpec, continuationKey } from "../../config/agents.ts";
import { homeAt } from "../../config/home.ts";
import { DEFAULT_SETTINGS } from "../../config/schema.ts";
import type { Mode } from "../../thread/events.ts";
import type { AgentEnvironment, Driver } from "../driver.ts";
import { AgentAttachment } from "./attachment.ts";
import type { Protocol } from "./protocol.ts";
import { restrain } from "./restraint.ts";
import { OutsideSession } from "./session.ts";

export function outsideDriver(spec: AgentSpec, protocol: Protocol): Driver {
  /** Starts the agent only to query it, and ends it afterwards. */
  async function probe<T>(
    given: AgentEnvironment,
    mode: Mode | undefined,
    ask: (attachment: AgentAttachment) => Promise<T> | T,
  ): Promise<T> {
    const base = { ...given, env: { ...given.env, ...spec.env } };
    const home = homeAt(given.home);
    // Without a mode the agent is only asked for its options. It makes no calls, so the person's rules are left out.
    const settings = mode ? given.settings : DEFAULT_SETTINGS;
    const context = { ...base, settings, home, mode: mode ?? "full", depth: 0, outputFolder: given.cwd };
    const restraint = await restrain(spec, context, protocol.restrain);
    const attachment = new AgentAttachment(protocol, { ...base, spec, restraint, mcpServers: [], isProbe: true });
    try {
      await attachment.start();
      return await ask(attachment);
    } finally {
      await attachment.process.close();
    }
  }

  return {
    name: spec.driver,
    capabilities: protocol.capabilities(spec),
    keyFor: (env) => continuationKey(spec, env),
    verdict: ({ switchModel }) => (switchModel ? "next_turn" : "reject"),
    check: (context, { model, thinking, mode = "ask" }) =>
      probe(context, mode, (attachment) => attachment.configure({ model, thinking, mode })),
    open: (system) => new OutsideSession(spec.agent, protocol, system),
    describe: (context) =>
      probe(context, undefined, ({ connection }) => ({ ...connection.options, capabilities: connection.capabilities })),
  };
}
