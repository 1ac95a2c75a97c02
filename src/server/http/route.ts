// What a route is, and how one is served.

import { once } from "node:events";
import type { IncomingMessage, RequestListener, ServerResponse } from "node:http";
import type { Duplex } from "node:stream";
import * as z from "zod";
import { Failure, type FailureCode, type Reason, reasonOf } from "../../base/failure.ts";
import { parseObject } from "../../base/json.ts";
import { MAX_MESSAGE_BYTES } from "../../thread/limits.ts";

export interface RouteRequest<Input> {
  /** The `{id}` in the path. */
  thread: string;
  /** The body of a POST, and otherwise the query. */
  input: Input;
  /** The same before it was checked, for a second schema. */
  raw: unknown;
  request: IncomingMessage;
  /** Aborts when the client has gone. */
  signal: AbortSignal;
}

interface Shape<Input> {
  /** Such as `GET /v1/threads/{id}`. */
  name: string;
  input?: z.ZodType<Input>;
  /** The body is bytes for the route to read, and `input` is the query. */
  takesBytes?: true;
}

export type Route<Input = unknown> = Shape<Input> &
  (
    | { json(call: RouteRequest<Input>): Promise<unknown> }
    // Server-sent events, a batch at a time.
    | { frames(call: RouteRequest<Input>): AsyncIterable<object[]> }
    | { type: string; bytes(call: RouteRequest<Input>): AsyncIterable<Uint8Array> }
  );

/** Only infers the type of the input. */
export function route<Input>(given: Route<Input>): Route {
  return given;
}

// JSON takes up to six bytes for one, and the environment comes with the message.
const MAX_BODY_BYTES = 7 * MAX_MESSAGE_BYTES;
const STALLED_CLIENT_MS = 60_000;
/** Proxies drop a quiet connection, and a client takes a long silence for a broken one. */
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
  const byName = new Map(routes.map((entry) => [entry.name, entry]));
  const explain = (error: unknown): Reason => {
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
    const raw = hasBody ? await readBody(request) : Object.fromEntries(url?.searchParams ?? []);
    const gone = new AbortController();
    response.on("close", () => gone.abort());
    const thread = new URLSearchParams(`id=${id}`).get("id") ?? "";
    const call = { thread, input: entry.input && validate(entry.input, raw), raw, request, signal: gone.signal };
    if ("json" in entry) answer(response, 200, (await entry.json(call)) ?? {});
    else if ("frames" in entry) await stream(entry.frames(call), response, gone.signal, explain);
    else await download(entry.bytes(call), response.setHeader("content-type", entry.type), gone.signal);
  }

  return (request, response) => void handle(request, response).catch((error) => refuse(response, explain(error)));
}

export function refuse(response: ServerResponse, reason: Reason): void {
  // What is left is the caller's to mend, such as a model that is not set up.
  answer(response, STATUS[reason.code] ?? (HOST_FAILURES.includes(reason.code) ? 500 : 422), { error: reason });
}

export function refuseUpgrade(socket: Duplex, reason: Reason): void {
  const head = `HTTP/1.1 ${STATUS[reason.code] ?? 500} Refused\r\nContent-Type: application/json\r\nConnection: close`;
  socket.end(`${head}\r\n\r\n${JSON.stringify({ error: reason })}`, () => socket.destroy());
}

function answer(response: ServerResponse, status: number, value: unknown): void {
  if (response.headersSent) return;
  response
    .writeHead(status, { "content-type": "application/json", "cache-control": "no-store" })
    .end(JSON.stringify(value));
}

/** The last frame is `end`, so that a client can tell a finished stream from a dead host. */
async function stream(
  batches: AsyncIterable<object[]>,
  response: ServerResponse,
  gone: AbortSignal,
  explain: (error: unknown) => Reason,
): Promise<void> {
  const headers = { "content-type": "text/event-stream", "cache-control": "no-store", "x-accel-buffering": "no" };
  let keepAlive: NodeJS.Timeout | undefined;
  let error: Reason | undefined;
  try {
    for await (const batch of batches) {
      // Not before the first batch, so that a request which is refused gets its status.
      if (!response.headersSent) response.writeHead(200, headers);
      keepAlive ??= setInterval(() => response.write(":\n\n"), KEEP_ALIVE_MS);
      const frames = batch.map(
        (frame) => `${"seq" in frame ? `id: ${frame.seq}\n` : ""}data: ${JSON.stringify(frame)}\n\n`,
      );
      if (!response.write(frames.join("") || ":\n\n")) await drained(response, gone);
    }
  } catch (thrown) {
    if (gone.aborted) return;
    if (!response.headersSent) throw thrown;
    error = explain(thrown);
  } finally {
    clearInterval(keepAlive);
  }
  response.end(`data: ${JSON.stringify({ type: "end", error })}\n\n`);
}

/** A failure before the first byte is answered as any other. A later one breaks the connection, so that it shows. */
async function download(chunks: AsyncIterable<Uint8Array>, response: ServerResponse, gone: AbortSignal): Promise<void> {
  try {
    for await (const chunk of chunks) if (!response.write(chunk)) await once(response, "drain", { signal: gone });
    response.end();
  } catch (error) {
    if (response.headersSent) response.destroy();
    if (!gone.aborted) throw error;
  }
}

/** A client that has stopped reading is dropped. When it wakes, it asks again from its last event. */
async function drained(response: ServerResponse, gone: AbortSignal): Promise<void> {
  const stalled = setTimeout(() => response.destroy(), STALLED_CLIENT_MS);
  await once(response, "drain", { signal: gone }).finally(() => clearTimeout(stalled));
}

async function readBody(request: IncomingMessage): Promise<unknown> {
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
    // The rest is read and dropped, or the client would never get to the answer.
    request.resume();
    throw new Failure("too_large", "The request is too large. A message may take 10 MB.");
  }
  const body = parseObject(Buffer.concat(chunks).toString());
  if (body === undefined) throw new Failure("usage", "The request's body is not a JSON object.");
  return { key: request.headers["idempotency-key"], ...body };
}

export function validate<T>(schema: z.ZodType<T>, value: unknown): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const problems = result.error.issues
    .slice(0, 10)
    .map(({ path, message }) => `${z.core.toDotPath(path) || "body"}: ${message}`);
  throw new Failure("usage", `The request is not valid (${problems.join("; ")}).`);
}
