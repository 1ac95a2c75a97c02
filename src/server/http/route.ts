// Serves routes over node:http: finds the route, checks its input, and writes its reply.

import { once } from "node:events";
import type { IncomingMessage, RequestListener, ServerResponse } from "node:http";
import type { Duplex } from "node:stream";
import * as z from "zod";
import { inputs } from "../../api/schemas/inputs.ts";
import type { Endpoint } from "../../api/table/endpoint.ts";
import { Failure, type FailureCode, type Reason, reasonOf } from "../../base/failure.ts";
import { hasTooManyValues, isRecord, type JsonObject, MAX_JSON_VALUES, parseObject } from "../../base/json.ts";
import { MAX_MESSAGE_BYTES } from "../../thread/limits.ts";
import { unknownFields } from "./unknown-fields.ts";

export interface RouteRequest<Input> {
  /** `thread` is the `{id}` in the path. */
  thread: string;
  /** `input` is the validated body of a POST, or the validated query of any other request. */
  input: Input;
  /** `raw` is the input before validation, for a route that applies a second schema. */
  raw: unknown;
  request: IncomingMessage;
  /** The signal aborts when the client disconnects. */
  signal: AbortSignal;
}

export type Route<Input = unknown> = {
  endpoint: Endpoint<Input>;
  /** With `takesBytes`, the handler reads the body itself, and `input` is the query. */
  takesBytes?: true;
} & (
  | { json(call: RouteRequest<Input>): Promise<unknown> }
  // The frames are sent as server-sent events, a batch at a time.
  | { frames(call: RouteRequest<Input>): AsyncIterable<object[]> }
  | { bytes(call: RouteRequest<Input>): AsyncIterable<Uint8Array> }
);

/** Returns its argument. It exists so that the compiler infers the handler's input type from the endpoint. */
export function route<Input>(given: Route<Input>): Route {
  return given;
}

/** A body may be far larger than its message: a JSON escape turns one byte into six, and the environment is added. */
const MAX_BODY_BYTES = 7 * MAX_MESSAGE_BYTES;
const STALLED_CLIENT_MS = 60_000;
/** A quiet stream sends a comment this often, since proxies and clients treat a long silence as a dead connection. */
const KEEP_ALIVE_MS = 15_000;

const STATUS: Partial<Record<FailureCode, number>> = {
  usage: 400,
  unauthorized: 401,
  forbidden: 403,
  unknown_thread: 404,
  unknown_route: 404,
  conflict: 409,
  too_large: 413,
  queue_full: 429,
  host_unreachable: 503,
  disk_full: 507,
};
const HOST_FAILURES: FailureCode[] = ["internal", "database", "host_stuck"];

export function serveRoutes(routes: Route[], log: (error: unknown) => void): RequestListener {
  const byName = new Map<string, Route>(routes.map((entry) => [entry.endpoint.route, entry]));
  // Each schema is built when its route is first used, which keeps the host's start fast.
  const schemas = new Map<Endpoint, z.ZodType>();
  const parseInput = (endpoint: Endpoint, raw: unknown) => {
    const schema = schemas.get(endpoint) ?? endpoint.input?.(inputs);
    if (schema === undefined) return undefined;
    schemas.set(endpoint, schema);
    return validate(schema, raw);
  };
  const toReason = (error: unknown): Reason => {
    if (reasonOf(error).code === "internal") log(error);
    return reasonOf(error);
  };

  async function handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const url = URL.parse(request.url ?? "", "http://host");
    const [, id = ""] = /^\/\w+\/threads\/([^/]*)/.exec(url?.pathname ?? "") ?? [];
    const entry = byName.get(`${request.method} ${url?.pathname.replace(/^(\/\w+\/threads)\/[^/]*/, "$1/{id}")}`);
    if (entry === undefined)
      throw new Failure("unknown_route", `The host has no route ${request.method} ${url?.pathname}.`);

    const hasBody = request.method === "POST" && !entry.takesBytes;
    const given = hasBody ? await readBody(request) : Object.fromEntries(url?.searchParams ?? []);
    const raw = { key: request.headers["idempotency-key"], ...given };
    const closed = new AbortController();
    response.on("close", () => closed.abort());
    // Unlike decodeURIComponent, this does not throw on a malformed escape.
    const thread = new URLSearchParams(`id=${id}`).get("id") ?? "";
    const call = { thread, input: parseInput(entry.endpoint, raw), raw, request, signal: closed.signal };
    const ignored = url?.pathname.startsWith("/v1/") ? unknownFields(entry.endpoint, raw, call.input) : [];
    if (ignored.length > 0) response.setHeader("tiller-ignored", ignored.map(encodeURIComponent).join(", "));
    if ("json" in entry) {
      const reply = (await entry.json(call)) ?? {};
      return sendJson(response, 200, ignored.length > 0 && isRecord(reply) ? { ...reply, ignored } : reply);
    }
    if ("frames" in entry) return sendFrames(entry.frames(call), response, closed.signal, toReason);
    response.setHeader("content-type", entry.endpoint.stream ?? "application/octet-stream");
    return sendBytes(entry.bytes(call), response, closed.signal);
  }

  return (request, response) => void handle(request, response).catch((error) => refuse(response, toReason(error)));
}

