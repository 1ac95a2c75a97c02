// What is made of names, schemas and entries, before any server runs.
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { parseSettings } from "../../config/settings.ts";
import { keysIn } from "./keys.ts";
import { prefixOf, toolNamer } from "./names.ts";
import { parametersOf } from "./parameters.ts";

const entry = (value) => parseSettings(`{"mcpServers": {\n"x": ${JSON.stringify(value)}}}`, "config").mcpServers.x;

test.each([
  [
    { type: "stdio", command: "npx", args: ["-y", 1], alwaysAllow: [] },
    { command: "npx", args: ["-y", "1"] },
  ],
  [
    { type: "local", command: ["npx", "-y"], timeout: 60 },
    { type: "stdio", args: ["-y"], timeoutSeconds: 60 },
  ],
  [
    { type: "streamable-http", url: "u", timeout: 60_000 },
    { type: "http", url: "u", timeoutSeconds: 60 },
  ],
  [{ serverUrl: "u" }, { type: "http", url: "u" }],
  [{ enabled: false }, { type: "disabled" }],
  [{ command: "npx", disabled: true }, { type: "disabled" }],
])("the entry %j is understood", (given, meaning) => expect(entry(given)).toMatchObject(meaning));

test.each([
  [{ comand: "npx" }, '"mcpServers.x" is wrong: expected a "command" or a "url".'],
  [{ type: "http", command: "npx" }, '"mcpServers.x" is wrong: expected a "url".'],
  [{ command: "npx", args: "-y" }, '"mcpServers.x.args" is wrong: expected array'],
  [{ command: "npx", env: { A: "\0" } }, '"mcpServers.x.env.A" is wrong: expected'],
])("the mistake in %j is named", (given, words) => expect(() => entry(given)).toThrow(`config, line 2: ${words}`));

test("what looks like a key is hidden, and paths, ids and ordinary words are not", () => {
  const secret = { Authorization: "Bearer abc12345", GH_PAT: "p4t", X: "a1".repeat(12), DB: "pg://me:s3cr3t@db/x" };
  const plain = {
    KEY_FILE: "/home/me/key.json",
    TEAM_ID: "a1".repeat(13),
    GIT_AUTHOR: "A Person",
    IMAGE: "a-long-name-of-a-package-v2",
  };
  const keys = keysIn({
    given: Object.entries({
      ...secret,
      ...plain,
      MAX_TOKENS: "10000000",
      AWS_SECRET: '/a+b"',
      HEADERS: '{"A": "Bearer t0k"}',
    }),
  });
  expect([...new Set(keys)]).toEqual(["abc12345", "p4t", "a1".repeat(12), "s3cr3t", '/a+b"', '/a+b\\"', "t0k"]);
});

test("names are legal, unique and short, whatever servers and tools are called", async () => {
  const name = fc.oneof(
    fc.string({ unit: fc.constantFrom("a", "_", ".", "é"), maxLength: 4 }),
    fc.string({ unit: "binary", maxLength: 3 }).map((end) => "a".repeat(70) + end),
  );
  const check = fc.property(fc.uniqueArray(name), fc.uniqueArray(name), (servers, tools) => {
    const names = servers.flatMap((server) => tools.map(toolNamer(prefixOf(server, servers), tools)));
    expect(names.filter((made) => !/^mcp__[\w-]{1,59}$/.test(made))).toEqual([]);
    expect(new Set(names).size).toBe(servers.length * tools.length);
  });
  await fc.assert(check, { seed: 1 });
  expect(toolNamer(prefixOf("my notes", ["my notes"]), ["get.note"])("get.note")).toBe("mcp__my_notes__get_note");
});

const object = (properties, more = {}) => ({ type: "object", properties, ...more });
const text = { type: "string" };

test("an ordinary schema is passed on as it is", () => {
  const schema = object(
    {
      city: { type: "string", description: "Where", enum: ["Oslo"], default: "Oslo", pattern: "^[A-Z].*$" },
      days: { type: "array", items: { type: ["integer", "null"], minimum: 1 }, maxItems: 3 },
    },
    { required: ["city"], additionalProperties: false },
  );
  expect(parametersOf({ $schema: "http://json-schema.org/draft-07/schema#", ...schema })).toEqual(schema);
});

test.each([
  ["none", undefined, object({})],
  ["a list with no items", object({ a: { type: "array" } }), object({ a: { type: "array", items: {} } })],
  [
    "a tuple",
    object({ a: { type: "array", items: [text] } }),
    object({ a: { type: "array", items: { anyOf: [text] } } }),
  ],
  [
    "an early draft",
    object({ a: { type: "any", required: true, exclusiveMinimum: true }, b: true }, { required: ["gone"] }),
    object({ a: {}, b: {} }, { required: ["a"] }),
  ],
  [
    "alternatives at the top",
    { oneOf: [object({ a: text, k: { const: 1 } }), { allOf: [object({ b: text }), object({ k: { const: 2 } })] }] },
    object({ a: text, b: text, k: { anyOf: [{ const: 1 }, { const: 2 }] } }),
  ],
  [
    "references that loop or lead nowhere",
    {
      $ref: "#/$defs/n",
      $defs: { t: text, n: object({ t: { $ref: "#/$defs/t" }, n: { $ref: "#/$defs/n" }, x: { $ref: "x" } }) },
    },
    object({ t: text, n: {}, x: {} }),
  ],
  [
    "a pattern of one dialect, and half a character",
    object({ a: { description: "\ud83d", pattern: "\\p{L}" } }),
    object({ a: { description: "\ufffd It must match \\p{L}" } }),
  ],
  [
    "a name that Anthropic refuses",
    object({ $top: text }, { required: ["$top"], additionalProperties: false }),
    object({}, { description: 'It also takes: {"$top":{"type":"string"}}' }),
  ],
])("a schema with %s is repaired", (_, given, repaired) => expect(parametersOf(given)).toEqual(repaired));

test("a schema that would grow without bound stays small, and keeps its own arguments", () => {
  const level = (next) =>
    object(Object.fromEntries([..."abcdefghij"].map((key) => [key, { $ref: `#/$defs/${next}` }])));
  const parameters = parametersOf({
    ...object({ tree: level(0), last: text }),
    $defs: Array.from({ length: 30 }, (_, index) => level(index + 1)),
  });
  expect(JSON.stringify(parameters).length).toBeLessThanOrEqual(32_000);
  expect(parameters.properties).toMatchObject({ tree: { type: "object" }, last: text });
});
