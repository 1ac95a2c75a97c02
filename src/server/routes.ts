// The interface over HTTP.
import { once } from "node:events";
import type { IncomingMessage, RequestListener, ServerResponse } from "node:http";
import * as z from "zod";
import type { Api, HostStatus } from "../api/api.ts";
import {
  agentQuerySchema,
  changesSchema,
  commandSchema,
  conversationQuerySchema,
  environmentSchema,
  filterSchema,
  forkSchema,
  importSchema,
  mcpServersSchema,
  newThreadSchema,
  removalSchema,
  restoringSchema,
  searchSchema,
  shutdownSchema,
  subscriptionSchema,
} from "../api/schemas.ts";
import { Failure, type FailureCode, type Reason, reasonOf } from "../thread/failure.ts";
import { parseObject } from "../thread/json.ts";
import { MAX_MESSAGE_BYTES } from "../thread/limits.ts";
import { isEvent, type Update } from "../thread/previews.ts";

export interface HostControl {
  status(): Promise<HostStatus>;
  /** Says whether the host is stopping. */
  shutDown(onlyIfIdle: boolean): boolean;
  log(error: unknown): void;
}

// JSON takes up to six bytes for one, and the environment comes with the message.
const MAX_BODY_BYTES = 7 * MAX_MESSAGE_BYTES;
const STALLED_CLIENT_MS = 60_000;

const STATUS: Partial<Record<FailureCode, number>> = {
  usage: 400,
  unknown_thread: 404,
  conflict: 409,
  too_large: 413,
  queue_full: 429,
  host_unreachable: 503,
  disk_full: 507,
};

export function routes(api: Api, control: HostControl): RequestListener {
  const explain = (error: unknown): Reason => {
    if (reasonOf(error).code === "internal") control.log(error);
    return reasonOf(error);
  };

  async function handle(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
    const url = URL.parse(request.url ?? "", "http://host");
    const [, id = ""] = /^\/v1\/threads\/([^/]*)/.exec(url?.pathname ?? "") ?? [];
    const thread = new URLSearchParams(`id=${id}`).get("id") ?? "";
    const query = <T>(schema: z.ZodType<T>) => validate(schema, Object.fromEntries(url?.searchParams ?? []));
    const body = async <T>(schema: z.ZodType<T>) => validate(schema, await readBody(request));

    switch (`${request.method} ${url?.pathname.replace(/^\/v1\/threads\/[^/]*/, "/v1/threads/:id")}`) {
      case "GET /v1/host":
        return control.status();
      case "POST /v1/host/stop":
        return { stopping: control.shutDown((await body(shutdownSchema)).onlyIfIdle) };
      case "GET /v1/threads":
        return api.list(query(filterSchema));
      case "POST /v1/threads":
        return api.create(await body(newThreadSchema));
      case "GET /v1/threads/:id":
        return api.view(thread);
      case "DELETE /v1/threads/:id":
        return api.remove(thread, query(removalSchema));
      case "POST /v1/threads/:id/forks":
        return api.fork(thread, await body(forkSchema));
      case "GET /v1/threads/:id/turns":
        return api.turns(thread);
      case "GET /v1/threads/:id/changes":
        return api.changes(thread, query(changesSchema));
      case "GET /v1/threads/:id/patch":
        return download(api.patch(thread, query(changesSchema)), response, "text/plain");
      case "GET /v1/threads/:id/export":
        return download(api.export(thread), response, "application/jsonl");
      case "POST /v1/restores":
        return api.restore(request.iterator({ destroyOnReturn: false }), query(restoringSchema));
      case "GET /v1/search":
        return api.search(query(searchSchema));
      case "POST /v1/threads/:id/mcp-servers":
        await api.offerMcpServers(thread, (await body(mcpServersSchema)).servers);
        return {};
      case "POST /v1/conversations":
        return api.conversations(await body(conversationQuerySchema));
      case "POST /v1/imports":
        return api.import(await body(importSchema));
      case "POST /v1/agents":
        return api.agents(await body(agentQuerySchema));
      case "GET /v1/threads/:id/queue":
        return api.queue(thread);
      case "POST /v1/threads/:id/commands": {
        const { command, env } = await body(commandSchema);
        return api.command(thread, command, env);
      }
      case "POST /v1/threads/:id/environment":
        await api.offerEnvironment(thread, (await body(environmentSchema)).env);
        return {};
      case "GET /v1/threads/:id/events": {
        const subscription = query(subscriptionSchema);
        const gone = new AbortController();
        response.on("close", () => gone.abort());
        return stream(api.subscribe(thread, { ...subscription, signal: gone.signal }), response, gone.signal, explain);
      }
      default:
        throw new Failure("usage", `The host has no route ${request.method} ${url?.pathname}.`);
    }
  }

  return (request, response) => {
    const answer = (status: number, value: unknown) => {
      if (!response.headersSent)
        response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(value));
    };
    handle(request, response).then(
      (value) => answer(200, value),
      (error) => {
        const reason = explain(error);
        answer(STATUS[reason.code] ?? 500, { error: reason });
      },
    );
  };
}

/** Server-sent events. The last frame is `end`, so that a client can tell a finished stream from a dead host. */
async function stream(
  batches: AsyncIterable<Update[]>,
  response: ServerResponse,
  gone: AbortSignal,
  explain: (error: unknown) => Reason,
): Promise<void> {
  response.writeHead(200, { "content-type": "text/event-stream", "cache-control": "no-store" }).flushHeaders();
  let error: Reason | undefined;
  try {
    for await (const updates of batches) {
      const frames = updates.map(
        (update) => `${isEvent(update) ? `id: ${update.seq}\n` : ""}data: ${JSON.stringify(update)}\n\n`,
      );
      if (response.write(frames.join(""))) continue;
      // A client that has stopped reading is dropped. When it wakes, it asks again from its last event.
      const stalled = setTimeout(() => response.destroy(), STALLED_CLIENT_MS);
      await once(response, "drain", { signal: gone }).finally(() => clearTimeout(stalled));
    }
  } catch (thrown) {
    if (gone.aborted) return;
    error = explain(thrown);
  }
  response.end(`data: ${JSON.stringify({ type: "end", error })}\n\n`);
}

/** A failure before the first byte is answered as any other. A later one breaks the connection, so that it shows. */
async function download(chunks: AsyncIterable<Uint8Array>, response: ServerResponse, type: string): Promise<void> {
  const gone = new AbortController();
  response.on("close", () => gone.abort()).setHeader("content-type", type);
  try {
    for await (const chunk of chunks)
      if (!response.write(chunk)) await once(response, "drain", { signal: gone.signal });
    response.end();
  } catch (error) {
    if (response.headersSent) response.destroy();
    if (!gone.signal.aborted) throw error;
  }
}

async function readBody(request: IncomingMessage): Promise<unknown> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of request.iterator({ destroyOnReturn: false })) {
    size += chunk.length;
    if (size > MAX_BODY_BYTES) throw new Failure("too_large", "The request is too large. A message may take 10 MB.");
    chunks.push(chunk);
  }
  return parseObject(Buffer.concat(chunks).toString());
}

function validate<T>(schema: z.ZodType<T>, value: unknown): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const problems = result.error.issues.map(({ path, message }) => `${z.core.toDotPath(path) || "body"}: ${message}`);
  throw new Failure("usage", `The request is not valid (${problems.join("; ")}).`);
}
