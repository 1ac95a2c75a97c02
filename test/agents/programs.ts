// The real agents, and the settings that make each of them work offline against the scripted model.
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { rgPath } from "@vscode/ripgrep";

const MODULES = join(import.meta.dirname, "programs/node_modules");
const PLATFORM = `${process.platform}-${process.arch}`;

/** Install scripts are not run, so two of the programs are only in their platform's package. */
const PROGRAMS_PATH = [
  join(MODULES, `@anthropic-ai/claude-code-${PLATFORM}`),
  join(MODULES, `opencode-${PLATFORM}/bin`),
  join(MODULES, ".bin"),
  // opencode and pi would otherwise download their own ripgrep.
  dirname(rgPath),
  dirname(process.execPath),
  "/usr/bin:/bin",
].join(":");

const both = (entry) => ["mock-a", "mock-b"].map(entry);

const SETUPS = {
  pi: (url, key) => ({
    env: { PI_OFFLINE: "1", PI_SKIP_VERSION_CHECK: "1", PI_TELEMETRY: "0" },
    files: {
      ".pi/agent/models.json": {
        providers: {
          mock: {
            baseUrl: `${url}/v1`,
            api: "openai-completions",
            apiKey: key,
            models: both((id) => ({ id, reasoning: true, input: ["text", "image"] })),
          },
        },
      },
      ".pi/agent/settings.json": {
        defaultProvider: "mock",
        defaultModel: "mock-a",
        enableInstallTelemetry: false,
        quietStartup: true,
        defaultTools: ["read", "bash", "edit", "write", "grep"],
      },
    },
  }),

  codex: (url, key) => ({
    env: { MOCK_API_KEY: key },
    files: {
      ".codex/config.toml": [
        'model = "mock-a"',
        'model_provider = "mock"',
        "check_for_update_on_startup = false",
        'web_search = "disabled"',
        "analytics.enabled = false",
        "feedback.enabled = false",
        "features = { plugins = false, apps = false, default_mode_request_user_input = true }",
        "tools.update_plan.enabled = true",
        "[model_providers.mock]",
        'name = "mock"',
        `base_url = "${url}/v1"`,
        'wire_api = "responses"',
        'env_key = "MOCK_API_KEY"',
        "",
      ].join("\n"),
    },
  }),

  claude: (url, key) => ({
    env: {
      ANTHROPIC_BASE_URL: url,
      ANTHROPIC_API_KEY: key,
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      DISABLE_TELEMETRY: "1",
      DISABLE_AUTOUPDATER: "1",
      DISABLE_ERROR_REPORTING: "1",
    },
    files: {},
  }),

  opencode: (url, key) => ({
    env: Object.fromEntries(
      ["AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"].map((part) => [
        `OPENCODE_DISABLE_${part}`,
        "1",
      ]),
    ),
    files: {
      ".config/opencode/opencode.json": {
        autoupdate: false,
        share: "disabled",
        model: "mock/mock-a",
        enabled_providers: ["mock"],
        provider: {
          mock: {
            npm: "@ai-sdk/openai-compatible",
            options: { baseURL: `${url}/v1`, apiKey: key },
            models: Object.fromEntries(
              both((id) => [id, { modalities: { input: ["text", "image"], output: ["text"] } }]),
            ),
          },
        },
      },
    },
  }),

  qwen: (url, key) => ({
    env: { OPENAI_API_KEY: key },
    files: {
      ".qwen/settings.json": {
        general: { enableAutoUpdate: false },
        privacy: { usageStatisticsEnabled: false },
        telemetry: { enabled: false },
        security: { auth: { selectedType: "openai" } },
        model: { name: "mock-a" },
        memory: { enableManagedAutoMemory: false },
        ui: { enableFollowupSuggestions: false },
        modelProviders: {
          openai: both((id) => ({
            id,
            baseUrl: `${url}/v1`,
            envKey: "OPENAI_API_KEY",
            generationConfig: { modalities: { image: true } },
          })),
        },
      },
    },
  }),

  gemini: (url, key) => ({
    env: { GEMINI_API_KEY: key, GOOGLE_GEMINI_BASE_URL: url, GEMINI_CLI_TRUST_WORKSPACE: "true" },
    files: {
      ".gemini/settings.json": {
        general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
        privacy: { usageStatisticsEnabled: false },
        telemetry: { enabled: false },
        security: { auth: { selectedType: "gemini-api-key" } },
        model: { name: "gemini-2.5-pro" },
      },
    },
  }),
};

export const AGENTS = Object.keys(SETUPS);

/** Writes an agent's settings into a throw-away home, and returns the variables that it needs. */
export function setUp(agent, home, url, key) {
  const { env, files } = SETUPS[agent](url, key);
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(home, path)), { recursive: true });
    writeFileSync(join(home, path), typeof content === "string" ? content : JSON.stringify(content));
  }
  return { ...env, HOME: home, PATH: PROGRAMS_PATH };
}
