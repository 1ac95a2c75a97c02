import type { AgentSpec } from "../../config/agents.ts";
import type { Driver } from "../driver.ts";
import { Attachment } from "./attachment.ts";
import type { Protocol } from "./protocol.ts";
import { OutsideSession } from "./session.ts";

export function outsideDriver(spec: AgentSpec, protocol: Protocol): Driver {
  return {
    name: spec.driver,
    capabilities: protocol.capabilities(spec),
    open: (system) => new OutsideSession(spec.agent, protocol, system),
    async describe(place) {
      const env = { ...place.env, ...spec.env };
      const attachment = new Attachment(protocol, { ...place, spec, env, mcpServers: [], isProbe: true });
      try {
        await attachment.start();
        return { ...attachment.connection.offer, capabilities: attachment.connection.capabilities };
      } finally {
        await attachment.process.close();
      }
    },
  };
}
