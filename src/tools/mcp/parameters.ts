// A provider refuses a whole request for one schema that it does not support, so an MCP tool's schema is reduced to
// what all providers accept. Tiller does not validate arguments against the reduced schema: the server checks them.
import { isRecord, type Json, type JsonObject, mapStrings } from "../../base/json.ts";
import { abridge } from "../output/excerpt.ts";
import { MAX_DESCRIPTION_BYTES, MAX_SCHEMA_BYTES, MAX_SCHEMA_DEPTH, MAX_SCHEMA_NODES } from "./limits.ts";

export type Schema = Record<string, unknown>;

const TYPES = ["string", "number", "integer", "boolean", "array", "object", "null"];
const PROPERTY_NAME = /^[\w.-]{1,64}$/;

const isText = (value: unknown) => typeof value === "string";
const isNumber = (value: unknown) => Number.isFinite(value);
const isCount = (value: unknown) => Number.isSafeInteger(value) && Number(value) >= 0;
const isPlain = (value: unknown) => value === null || typeof value !== "object";
const isPlainList = (value: unknown) => Array.isArray(value) && value.every(isPlain);

/** Lists the keywords that contain no schema, each with a test for the values that it may have. */
const KEYWORDS: [string[], (value: unknown) => boolean][] = [
  [["title", "format"], isText],
  [["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"], isNumber],
  [["minLength", "maxLength", "minItems", "maxItems"], isCount],
  [["const"], isPlain],
  [["default", "examples"], isPlainList],
  [["default"], isPlain],
  [["enum"], (value) => isPlainList(value) && listOf(value).length > 0],
  [["uniqueItems", "additionalProperties"], (value) => typeof value === "boolean"],
  [["pattern"], isPortablePattern],
];

/** Converts a tool's input schema to one that all providers accept. If it is too large, its deepest levels are cut. */
export function parametersOf(given: unknown): JsonObject {
  const root = isRecord(given) ? given : {};
  for (let depth = MAX_SCHEMA_DEPTH; depth > 0; depth--) {
    const repair = new SchemaRepair(root);
    const { properties = {}, required, additionalProperties, description } = repair.object(depth);
    if (repair.nodes > MAX_SCHEMA_NODES) continue;
    const json = JSON.stringify({ type: "object", description, properties, required, additionalProperties });
    if (json.length <= MAX_SCHEMA_BYTES) return mapStrings(JSON.parse(json), (text) => text.toWellFormed());
  }
  return { type: "object", properties: {} };
}

/** Walks over a schema once. References can make the walk endless, so it counts the nodes that it visits. */
class SchemaRepair {
  nodes = 0;
  readonly #root: Schema;

  constructor(root: Schema) {
    this.#root = root;
  }

  /** Repairs the root schema. Providers require a plain object there, so the alternatives' properties are merged. */
  object(depth: number): Schema {
    const top = this.#flatten(this.#root, []);
    const choices = choicesIn(top.schema).map((choice) => this.#flatten(choice, top.path).schema);
    const merged = [...choices, top.schema].flatMap(({ properties }) => entriesOf(properties));
    const byName = [...Map.groupBy(merged, ([name]) => name)].map(([name, all]) => {
      const schemas = all.map(([, schema]) => schema);
      return [name, schemas.length === 1 ? schemas[0] : { anyOf: schemas }];
    });
    const whole = { ...top.schema, type: "object", anyOf: [], properties: Object.fromEntries(byName) };
    const repaired = this.#repair(whole, depth, top.path);

    const illegal = entriesOf(repaired.properties).filter(([name]) => !PROPERTY_NAME.test(name));
    if (illegal.length === 0) return repaired;
    const required = listOf(repaired.required).filter((name) => PROPERTY_NAME.test(String(name)));
    return {
      description: `${repaired.description ?? ""} It also takes: ${JSON.stringify(Object.fromEntries(illegal))}`.trim(),
      properties: Object.fromEntries(entriesOf(repaired.properties).filter(([name]) => PROPERTY_NAME.test(name))),
      required: required.length > 0 ? required : undefined,
    };
  }

