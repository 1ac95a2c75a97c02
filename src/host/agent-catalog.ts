import type { Environment } from "../base/environment.ts";
import { Failure } from "../base/failure.ts";
import type { Settings } from "../config/schema.ts";
import type { AgentCatalog } from "../thread/rules/switching.ts";
import type { LiveThread } from "./live-thread.ts";
import type { Services } from "./services.ts";

/** Describes the agents under these settings and in this environment. */
export function agentCatalogFor(
  { driverFor }: Services,
  thread: LiveThread,
  settings: Settings,
  env: Environment,
): AgentCatalog {
  return {
    factsOf(agent) {
      try {
        const { name, keyFor, capabilities, verdict } = driverFor(agent, settings);
        return { driver: name, key: keyFor(env), capabilities, verdict };
      } catch (error) {
        if (error instanceof Failure) return error;
        throw error;
      }
    },
    get isSessionLive() {
      return thread.sessions.isLive;
    },
  };
}
