// An MCP server may describe a tool with any JSON Schema, and a provider refuses the whole request over one that it
// dislikes. So each is loosened to what they all take. The tool itself still checks its arguments.
import { isRecord, type Json, type JsonObject } from "../thread/json.ts";
import { MAX_SCHEMA_DEPTH } from "./limits.ts";
import type { ToolSpec } from "./model.ts";

const CHOICES = ["anyOf", "oneOf"];
const SCHEMA_LISTS = [...CHOICES, "allOf", "prefixItems"];
const SCHEMA_MAPS = ["properties", "patternProperties", "$defs", "definitions"];
const SINGLE_SCHEMAS = ["items", "additionalProperties", "contains", "not", "if", "then", "else"];
/** Some provider refuses each of these, or they belong to an older draft. */
const LEFT_OUT = ["$schema", "id", "propertyNames", "additionalItems", "dependencies"];
const LEFT_OUT_AT_ROOT = [...SCHEMA_LISTS, "$ref", "enum", "const", "not", "if", "then", "else"];

const known = new WeakMap<readonly ToolSpec[], ToolSpec[]>();

export function acceptableTools(tools: readonly ToolSpec[]): readonly ToolSpec[] {
  const acceptable = known.get(tools) ?? tools.map((tool) => ({ ...tool, parameters: rootOf(tool.parameters) }));
  known.set(tools, acceptable);
  return acceptable;
}

/** The root must be a plain object, so it gets the properties of all its alternatives. */
function rootOf(given: JsonObject): JsonObject {
  const root = loosened(given, 0);
  const variants = new Map<string, Map<string, Json>>();
  const required = new Set<Json>();
  const visited = new Set<JsonObject>();
  const gather = (schema: Json | undefined, isCertain: boolean) => {
    if (!isRecord(schema) || visited.has(schema)) return;
    visited.add(schema);
    for (const [name, property] of Object.entries(isRecord(schema.properties) ? schema.properties : {}))
      variants.set(name, (variants.get(name) ?? new Map()).set(JSON.stringify(property), property));
    for (const name of isCertain ? listAt(schema.required) : []) required.add(name);
    for (const part of [targetOf(schema.$ref, root), ...listAt(schema.allOf)]) gather(part, isCertain);
    for (const choice of CHOICES.flatMap((keyword) => listAt(schema[keyword]))) gather(choice, false);
  };
  gather(root, true);

  const properties = [...variants].map(([name, schemas]): [string, Json] => {
    const [first = {}, ...others] = schemas.values();
    return [name, others.length === 0 ? first : { anyOf: [first, ...others] }];
  });
  const kept = Object.entries(root).filter(([keyword]) => !LEFT_OUT_AT_ROOT.includes(keyword));
  const result: JsonObject = {
    ...Object.fromEntries(kept),
    type: "object",
    properties: Object.fromEntries(properties),
  };
  if (required.size > 0) result.required = [...required].filter((name) => variants.has(String(name)));
  return result;
}

function loosened(schema: Json | undefined, depth: number): JsonObject {
  if (!isRecord(schema) || depth > MAX_SCHEMA_DEPTH) return {};
  const entries = Object.entries(schema).flatMap(([keyword, value]): [string, Json][] => {
    const kept = keptOf(keyword, value, (inner) => loosened(inner, depth + 1));
    return kept === undefined ? [] : [[keyword, kept]];
  });
  const result = Object.fromEntries(entries);
  if ([result.type].flat().includes("array")) result.items ??= {};
  return result;
}

function keptOf(keyword: string, value: Json, loosen: (schema: Json) => JsonObject): Json | undefined {
  if (LEFT_OUT.includes(keyword) || (value === null && keyword !== "const" && keyword !== "default")) return undefined;
  if (SCHEMA_LISTS.includes(keyword)) return listAt(value).length > 0 ? listAt(value).map(loosen) : undefined;
  if (SCHEMA_MAPS.includes(keyword)) {
    return Object.fromEntries(
      Object.entries(isRecord(value) ? value : {}).map(([name, inner]) => [name, loosen(inner)]),
    );
  }
  // Older drafts wrote a tuple so.
  if (keyword === "items" && Array.isArray(value)) return value.length > 0 ? { anyOf: value.map(loosen) } : {};
  if (keyword === "additionalProperties" && typeof value === "boolean") return value;
  if (SINGLE_SCHEMAS.includes(keyword)) return loosen(value);
  // And these as flags.
  if (keyword === "required") return Array.isArray(value) ? [...new Set(value)] : undefined;
  if (keyword.startsWith("exclusiveM")) return typeof value === "number" ? value : undefined;
  // Providers' regular expressions cannot look around.
  if (keyword === "pattern") return typeof value === "string" && !/\(\?<?[=!]/.test(value) ? value : undefined;
  return value;
}

function targetOf(reference: Json | undefined, root: JsonObject): Json | undefined {
  if (typeof reference !== "string" || !reference.startsWith("#/")) return undefined;
  const steps = reference.split("/").slice(1);
  return steps.reduce<Json | undefined>(
    (at, step) => (isRecord(at) ? at[step.replaceAll("~1", "/").replaceAll("~0", "~")] : undefined),
    root,
  );
}

function listAt(value: Json | undefined): Json[] {
  return Array.isArray(value) ? value : [];
}