export function refuse(response: ServerResponse, reason: Reason): void {
  // A code in neither `STATUS` nor `HOST_FAILURES` gets 422. The caller can fix it, such as by setting up a model.
  sendJson(response, STATUS[reason.code] ?? (HOST_FAILURES.includes(reason.code) ? 500 : 422), { error: reason });
}

export function refuseUpgrade(socket: Duplex, reason: Reason): void {
  const head = `HTTP/1.1 ${STATUS[reason.code] ?? 500} Refused\r\nContent-Type: application/json\r\nConnection: close`;
  socket.end(`${head}\r\n\r\n${JSON.stringify({ error: reason })}`, () => socket.destroy());
}

function sendJson(response: ServerResponse, status: number, value: unknown): void {
  if (response.headersSent) return;
  response
    .writeHead(status, { "content-type": "application/json", "cache-control": "no-store" })
    .end(JSON.stringify(value));
}

const encodeFrame = (frame: object) =>
  `${"seq" in frame ? `id: ${frame.seq}\n` : ""}data: ${JSON.stringify(frame)}\n\n`;

/** Streams server-sent events. The last frame is `end`, so a client can tell a finished stream from a dead host. */
async function sendFrames(
  batches: AsyncIterable<object[]>,
  response: ServerResponse,
  closed: AbortSignal,
  toReason: (error: unknown) => Reason,
): Promise<void> {
  const headers = { "content-type": "text/event-stream", "cache-control": "no-store", "x-accel-buffering": "no" };
  let keepAlive: NodeJS.Timeout | undefined;
  let error: Reason | undefined;
  try {
    for await (const batch of batches) {
      // The headers wait for the first batch, so that a refused request gets its error status.
      if (!response.headersSent) response.writeHead(200, headers);
      keepAlive ??= setInterval(() => response.write(":\n\n"), KEEP_ALIVE_MS);
      if (!response.write(batch.map(encodeFrame).join("") || ":\n\n")) await waitForDrain(response, closed);
    }
  } catch (thrown) {
    if (closed.aborted) return;
    if (!response.headersSent) throw thrown;
    error = toReason(thrown);
  } finally {
    clearInterval(keepAlive);
  }
  response.end(encodeFrame({ type: "end", error }));
}

/**
 * Streams bytes. A failure before the first byte gets the usual error reply. A later failure breaks the connection, so
 * that the client notices.
 */
async function sendBytes(chunks: AsyncIterable<Uint8Array>, response: ServerResponse, closed: AbortSignal) {
  try {
    for await (const chunk of chunks) if (!response.write(chunk)) await once(response, "drain", { signal: closed });
    response.end();
  } catch (error) {
    if (response.headersSent) response.destroy();
    if (!closed.aborted) throw error;
  }
}

/** Waits for the client to read, and disconnects it if it stalls. The client can reconnect from its last event. */
async function waitForDrain(response: ServerResponse, closed: AbortSignal): Promise<void> {
  const stalled = setTimeout(() => response.destroy(), STALLED_CLIENT_MS);
  await once(response, "drain", { signal: closed }).finally(() => clearTimeout(stalled));
}

async function readBody(request: IncomingMessage): Promise<JsonObject> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of request.iterator({ destroyOnReturn: false })) {
      size += chunk.length;
      if (size > MAX_BODY_BYTES) break;
      chunks.push(chunk);
    }
  } catch {
    throw new Failure("usage", "The request broke off.");
  }
  if (size > MAX_BODY_BYTES) {
    // The rest of the body is read and discarded. Otherwise the client would block while it writes, and miss the reply.
    request.resume();
    throw new Failure("too_large", "The request is too large. A message may take 10 MB.");
  }
  const text = Buffer.concat(chunks).toString();
  const body = parseObject(text);
  if (body) return body;
  if (hasTooManyValues(text)) throw new Failure("too_large", `The request has over ${MAX_JSON_VALUES} JSON values.`);
  throw new Failure("usage", "The request's body is not a JSON object.");
}

export function validate<T>(schema: z.ZodType<T>, value: unknown): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const problems = result.error.issues
    .slice(0, 10)
    .map(({ path, message }) => `${z.core.toDotPath(path) || "body"}: ${message}`);
  throw new Failure("usage", `The request is not valid (${problems.join("; ")}).`);
}
