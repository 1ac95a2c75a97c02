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
  /** Starts the agent only to ask it something. */
  async function probe<T>(
    place: AgentEnvironment,
    mode: Mode | undefined,
    ask: (attachment: AgentAttachment) => Promise<T> | T,
  ): Promise<T> {
    const env = { ...place.env, ...spec.env };
    const home = homeAt(place.home);
    // With no mode it is asked only what it offers, and makes no call that a rule could be about.
    const settings = mode ? place.settings : DEFAULT_SETTINGS;
    const court = { ...place, settings, env, home, mode: mode ?? "full", depth: 0, outputFolder: place.cwd };
    const restraint = await restrain(spec, court, protocol.restrain);
    const attachment = new AgentAttachment(protocol, { ...place, spec, env, restraint, mcpServers: [], isProbe: true });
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
    check: (place, { model, thinking, mode = "ask" }) =>
      probe(place, mode, (attachment) => attachment.configure({ model, thinking, mode })),
    open: (system) => new OutsideSession(spec.agent, protocol, system),
    describe: (place) =>
      probe(place, undefined, ({ connection }) => ({ ...connection.offer, capabilities: connection.capabilities })),
  };
}
