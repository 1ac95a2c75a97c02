// The OpenAPI document, made from the public routes and their schemas.
import * as z from "zod";
import * as replies from "../../api/replies.ts";
import { isRecord } from "../../base/json.ts";
import type { Route } from "./route.ts";

const ABOUT: Record<string, [id: string, summary: string, reply?: z.ZodType]> = {
  "GET /v1/threads": [
    "listThreads",
    "Threads, latest first. For the next page, give the last one's id as `after`",
    z.array(replies.threadSummary),
  ],
  "POST /v1/threads": [
    "createThread",
    "Make a thread. It does nothing until it is sent a message",
    replies.threadSummary,
  ],
  "GET /v1/threads/{id}": ["getThread", "A thread, with its latest turn and open requests", replies.threadView],
  "DELETE /v1/threads/{id}": ["removeThread", "Stop a thread and delete it", replies.removed],
  "POST /v1/threads/{id}/commands": [
    "command",
    "Send, stop, approve and so on. A repeated `key` gets the first reply again, and changes nothing",
    replies.commandReply,
  ],
  "GET /v1/threads/{id}/events": [
    "subscribe",
    "Events and previews, as server-sent events. `Last-Event-ID` goes over `after`. The last frame has the type `end`",
  ],
  "GET /v1/threads/{id}/log": [
    "readLog",
    "The next events after a `seq`. A page is empty only at the end of the log",
    z.array(replies.event),
  ],
  "GET /v1/threads/{id}/queue": ["listQueue", "The messages that no agent has read", z.array(replies.queuedMessage)],
  "GET /v1/threads/{id}/turns": ["listTurns", "Its turns, and which are rewound", z.array(replies.turnSummary)],
  "GET /v1/threads/{id}/changes": ["listChanges", "The files that it, or one turn, has changed", replies.changes],
  "GET /v1/threads/{id}/patch": ["getPatch", "Those changes, as `git apply` takes them"],
  "POST /v1/threads/{id}/forks": ["forkThread", "Copy it, as it was before a turn", replies.threadSummary],
  "GET /v1/search": ["search", "Search every thread", z.array(replies.searchHit)],
  "GET /v1/trash": ["listTrash", "What has been set aside, latest first", z.array(replies.trashEntry)],
  "POST /v1/trash/restores": [
    "restoreFromTrash",
    "Put an entry's files back. No existing file is replaced",
    replies.trashRestored,
  ],
  "POST /v1/gc": ["gc", "Free old trash, and the snapshots and saved output of idle threads", replies.gcReport],
};

const THREAD = {
  name: "id",
  in: "path",
  required: true,
  description: "Any unique prefix will do",
  schema: { type: "string" },
};

export function openApiDocument(routes: Route[], version: string): object {
  const shared: Record<string, unknown> = {};
  const schemaOf = (schema: z.ZodType, io: "input" | "output") => {
    // Replies may gain fields, and unknown fields of a request are ignored.
    const made = z.toJSONSchema(schema, {
      io,
      override: ({ jsonSchema }) => jsonSchema.additionalProperties === false && delete jsonSchema.additionalProperties,
    });
    const {
      $schema: _,
      $defs,
      ...rest
    } = JSON.parse(JSON.stringify(made).replaceAll("#/$defs/", "#/components/schemas/"));
    Object.assign(shared, $defs);
    return rest;
  };
  const json = (schema: z.ZodType, io: "input" | "output") => ({
    "application/json": { schema: schemaOf(schema, io) },
  });

  const paths: Record<string, Record<string, object>> = {};
  for (const route of routes) {
    const [method = "", path = ""] = route.name.split(" ");
    const [operationId, summary, reply] = ABOUT[route.name] ?? [];
    const { properties = {}, required = [] } = route.input && method !== "POST" ? schemaOf(route.input, "output") : {};
    const query = Object.entries(properties).map(([name, schema]) => ({
      ...{ name, in: "query", schema },
      required: required.includes(name) && isRecord(schema) && !("default" in schema),
    }));
    const stream = { ["type" in route ? route.type : "text/event-stream"]: { schema: { type: "string" } } };
    paths[path] = {
      ...paths[path],
      [method.toLowerCase()]: {
        operationId,
        summary,
        parameters: [...(path.includes("{id}") ? [THREAD] : []), ...query],
        requestBody:
          route.input && method === "POST" ? { required: true, content: json(route.input, "input") } : undefined,
        responses: {
          200: { description: "Done", content: reply ? json(reply, "output") : stream },
          default: { description: "Refused or failed", content: json(replies.failure, "output") },
        },
      },
    };
  }
  return {
    openapi: "3.1.0",
    info: { title: "Tiller", version },
    security: [{ token: [] }],
    paths,
    components: { schemas: shared, securitySchemes: { token: { type: "http", scheme: "bearer" } } },
  };
}
