// What a release shows its users keeps working in every later release. surface.txt lists it.
//
// Commands, exit codes, routes, exports and MCP tools all count, because the program itself publishes them: in --help,
// the OpenAPI document, the type declarations and its list of tools. The fields of events, settings and the agents'
// tools count only where the manual shows them. See `isInManual`.
import { globSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import * as z from "zod";
import { settingsSchema } from "../../src/config/schema.ts";
import { EXIT } from "../../src/frontends/cli/exit.ts";
import { program } from "../../src/frontends/cli/program.ts";
import { TOOLS as MCP_TOOLS } from "../../src/frontends/mcp/tools.ts";
import { EventBody } from "../../src/thread/schemas/events.ts";
import { TOOLS } from "../../src/tools/registry.ts";
import { TOOL_SPECS as VOICE_TOOLS } from "../../src/voice/tools.ts";
import { webWorld } from "../support/web.ts";
import { ROOT, steps } from "../support/world.ts";

const FILE = join(ROOT, "test/surface.txt");

function commandsUnder(command, parent = "command") {
  const name = `${parent} ${command.name()}`;
  const flags = command.options.flatMap(({ short, long }) => [short, long].filter(Boolean));
  return [
    name,
    ...flags.map((flag) => `${name} ${flag}`),
    ...command.commands.flatMap((child) => commandsUnder(child, name)),
  ];
}

/** Returns the path of every key that a JSON Schema names, and of every string value that it allows. */
function keysOf(schema, path) {
  if (typeof schema !== "object") return [];
  const { properties = {}, items, additionalProperties, anyOf = [], oneOf = [], allOf = [] } = schema;
  const words = (schema.enum ?? [schema.const]).filter((word) => typeof word === "string");
  return [
    path,
    ...words.map((word) => `${path}=${word}`),
    ...Object.entries(properties).flatMap(([key, value]) => keysOf(value, `${path}.${key}`)),
    ...keysOf(items, path),
    ...keysOf(additionalProperties, `${path}.*`),
    ...[...anyOf, ...oneOf, ...allOf].flatMap((choice) => keysOf(choice, path)),
  ];
}

/** The failure codes are listed once, and not under each field that holds one. */
const isRepeat = (line) => /\.(reasonC|c)ode=/.test(line) && !line.startsWith("event turn.ended");
const keysIn = (schema, path) => keysOf(z.toJSONSchema(schema, { io: "input", unrepresentable: "any" }), path);

function eventsIn(schema) {
  if (schema.options) return schema.options.flatMap(eventsIn);
  return keysIn(schema.omit({ type: true }), `event ${schema.shape.type.value} `);
}

function routesIn({ paths, components = {} }) {
  const bodyOf = (part, path) => Object.values(part?.content ?? {}).flatMap(({ schema }) => keysOf(schema, path));
  const routes = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).flatMap(([method, { parameters = [], requestBody, responses }]) => {
      const route = `route ${method.toUpperCase()} ${path}`;
      const given = parameters.map(({ name }) => `${route} ${name}`);
      return [route, ...given, ...bodyOf(requestBody, `${route} body`), ...bodyOf(responses[200], `${route} reply`)];
    }),
  );
  return [
    ...routes,
    ...Object.entries(components.schemas ?? {}).flatMap(([name, schema]) => keysOf(schema, `schema ${name}`)),
  ];
}

/** Returns the words that a text sets as code. A dotted name counts as a whole, and so does each of its parts. */
function codeWordsIn(markdown) {
  const code = markdown.match(/```.*?```|`[^`]+`/gs)?.join() ?? "";
  return new Set([/[\w$-]+/g, /[\w.]+/g].flatMap((word) => code.match(word) ?? []));
}

const readPage = (page) => readFileSync(join(ROOT, page), "utf8");
const PAGES = globSync("docs/*.md", { cwd: ROOT, exclude: ["docs/architecture.md"] })
  .map(readPage)
  .map(codeWordsIn);
/** All events share one page, so each of its paragraphs, list items and table rows is taken alone. */
const EVENT_PASSAGES = readPage("docs/events.md")
  .split(/\n(?=\n|[-|] )/)
  .map(codeWordsIn);

/**
 * The manual shows a field if it names the field together with its parent, and shows the parent too. So it shows
 * `event thread.rewound .writing.heads`, but not `.writing.heads.branch`. A field's values count with the field.
 */
function isInManual(line) {
  const [, event, path] = /^(?:event (\S+) ?|tool |voice |settings)([^=]*)/.exec(line);
  const names = [event, ...path.split(".")].filter((name) => name && name !== "*");
  const texts = event ? EVENT_PASSAGES : PAGES;
  return names.every((name, index) => texts.some((words) => words.has(name) && words.has(names[index - 1] ?? name)));
}

test("the public surface has lost nothing, and what it has gained is on record", async () => {
  const w = await webWorld(steps());
  const exported = await import(join(ROOT, "dist/index.js"));
  const types = readFileSync(join(ROOT, "dist/types/index.d.ts"), "utf8").matchAll(
    /export type (?:\{([^}]*)\}|(\w+))/g,
  );
  const simulator = ["", "generate", "replay", "model"].map(async (name) => {
    const words = ["sim", name].filter(Boolean);
    const { stdout } = await w.tiller(...words, "--help");
    return [...stdout.matchAll(/^ {2}(--[a-z-]+) /gm)].map(([, flag]) => `command tiller ${words.join(" ")} ${flag}`);
  });
  const published = [
    commandsUnder(program({ version: "0" })),
    ...(await Promise.all(simulator)),
    Object.entries(EXIT).map(([name, code]) => `exit ${name}=${code}`),
    routesIn((await w.ask("/v1/openapi.json")).body),
    Object.keys(exported).map((name) => `export ${name}`),
    Object.keys(await exported.connect({ url: w.url, token: w.token })).map((name) => `export connect().${name}`),
    [...types].flatMap(([, list, one]) => (list ?? one).match(/\w+/g)).map((name) => `export type ${name}`),
    MCP_TOOLS.flatMap(({ name, input }) => keysIn(input, `mcp ${name}`)),
  ].flat();
  const fields = [
    keysIn(settingsSchema, "settings"),
    eventsIn(EventBody).map((line) => line.trim()),
    [...TOOLS].flatMap(([name, { schema }]) => keysIn(schema, `tool ${name}`)),
    VOICE_TOOLS.flatMap(({ name, parameters }) => keysOf(parameters, `voice ${name}`)),
  ].flat();
  const existing = new Set([...published, ...fields]);
  const shown = new Set([...published, ...fields.filter(isInManual)].filter((line) => !isRepeat(line)));

  // A recorded line stays promised even if the manual stops showing it.
  const recorded = () => new Set(readFileSync(FILE, "utf8").split("\n").filter(Boolean));
  if (process.env.RECORD_SURFACE) writeFileSync(FILE, `${[...shown.union(recorded())].sort().join("\n")}\n`);
  expect([...recorded().difference(existing)], "These were promised").toEqual([]);
  expect([...shown.difference(recorded())], "To promise these, run: RECORD_SURFACE=1 npm test -- surface").toEqual([]);
});
