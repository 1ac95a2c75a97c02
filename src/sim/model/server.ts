import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { codeOf } from "../../base/failure.ts";
import { unlessAborted } from "../../system/clock.ts";
import { type Http, readText } from "../../system/network/http.ts";
import { ScriptedModel, type ScriptedModelOptions } from "./scripted-model.ts";

const MAX_REQUEST_BYTES = 256 * 1024 * 1024;

/** Serves the scripted model on a loopback port. `url` does not end in `/v1`, and any path prefix is accepted. */
export async function serveModel(
  options: ScriptedModelOptions & { port?: number; around?(http: Http): Http },
): Promise<{ url: string; model: ScriptedModel; close(): Promise<void> }> {
  const model = new ScriptedModel(options);
  const http = options.around?.(model.http) ?? model.http;
  // `relay` flushes every write, so the client receives everything that was sent before a dropped connection.
  const server = createServer((request, response) => relay(http, request, response).catch(() => response.destroy()));
  await once(server.listen(options.port ?? 0, "127.0.0.1"), "listening");
  const address = server.address();
  if (address === null || typeof address === "string") throw new Error("The scripted model has no port.");
  const close = () =>
    new Promise<void>((resolve) => {
      server.close(() => resolve());
      server.closeAllConnections();
    });
  return { url: `http://127.0.0.1:${address.port}`, model, close };
}

export const isPortUnavailable = (error: unknown) => codeOf(error) === "EADDRINUSE" || codeOf(error) === "EACCES";

async function relay(http: Http, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const client = new AbortController();
  response.once("close", () => client.abort());
  const { status, headers, body } = await http({
    method: request.method === "POST" ? "POST" : "GET",
    url: request.url ?? "/",
    headers: Object.fromEntries(Object.entries(request.headers).map(([name, value]) => [name, String(value)])),
    body: await readText(request, MAX_REQUEST_BYTES),
    signal: client.signal,
  });
  response.writeHead(status, headers);
  for await (const bytes of body) {
    await unlessAborted(new Promise((flushed) => response.write(bytes, flushed)), client.signal);
  }
  response.end();
}
