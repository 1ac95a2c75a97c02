import { settingsFor } from "../config/project/project.ts";
import { DEFAULT_MODE, type Settings } from "../config/schema.ts";
import { loadSettings } from "../config/settings.ts";
import type { Target } from "../thread/events.ts";
import { mergeTarget } from "../thread/rules/target.ts";
import { NATIVE } from "../thread/state.ts";
import type { Services } from "./services.ts";

/** The model is left to the agent, which knows where to look for one. With no model named, the agent may stay open too. */
export function withDefaults(target: Target, { defaults }: Settings): Target {
  const agent = defaults.agent ?? ((target.model ?? defaults.model) ? NATIVE : undefined);
  return mergeTarget({ agent, mode: defaults.mode ?? DEFAULT_MODE }, target);
}

/** For decisions that must be made even while the file holds a mistake. The next turn reports the mistake. */
export function settingsIfValid({ system, home }: Services, cwd?: string): Promise<Settings | undefined> {
  return (cwd ? settingsFor(system.files, home, cwd) : loadSettings(system.files, home.settings)).catch(
    () => undefined,
  );
}
