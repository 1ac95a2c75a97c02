// Sends one GET request for the web tools, with limits on time and size.

import { codeOf, messageOf } from "../../base/failure.ts";
import { patient, within } from "../../system/clock.ts";
import { type HttpRequest, type HttpResponse, readText } from "../../system/network/http.ts";
import { MAX_DOWNLOAD_BYTES, MAX_DOWNLOAD_SECONDS } from "../limits.ts";
import { formatSize } from "../output/excerpt.ts";
import type { ToolContext } from "../tool.ts";

type Head = Omit<HttpResponse, "body">;
export type Download = Head & { bytes: Buffer };

const NETWORK_ERRORS: Record<string, string> = {
  ENOTFOUND: "no host has that name",
  EAI_AGAIN: "the name could not be looked up",
  ECONNREFUSED: "nothing is listening there",
  ECONNRESET: "the connection broke",
};

/** Downloads a URL, without following redirects. If `isWanted` rejects the headers, `bytes` is empty. */
export function download(
  { url, headers, addresses }: Pick<HttpRequest, "url" | "headers" | "addresses">,
  context: ToolContext,
  isWanted: (head: Head) => boolean = () => true,
): Promise<Download> {
  const { system, env } = context;
  return withTimeLimit(new URL(url), context, async (signal) => {
    const all = { "user-agent": "Tiller", "accept-encoding": "gzip, br", ...headers };
    const { body, ...head } = await system.http({ method: "GET", url, headers: all, addresses, env, signal });
    if (isWanted(head))
      return { ...head, bytes: await decompress(await bytesOf(body), head.headers["content-encoding"]) };
    // Start reading the unwanted body, since the connection is not released until then.
    readText(body, 0).catch(() => {});
    return { ...head, bytes: Buffer.of() };
  });
}

/** Runs `work`, and rejects at a stop or at the time limit even if `work` cannot be aborted, as a DNS lookup cannot. */
export async function withTimeLimit<T>(
  url: URL,
  context: ToolContext,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const abort = new AbortController();
  context.signal.throwIfAborted();
  try {
    const working = work(abort.signal).then((value) => ({ value }));
    const done = await within(patient(context.system.clock), MAX_DOWNLOAD_SECONDS * 1000, working, context.signal);
    if (done) return done.value;
    if (context.signal.aborted) throw new Error("the turn was stopped");
    throw new Error(`it took over the limit of ${MAX_DOWNLOAD_SECONDS} s`);
  } catch (error) {
    const code = codeOf(error) ?? "";
    const known = messageOf(error).startsWith("the proxy") ? undefined : NETWORK_ERRORS[code];
    throw new Error(`Could not fetch from ${url.host}: ${known ?? (messageOf(error) || code)}.`);
  } finally {
    abort.abort();
  }
}

function tooLarge(): Error {
  return new Error(`the answer is over the limit of ${formatSize(MAX_DOWNLOAD_BYTES)}`);
}

async function bytesOf(body: HttpResponse["body"]): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of body) {
    size += chunk.length;
    if (size > MAX_DOWNLOAD_BYTES) throw tooLarge();
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

async function decompress(bytes: Buffer, header = ""): Promise<Buffer> {
  const encoding = header.trim().toLowerCase();
  if (bytes.length === 0 || !/gzip|deflate|br/.test(encoding)) return bytes;
  const { brotliDecompress, unzip } = process.getBuiltinModule("node:zlib");
  const unpack: typeof unzip = encoding === "br" ? brotliDecompress : unzip;
  return new Promise((resolve, reject) => {
    unpack(bytes, { maxOutputLength: MAX_DOWNLOAD_BYTES }, (error, result) => {
      if (error === null) resolve(result);
      else reject(codeOf(error) === "ERR_BUFFER_TOO_LARGE" ? tooLarge() : new Error("its compression is damaged"));
    });
  });
}
