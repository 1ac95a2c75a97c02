import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "../../test/support/tool-context.ts";
import { realFiles } from "../system/files/files.ts";
import { endpointFor } from "./providers/providers.ts";
import { DEFAULT_SETTINGS } from "./schema.ts";
import { Secrets } from "./secrets/secrets.ts";
import { loadSettings } from "./settings.ts";

function load(content) {
  const path = join(scratchFolder(), "config.json");
  writeFileSync(path, content);
  return loadSettings(realFiles, path);
}

const SAMPLE = '{\n  // a comment\n  "defaults": { "model": "local/café", },\n}\n';

test.each([
  ["with comments and trailing commas", SAMPLE],
  ["with a byte order mark and CRLF", `\ufeff${SAMPLE.replaceAll("\n", "\r\n")}`],
  ["as UTF-16", Buffer.from(`\ufeff${SAMPLE}`, "utf16le")],
  ["as Latin-1", Buffer.from(SAMPLE, "latin1")],
])("settings saved %s are read", async (_, content) => {
  expect((await load(content)).defaults.model).toBe("local/café");
});

test.each(["", "// nothing yet\n"])("a file that holds %j means the defaults", async (content) => {
  expect(await load(content)).toEqual(DEFAULT_SETTINGS);
});

test.each([
  [
    '{\n"providers": {"a": {\n"api": "anthropic",\n"baseURL": "http://x"}}}',
    /line 4: "providers\.a\.baseURL" is not a setting.*baseUrl/,
  ],
  ['{\n"providers": {"a": {"api": "anthropic"}}}', /line 2: "providers\.a\.baseUrl" is missing/],
  ['{"defaults":\n{"mode": "yolo"}}', /line 2: "defaults\.mode" is wrong: .*"read"\|"ask"/],
  ['{"defaults": {}\n"host": {}}', /line 2: not valid JSON \(comma expected\)/],
  ["{“defaults”: {}}", /line 1: .*curly quotes/],
  ['{"permissions": {},\n"host": {},\n"permissions": {}}', /line 3: "permissions" stands twice, here and on line 1/],
  [
    '{"permissions": {\n"deny": [],\n"d\\u0065ny": []}}',
    /line 3: "permissions\.deny" stands twice, here and on line 2/,
  ],
  ['{"fallback": [{"mode": "ask"}, {"mode": "read",\n"mode": "full"}]}', /line 2: "fallback\.1\.mode" .* on line 1/],
  ["[]", /line 1: the file is wrong/],
])("a mistake is named with its line and key: %j", async (content, message) => {
  await expect(load(content)).rejects.toThrow(message);
});

test("a key pasted in place of its variable's name is not repeated in the error", async () => {
  const error = await load(
    '{"providers": {"a": {"api": "anthropic", "baseUrl": "http://x", "apiKeyEnv": "sk-secret-1"}}}',
  ).catch((e) => e);
  expect(error.message).toMatch(/apiKeyEnv.*not the key itself/);
  expect(error.message).not.toContain("sk-secret");
});

test.each([
  [undefined, "http://127.0.0.1:11434/v1"],
  ["0.0.0.0", "http://127.0.0.1:11434/v1"],
  [":9000", "http://127.0.0.1:9000/v1"],
  ["box", "http://box:11434/v1"],
  ["https://box/v1/", "https://box/v1"],
])("OLLAMA_HOST=%s means %s", (OLLAMA_HOST, baseUrl) => {
  expect(endpointFor("ollama/org/model:7b", DEFAULT_SETTINGS, { OLLAMA_HOST })).toMatchObject({
    baseUrl,
    model: "org/model:7b",
  });
});

test("the keys that the voice settings name are hidden too", () => {
  const secrets = new Secrets();
  const voice = { backend: "cascade", apiKeyEnv: "A", speech: { apiKeyEnv: "B" }, transcription: { apiKeyEnv: "C" } };
  secrets.learn({ A: "sk-11111111", B: "sk-22222222", C: "sk-33333333" }, { ...DEFAULT_SETTINGS, voice });
  expect(secrets.hide("sk-11111111 sk-22222222 sk-33333333")).toBe("[hidden A] [hidden B] [hidden C]");
});

test("keys are hidden, placeholders are not, and a stream holds back what could begin a key", () => {
  const secrets = new Secrets();
  secrets.learn({ A_API_KEY: "sk-12345678\n", B_API_KEY: "ollama", OTHER: "sk-87654321" }, DEFAULT_SETTINGS);
  expect(secrets.hide({ text: ["sk-12345678 ollama sk-87654321"] })).toEqual({
    text: ["[hidden A_API_KEY] ollama sk-87654321"],
  });
  expect(["then sk-123", "then sk-9"].map((text) => secrets.unsafeTail(text))).toEqual([6, 0]);
});
