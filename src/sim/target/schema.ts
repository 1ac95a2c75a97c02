// Holds frames against the SDK's JSON Schema. The unstable one, so that no draft feature counts as a mistake.
import published from "@agentclientprotocol/sdk/schema/v1/schema.unstable.json" with { type: "json" };
import * as z from "zod";

export type SchemaName =
  | "InitializeResponse"
  | "NewSessionResponse"
  | "PromptResponse"
  | "Error"
  | "SessionNotification"
  | "RequestPermissionRequest";

/** Zod cannot read these. Without them the schema only accepts more, provided that alternatives may overlap. */
const UNREADABLE = new Set(["not", "if", "then", "else", "unevaluatedProperties"]);
const TAG_FIELDS = new Set<unknown>(["sessionUpdate", "type"]);

const definitions = JSON.parse(JSON.stringify(published.$defs).replaceAll('"oneOf":', '"anyOf":'), (key, value) =>
  UNREADABLE.has(key) ? undefined : value,
);
const compiled = new Map<SchemaName, z.ZodType>();

/** Says where a value leaves its shape, if it does. */
export function misfitOf(shape: SchemaName, value: unknown): string | undefined {
  const schema = compiled.get(shape) ?? z.fromJSONSchema({ $defs: definitions, $ref: `#/$defs/${shape}` });
  compiled.set(shape, schema);
  const issue = schema.safeParse(value).error?.issues[0];
  return issue && describe(issue, [shape]);
}

/** Of a union's alternatives, the one with the right tag has the telling complaint. */
function describe(issue: z.core.$ZodIssue, above: PropertyKey[]): string {
  const path = [...above, ...issue.path];
  const tagged =
    issue.code === "invalid_union"
      ? issue.errors.filter((issues) => !issues.some(({ path }) => TAG_FIELDS.has(path[0])))
      : [];
  const inner = tagged.length === 1 ? tagged[0]?.[0] : undefined;
  return inner ? describe(inner, path) : `${z.core.toDotPath(path)}: ${issue.message}`;
}
