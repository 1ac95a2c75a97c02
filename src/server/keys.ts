import type { Environment } from "../base/environment.ts";
import { openHome } from "../config/home.ts";
import { DEFAULT_SETTINGS } from "../config/schema.ts";
import { Secrets } from "../config/secrets/secrets.ts";
import { loadSettings } from "../config/settings.ts";
import { realFiles } from "../system/files/files.ts";

/** For a client that writes a file of its own: hides the keys of its environment and settings, with no host. */
export async function keyHider(env: Environment): Promise<(text: string) => string> {
  const secrets = new Secrets();
  try {
    secrets.learnWithAgents(env, await loadSettings(realFiles, openHome(env).settings));
  } catch {
    // Without the settings, keys are still known by the usual names of their variables.
    secrets.learn(env, DEFAULT_SETTINGS);
  }
  return (text) => secrets.hide(text);
}
