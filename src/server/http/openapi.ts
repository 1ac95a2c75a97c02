// Makes the OpenAPI document from the table of the public API.
import * as z from "zod";
import { inputs } from "../../api/schemas/inputs.ts";
import { outputs } from "../../api/schemas/outputs.ts";
import { takesThread } from "../../api/table/endpoint.ts";
import { PUBLIC, type PublicEndpoint, READ_LOG } from "../../api/table/public.ts";
import { isRecord } from "../../base/json.ts";
import { Reason } from "../../base/reason.ts";
import { Usage } from "../../thread/schemas/calls.ts";
import { ChangedFile } from "../../thread/schemas/folder-events.ts";

const Failure = z.object({ error: Reason });

// A schema that has an id is listed once under `components`, and code generators name its type after the id.
const { ThreadSummary: Thread, ThreadView, Event, TrashEntry } = outputs;
const COMPONENTS = { Thread, ThreadView, Event, TrashEntry, ChangedFile, Usage, Reason, Failure };
for (const [id, schema] of Object.entries(COMPONENTS)) z.globalRegistry.add(schema, { ...schema.meta(), id });

const THREAD_PARAMETER = {
  name: "id",
  in: "path",
  required: true,
  description: "Any unique prefix will do",
  schema: { type: "string" },
};

export function openApiDocument(version: string): object {
  const components: Record<string, unknown> = {};
  const toJsonSchema = (schema: z.ZodType, io: "input" | "output") => {
    const converted = z.toJSONSchema(schema, {
      io,
      unrepresentable: "any",
      // Allow extra fields everywhere, since replies may gain fields and the host ignores unknown ones in a request.
      override: ({ jsonSchema }) => jsonSchema.additionalProperties === false && delete jsonSchema.additionalProperties,
    });
    const text = JSON.stringify(converted).replaceAll("#/$defs/", "#/components/schemas/");
    const { $schema: _, $defs, ...rest } = JSON.parse(text);
    Object.assign(components, $defs);
    return rest;
  };
  const json = (schema: z.ZodType, io: "input" | "output") => ({
    "application/json": { schema: toJsonSchema(schema, io) },
  });

  const paths: Record<string, Record<string, object>> = {};
  for (const [name, endpoint] of Object.entries<PublicEndpoint>({ ...PUBLIC, readLog: READ_LOG })) {
    const { route, operationId = name, summary, stream } = endpoint;
    const [method = "", path = ""] = route.split(" ");
    const [input, output] = [endpoint.input?.(inputs), endpoint.output?.(outputs)];
    const { properties = {}, required = [] } = input && method !== "POST" ? toJsonSchema(input, "output") : {};
    const query = Object.entries(properties).map(([name, schema]) => ({
      name,
      in: "query",
      schema,
      required: required.includes(name) && isRecord(schema) && !("default" in schema),
    }));
    const reply = stream ? { [stream]: { schema: { type: "string" } } } : json(output ?? z.object({}), "output");
    paths[path] = {
      ...paths[path],
      [method.toLowerCase()]: {
        operationId,
        summary,
        parameters: [...(takesThread(endpoint) ? [THREAD_PARAMETER] : []), ...query],
        requestBody: input && method === "POST" ? { required: true, content: json(input, "input") } : undefined,
        responses: {
          200: { description: "Done", content: reply },
          default: { description: "Refused or failed", content: json(Failure, "output") },
        },
      },
    };
  }
  return {
    openapi: "3.1.0",
    info: { title: "Tiller", version },
    security: [{ token: [] }],
    paths,
    components: { schemas: components, securitySchemes: { token: { type: "http", scheme: "bearer" } } },
  };
}
