// How the client reaches a host. This one needs only `fetch`, so it works in a browser too.
import { Failure } from "../base/failure.ts";

export interface Exchange {
  method: "GET" | "POST" | "DELETE";
  path: string;
  /** JSON as text, or a stream of bytes. */
  body?: string | AsyncIterable<Uint8Array>;
  signal?: AbortSignal;
  /** How long the host may take to begin its answer. */
  limitMs: number;
}

/** Rejects, as does the body, when the connection fails. */
export type Transport = (exchange: Exchange) => Promise<{ status: number; body: AsyncIterable<Uint8Array> }>;

export function silence(limitMs: number): Failure {
  const advice = "To end it by force, run on its machine: tiller host stop";
  return new Failure("host_stuck", `The host has not answered for ${limitMs / 1000} s. ${advice}`);
}

/** Without a token, a browser sends the cookie that it got when it signed in, and `headers` must give its page secret. */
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
        // A token goes only to the address that it was meant for.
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

/** Not every browser can iterate a stream. */
async function* chunksOf({ body }: Response): AsyncIterable<Uint8Array> {
  const reader = body?.getReader();
  if (reader === undefined) return;
  try {
    for (let next = await reader.read(); !next.done; next = await reader.read()) yield next.value;
  } finally {
    reader.cancel().catch(() => {});
  }
}
