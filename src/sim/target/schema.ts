// Validates frames against the ACP SDK's JSON Schema. It uses the unstable schema, so that draft features are accepted.
import published from "@agentclientprotocol/sdk/schema/v1/schema.unstable.json" with { type: "json" };
import * as z from "zod";

export type SchemaName =
  | "InitializeResponse"
  | "NewSessionResponse"
  | "PromptResponse"
  | "Error"
  | "SessionNotification"
  | "RequestPermissionRequest";

/**
 * Zod cannot read these keywords, so they are dropped, which makes the schema looser. A value may then match several
 * branches of a `oneOf`, so `oneOf` is changed to `anyOf`.
 */
const UNREADABLE = new Set(["not", "if", "then", "else", "unevaluatedProperties"]);
const TAG_FIELDS = new Set<unknown>(["sessionUpdate", "type"]);

const definitions = JSON.parse(JSON.stringify(published.$defs).replaceAll('"oneOf":', '"anyOf":'), (key, value) =>
  UNREADABLE.has(key) ? undefined : value,
);
const compiled = new Map<SchemaName, z.ZodType>();

/** Describes where a value violates the named schema. Returns undefined if the value is valid. */
export function findSchemaError(shape: SchemaName, value: unknown): string | undefined {
  const schema = compiled.get(shape) ?? z.fromJSONSchema({ $defs: definitions, $ref: `#/$defs/${shape}` });
  compiled.set(shape, schema);
  const issue = schema.safeParse(value).error?.issues[0];
  return issue && describe(issue, [shape]);
}

/** Formats an issue as "path: message". For a union, it reports the branch whose `TAG_FIELDS` match the value. */
function describe(issue: z.core.$ZodIssue, above: PropertyKey[]): string {
  const path = [...above, ...issue.path];
  const tagged =
    issue.code === "invalid_union"
      ? issue.errors.filter((issues) => !issues.some(({ path }) => TAG_FIELDS.has(path[0])))
      : [];
  const inner = tagged.length === 1 ? tagged[0]?.[0] : undefined;
  return inner ? describe(inner, path) : `${z.core.toDotPath(path)}: ${issue.message}`;
}