  #repair(given: unknown, depth: number, above: unknown[]): Schema {
    const { schema, path } = this.#flatten(given, above);
    const below = (inner: unknown) => this.#repair(inner, depth - 1, path);
    const types = TYPES.filter((type) => [schema.type].flat().includes(type));
    const kept = KEYWORDS.flatMap(([names, fits]) => names.filter((name) => name in schema && fits(schema[name])));
    const repaired: Schema = {
      type: types.length > 1 ? types : types[0],
      description: descriptionOf(schema),
      ...Object.fromEntries(kept.map((name) => [name, schema[name]])),
    };
    if (types.includes("array")) repaired.items = {};
    if (depth === 0) return { ...repaired, additionalProperties: undefined };

    const choices = choicesIn(schema);
    if (choices.length > 0) repaired.anyOf = choices.map(below);
    const tuple = listOf(schema.prefixItems ?? schema.items);
    if (tuple.length > 0) repaired.items = { anyOf: tuple.map(below) };
    else if (isRecord(schema.items)) repaired.items = below(schema.items);
    if (isRecord(schema.additionalProperties)) repaired.additionalProperties = below(schema.additionalProperties);
    if (isRecord(schema.patternProperties)) repaired.additionalProperties = undefined;
    if (isRecord(schema.properties)) {
      const properties = entriesOf(schema.properties);
      const named = new Set(listOf(schema.required));
      // An early draft of JSON Schema marks each property as required instead.
      const required = properties.filter(
        ([name, inner]) => named.has(name) || (isRecord(inner) && inner.required === true),
      );
      repaired.properties = Object.fromEntries(properties.map(([name, inner]) => [name, below(inner)]));
      if (required.length > 0) repaired.required = required.map(([name]) => name);
    }
    return repaired;
  }

  /** Merges a schema's `$ref` and `allOf` into it. A reference already in `above` is a cycle, and is not followed. */
  #flatten(given: unknown, above: unknown[], depth = MAX_SCHEMA_DEPTH): { schema: Schema; path: unknown[] } {
    if (!isRecord(given) || depth === 0 || ++this.nodes > MAX_SCHEMA_NODES) return { schema: {}, path: above };
    const { $ref, allOf, ...own } = given;
    const target = typeof $ref === "string" && !above.includes($ref) ? referenceIn(this.#root, $ref) : undefined;
    const here = target === undefined ? above : [...above, $ref];
    const parts = [target ?? [], listOf(allOf)].flat().map((part) => this.#flatten(part, here, depth - 1));
    if (parts.length === 0) return { schema: own, path: here };
    const schemas = [...parts.map(({ schema }) => schema), own];
    const properties = schemas.flatMap((schema) => entriesOf(schema.properties));
    return {
      schema: {
        ...Object.fromEntries(schemas.flatMap(entriesOf)),
        properties: properties.length > 0 ? Object.fromEntries(properties) : undefined,
        required: schemas.flatMap(({ required }) => listOf(required)),
      },
      path: [...new Set(parts.flatMap(({ path }) => path))],
    };
  }
}

export function referenceIn(root: Schema, reference: string): unknown {
  const [start, ...steps] = reference.split("/").map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
  const inside = (node: unknown, step: string): unknown =>
    typeof node === "object" && node !== null ? Reflect.get(node, step) : undefined;
  return start === "#" ? steps.reduce(inside, root) : undefined;
}

function descriptionOf({ description, pattern }: Schema): Json | undefined {
  const rule = isText(pattern) && !isPortablePattern(pattern) ? `It must match ${pattern}` : undefined;
  return abridge([description, rule].filter(isText).join(" "), MAX_DESCRIPTION_BYTES) || undefined;
}

/** Tells whether all providers accept a regex. Their dialects differ, and some local servers require `^` and `$`. */
function isPortablePattern(value: unknown): boolean {
  if (!isText(value) || !/^\^.*\$$/.test(value) || /\(\?|\\[^-.\\/+*?()[\]{}|^$]/.test(value)) return false;
  try {
    return Boolean(new RegExp(value, "u"));
  } catch {
    return false;
  }
}

export function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

export const choicesIn = ({ anyOf, oneOf }: Schema) => listOf(anyOf ?? oneOf);

function entriesOf(value: unknown): [string, unknown][] {
  return isRecord(value) ? Object.entries(value) : [];
}
