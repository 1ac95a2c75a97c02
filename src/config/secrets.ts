import type { Environment } from "../system/environment.ts";
import { mapStrings } from "../thread/json.ts";
import type { Settings } from "./schema.ts";

const KEY_VARIABLE = /(^|_)API_?KEY$|^(ANTHROPIC_AUTH|CLAUDE_CODE_OAUTH)_TOKEN$/;
// Local servers take any word as a key. Hiding such a word wherever it stands would garble ordinary files.
const PLACEHOLDER = /^(.{0,7}|[a-z]{0,12}|lm-studio|not-needed|(sk-)?no-key-required)$/i;
const SECRET_VARIABLE =
  /(^|_)(SECRETS?|CREDENTIALS?|PASSPHRASE)(_|$)|(TOKEN|PASSWORD|PASSWD|_(KEY|PASS|PWD|PAT|AUTH))$/i;
/** These lead to programs that act with their owner's rights. */
const AGENT_VARIABLE =
  /^(SSH_(AUTH_SOCK|AGENT_PID)|GPG_AGENT_INFO|DBUS_\w+|(DOCKER|CONTAINER)_HOST|(WAYLAND_)?DISPLAY|XAUTHORITY|XDG_RUNTIME_DIR|TMUX|WSL_INTEROP|VSCODE_\w*IPC\w*|OP_SESSION_\w+|BW_SESSION|AWS_ACCESS_KEY_ID)$/;
const ADDRESS_WITH_PASSWORD = /:\/\/[^\s/:@]*:[^\s/@]+@/;

/** Whether an environment variable is one that holds a provider's key. */
function holdsKey(variable: string, { providers, search, voice }: Settings): boolean {
  const users = [...Object.values(providers), search, voice, voice?.transcription, voice?.speech];
  return (
    KEY_VARIABLE.test(variable) || users.some((user) => user && "apiKeyEnv" in user && user.apiKeyEnv === variable)
  );
}

/** For a sandboxed command. `hide` knows the keys that the host has met, under whatever name they stand here. */
export function withoutSecrets(env: Environment, settings: Settings, hide: (text: string) => string): Environment {
  const isKept = ([name, value = ""]: [string, string | undefined]) => {
    if (holdsKey(name, settings) || hide(value) !== value) return false;
    // With the network on, nothing is reached without the proxy.
    if (settings.sandbox.keepEnv.includes(name) || (settings.sandbox.network && /_proxy$/i.test(name))) return true;
    return !SECRET_VARIABLE.test(name) && !AGENT_VARIABLE.test(name) && !ADDRESS_WITH_PASSWORD.test(value);
  };
  return Object.fromEntries(Object.entries(env).filter(isKept));
}

/** The keys that the host has met, so that none is ever stored or shown. */
export class Secrets {
  /** Key and what stands in for it, longest key first: one key may hold another. */
  #known: [key: string, mask: string][] = [];

  learn(env: Environment, settings: Settings): void {
    for (const [name, value] of Object.entries(env)) {
      if (!holdsKey(name, settings)) continue;
      const key = value?.trim() ?? "";
      if (PLACEHOLDER.test(key) || this.#known.some(([known]) => known === key)) continue;
      this.#known.push([key, `[hidden ${name}]`]);
      this.#known.sort(([a], [b]) => b.length - a.length);
    }
  }

  /** Also from the variables that the settings give to each agent. */
  learnWithAgents(env: Environment, settings: Settings): void {
    this.learn(env, settings);
    for (const agent of Object.values(settings.agents)) this.learn(agent.env ?? {}, settings);
  }

  hide<T>(value: T): T {
    if (this.#known.length === 0 || !this.#holdsKey(value)) return value;
    return mapStrings(value, (text) =>
      this.#known.reduce((rest, [key, mask]) => rest.replaceAll(key, () => mask), text),
    );
  }

  /** Nearly nothing does, and looking costs far less than copying. */
  #holdsKey(value: unknown): boolean {
    if (typeof value === "string") return this.#known.some(([key]) => value.includes(key));
    if (typeof value !== "object" || value === null) return false;
    for (const name in value) if (this.#holdsKey(name) || this.#holdsKey(Reflect.get(value, name))) return true;
    return false;
  }

  /** The stand-in that a text holds, if any. */
  maskIn(text: string): string | undefined {
    return this.#known.find(([, mask]) => text.includes(mask))?.[1];
  }

  /** How many characters at the end of streaming text could be the start of a key, and so must wait. */
  unsafeTail(text: string): number {
    let longest = 0;
    for (const [key] of this.#known) {
      for (let length = Math.min(key.length - 1, text.length); length > longest; length--) {
        if (text.endsWith(key.slice(0, length))) longest = length;
      }
    }
    return longest;
  }
}
