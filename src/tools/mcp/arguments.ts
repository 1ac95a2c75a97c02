// Many servers silently drop an argument that they do not know, so a call that has one is refused before it is sent.
// Built-in tools ignore an extra `description`, but here it may be the point of the call, so it is refused too. Only
// names are checked here, and the server checks the values.
import * as z from "zod";
import { isRecord, type JsonObject } from "../../base/json.ts";
import { unknownArguments } from "../arguments.ts";
import { MAX_SCHEMA_DEPTH, MAX_SCHEMA_NODES } from "./limits.ts";
import { choicesIn, listOf, referenceIn, type Schema } from "./parameters.ts";

type Issue = { message: string; path: (string | number)[] };

/** The schemas under these keywords apply to the same value as the schema that contains them. */
const BRANCHES = ["allOf", "anyOf", "oneOf", "if", "then", "else"];
/** These keywords can allow an object to have names that are not in its `properties`. */
const OPENINGS = [
  ...["additionalProperties", "unevaluatedProperties", "patternProperties", "propertyNames"],
  ...["dependentSchemas", "dependencies", "$dynamicRef", "$recursiveRef"],
];

export function argumentsFor(inputSchema: unknown): z.ZodType<JsonObject> {
  const root = isRecord(inputSchema) ? inputSchema : {};
  return z.custom<JsonObject>(isRecord).superRefine((input, context) => {
    for (const issue of unknownIn(input, [root], root, [])) context.addIssue({ code: "custom", ...issue });
  });
}

/** Finds unknown argument names at any depth. An object whose schemas list no names, or allow extra ones, passes. */
function* unknownIn(value: unknown, given: unknown[], root: Schema, path: Issue["path"]): Generator<Issue> {
  if (typeof value !== "object" || value === null || path.length > MAX_SCHEMA_DEPTH) return;
  const schemas = withBranches(given, root);
  if (schemas === undefined) return;
  if (Array.isArray(value)) {
    const items = schemas.flatMap(({ items = [], prefixItems }) => [items, listOf(prefixItems)].flat());
    for (const [index, item] of value.entries()) yield* unknownIn(item, items, root, [...path, index]);
    return;
  }
  const listed = schemas.map(({ properties }) => properties).filter(isRecord);
  const valid = new Set([...listed.flatMap(Object.keys), ...schemas.flatMap(({ required }) => listOf(required))]);
  const isClosed = valid.size > 0 || schemas.some(({ additionalProperties }) => additionalProperties === false);
  const unknown: string[] = [];
  for (const [name, inner] of Object.entries(value)) {
    if (inner !== null && !valid.has(name)) unknown.push(name);
    const own = listed.flatMap((properties) => (Object.hasOwn(properties, name) ? [properties[name]] : []));
    const others = schemas.map(({ additionalProperties }) => additionalProperties).filter(isRecord);
    yield* unknownIn(inner, own.length > 0 ? own : others, root, [...path, name]);
  }
  if (unknown.length > 0 && isClosed && !schemas.some(isOpen)) {
    yield { message: unknownArguments(unknown, [...valid].map(String)), path };
  }
}

/**
 * Returns the schemas with all their branches and references. Returns undefined if any name may be valid, because a
 * reference cannot be followed or a branch takes any object.
 */
function withBranches(given: unknown[], root: Schema): Schema[] | undefined {
  const schemas = new Set(given);
  for (const schema of schemas) {
    if (!isRecord(schema) || schemas.size > MAX_SCHEMA_NODES) return undefined;
    if (choicesIn(schema).some(takesAnyObject)) return undefined;
    if (typeof schema.$ref === "string") schemas.add(referenceIn(root, schema.$ref));
    for (const branch of BRANCHES.flatMap((keyword) => schema[keyword] ?? [])) schemas.add(branch);
  }
  return [...schemas].filter(isRecord);
}

function takesAnyObject(schema: unknown): boolean {
  if (!isRecord(schema) || ![schema.type ?? "object"].flat().includes("object")) return false;
  return !["properties", "required", "$ref", "const", "enum", ...BRANCHES].some((keyword) => keyword in schema);
}

function isOpen(schema: Schema): boolean {
  return OPENINGS.some((keyword) => schema[keyword]);
}
