import { type AgentSpec, continuationKey } from "../../config/agents.ts";
import type { Driver, Workplace } from "../driver.ts";
import { Attachment } from "./attachment.ts";
import type { Protocol } from "./protocol.ts";
import { OutsideSession } from "./session.ts";

export function outsideDriver(spec: AgentSpec, protocol: Protocol): Driver {
  /** Starts the agent only to ask it something. */
  async function probe<T>(place: Workplace, ask: (attachment: Attachment) => Promise<T> | T): Promise<T> {
    const env = { ...place.env, ...spec.env };
    const attachment = new Attachment(protocol, { ...place, spec, env, mcpServers: [], isProbe: true });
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
      probe(place, (attachment) => attachment.configure({ model, thinking, mode })),
    open: (system) => new OutsideSession(spec.agent, protocol, system),
    describe: (place) =>
      probe(place, ({ connection }) => ({ ...connection.offer, capabilities: connection.capabilities })),
  };
}
