import { settingsFor } from "../config/project/project.ts";
import { DEFAULT_MODE, type Settings } from "../config/schema.ts";
import { loadSettings } from "../config/settings.ts";
import type { Target } from "../thread/events.ts";
import { mergeTarget } from "../thread/rules/target.ts";
import { NATIVE } from "../thread/state.ts";
import type { Services } from "./services.ts";

/** Fills in the default agent and mode. The agent picks its own model, and may stay unset if no model is named. */
export function withDefaults(target: Target, { defaults }: Settings): Target {
  const agent = defaults.agent ?? ((target.model ?? defaults.model) ? NATIVE : undefined);
  return mergeTarget({ agent, mode: defaults.mode ?? DEFAULT_MODE }, target);
}

/** Returns undefined if the settings have a mistake, for callers that must go on. The next turn reports it. */
export function settingsIfValid({ system, home }: Services, cwd?: string): Promise<Settings | undefined> {
  const reading = cwd ? settingsFor(system.files, home, cwd) : loadSettings(system.files, home.settings);
  return reading.catch(() => undefined);
}
