import type { Settings } from "../config/schema.ts";
import { Failure } from "../thread/failure.ts";
import type { Driver } from "./driver.ts";
import { nativeDriver } from "./native/agent.ts";

export const DEFAULT_AGENT = "native";

export function driverFor(agent: string, _settings: Settings): Driver {
  if (agent === DEFAULT_AGENT) return nativeDriver;
  throw new Failure("settings", `There is no agent "${agent}" in this version. Use: --agent ${DEFAULT_AGENT}`);
}
