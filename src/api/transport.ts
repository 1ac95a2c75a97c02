// A transport carries the client's requests to a host. The one here needs only `fetch`, so a browser can use it.
import { Failure } from "../base/failure.ts";

export interface Exchange {
  method: "GET" | "POST" | "DELETE";
  path: string;
  /** The body is JSON text, or a stream of bytes. */
  body?: string | AsyncIterable<Uint8Array>;
  signal?: AbortSignal;
  /** The host must begin its reply within this time. */
  limitMs: number;
}

/** When the connection fails, the promise rejects or the body throws. */
export type Transport = (exchange: Exchange) => Promise<{ status: number; body: AsyncIterable<Uint8Array> }>;

export function silence(limitMs: number): Failure {
  const advice = "To end it by force, run on its machine: tiller host stop";
  return new Failure("host_stuck", `The host has not answered for ${limitMs / 1000} s. ${advice}`);
}

/** Connects over `fetch`. A browser has no token: it sends its cookie, and `headers` must add its page secret. */
export function fetchTransport(url: string, token?: string, headers?: () => Record<string, string>): Transport {
  return async ({ method, path, body, signal, limitMs }) => {
    const limit = new AbortController();
    const timer = setTimeout(() => limit.abort(new Error(`no answer in ${limitMs / 1000} s`)), limitMs);
    try {
      const response = await fetch(url.replace(/\/+$/, "") + path, {
        method,
        headers: {
          ...headers?.(),
          ...(token && { authorization: `Bearer ${token}` }),
          ...(body && { "content-type": "application/json" }),
        },
        ...(typeof body === "object" ? { body: streamOf(body), duplex: "half" } : { body }),
        // Following a redirect could send the token to another address.
        redirect: "error",
        signal: signal ? AbortSignal.any([signal, limit.signal]) : limit.signal,
      });
      return { status: response.status, body: chunksOf(response) };
    } finally {
      clearTimeout(timer);
    }
  };
}

function streamOf(bytes: AsyncIterable<Uint8Array>): ReadableStream<Uint8Array> {
  const source = bytes[Symbol.asyncIterator]();
  return new ReadableStream({
    async pull(controller) {
      const { done, value } = await source.next();
      if (done) controller.close();
      else controller.enqueue(value);
    },
  });
}

/** Yields a response's body. It uses a reader, because not every browser can iterate over a stream. */
async function* chunksOf({ body }: Response): AsyncIterable<Uint8Array> {
  const reader = body?.getReader();
  if (reader === undefined) return;
  try {
    for (let next = await reader.read(); !next.done; next = await reader.read()) yield next.value;
  } finally {
    reader.cancel().catch(() => {});
  }
}
