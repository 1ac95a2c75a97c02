import { expect, test } from "vitest";
import { hiddenSettings, withKeysOf, withoutKeys } from "./settings-keys.ts";

const SETTINGS = `{
  // It was sk-from-the-shell-41c7.
  "providers": { "local": { "apiKeyEnv": "LOCAL_API_KEY", "baseUrl": "http://me:Zx81-secret@127.0.0.1/v1" } },
  "agents": { "a": { "env": { "OPENAI_API_KEY": "sk-secret-1a2b3c", "EDITOR": "vi" } } },
  "mcpServers": {
    "web": { "headers": { "Authorization": "Bearer secret-4d5e", "X-Token": "\${TOKEN}", "Accept": "text/plain" } },
    "cli": { "args": ["--token", "secret-6f7a8b9c", "--api-key=secret-0d1e2f3a", "--port", "8080"] },
  },
}`;
const ENV = { SHELL_API_KEY: "sk-from-the-shell-41c7" };

test("keys leave the settings, and all else stays as it is written", () => {
  const saved = withoutKeys(SETTINGS, ENV);
  expect(saved).not.toMatch(/secret|41c7/);
  expect(saved).toMatch(/\/\/ It was.*"LOCAL_API_KEY".*@127.*"vi".*\$\{TOKEN\}.*text\/plain.*--api-key=.*"8080"/s);
  expect(hiddenSettings(saved)).toEqual([
    ...["providers.local.baseUrl", "agents.a.env.OPENAI_API_KEY", "mcpServers.web.headers.Authorization"],
    ...["mcpServers.cli.args.1", "mcpServers.cli.args.2"],
  ]);
});

test("they are filled in from the same settings of the home, unless the rest of the value differs", () => {
  const saved = withoutKeys(SETTINGS, {});
  expect(withKeysOf(SETTINGS, saved, {})).toBe(SETTINGS);
  const moved = SETTINGS.replace("127.0.0.1", "127.0.0.2");
  expect(hiddenSettings(withKeysOf(moved, saved, {}))).toEqual(["providers.local.baseUrl"]);
});
