// A connection covers one run of an MCP server: one process, or one session over HTTP.
import {
  Client,
  type Progress,
  ProtocolError,
  ProtocolErrorCode,
  SdkError,
  SdkHttpError,
  type Transport,
} from "@modelcontextprotocol/client";
import * as z from "zod";
import { codeOf, messageOf } from "../../base/failure.ts";
import { isRecord, type JsonObject } from "../../base/json.ts";
import type { System } from "../../system/system.ts";
import { httpTransport } from "./http.ts";
import { MAX_LIST_PAGES, MAX_LISTED_TOOLS } from "./limits.ts";
import type { ServerSpec } from "./spec.ts";
import { StdioTransport } from "./stdio.ts";

/** `isModern` selects the protocol of 2026, which has no handshake. Nearly every server accepts the older one too. */
export type ConnectOptions = ServerSpec["route"] & { isModern?: boolean };

export interface ListedTool {
  name: string;
  description: string;
  inputSchema: unknown;
}

export type McpOutcome =
  | { result: JsonObject }
  // The server refused the call, or never received it.
  | { refusal: string }
  // The answer was lost, so the call may or may not have had its effect.
  | { loss: string };

/** Deadlines run on Tiller's clock, so the SDK's own timeout is set to the longest that a timer allows. */
const NO_TIMEOUT = { timeout: 2 ** 31 - 1 };
const NEVER_SENT = ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN"];
/** A server sends these statuses for a forgotten session. An old, SSE-only server also sends them for any POST. */
const NO_SUCH_SESSION = [400, 404];
const NO_SUCH_TRANSPORT = [400, 404, 405];

// These schemas are lenient. The SDK's would reject a whole list for one bad tool, or a result for one bad block.
const anyObject = z.custom<JsonObject>(isRecord);
const page = z.object({ tools: z.array(z.unknown()), nextCursor: z.string().catch("") });
const listedTool = z.object({
  name: z.string().min(1),
  description: z.string().catch(""),
  inputSchema: z.unknown().optional(),
  execution: z.object({ taskSupport: z.string() }).optional().catch(undefined),
});

export class McpConnection {
  /** Says why the connection has closed. It is undefined while the connection is open. */
  closeReason: string | undefined;
  readonly #options: ConnectOptions;
  readonly #client: Client;
  readonly #transport: Transport;
  readonly #over = Promise.withResolvers<void>();
  #closed: Promise<void> | undefined;

  constructor(options: ConnectOptions, system: System) {
    const onLost = (why: string) => void this.close(why);
    this.#options = options;
    this.#transport =
      options.type === "stdio" ? new StdioTransport(options, system, onLost) : httpTransport(options, system, onLost);
    this.#client = new Client(
      { name: "tiller", version: "1" },
      // The SDK would otherwise send a call again when its server asks for more input.
      { versionNegotiation: { mode: options.isModern ? "auto" : "legacy" }, inputRequired: { autoFulfill: false } },
    );
  }

  get lastOutput(): string {
    return this.#transport instanceof StdioTransport ? this.#transport.lastOutput : "";
  }

  /** Connects. On failure it closes the connection, and returns other options if the error suggests trying them. */
  async open(): Promise<ConnectOptions | undefined> {
    const options = this.#options;
    try {
      await Promise.race([this.#client.connect(this.#transport, NO_TIMEOUT), this.#over.promise]);
      return undefined;
    } catch (error) {
      void this.close(describe(error));
      if (options.isModern) return undefined;
      if (wantsModern(error)) return { ...options, isModern: true };
      return options.type === "http" && hasStatus(error, NO_SUCH_TRANSPORT) ? { ...options, type: "sse" } : undefined;
    }
  }

  /** Lists the server's tools. On failure it closes the connection and returns undefined. */
  async list(): Promise<ListedTool[] | undefined> {
    if (this.closeReason !== undefined) return undefined;
    const tools = new Map<string, ListedTool>();
    const cursors = new Set<string>();
    try {
      for (let cursor = ""; !cursors.has(cursor) && cursors.size < MAX_LIST_PAGES && tools.size < MAX_LISTED_TOOLS; ) {
        cursors.add(cursor);
        const params = cursor ? { cursor } : {};
        const listed = await this.#client.request({ method: "tools/list", params }, page, NO_TIMEOUT);
        for (const item of listed.tools.slice(0, MAX_LISTED_TOOLS)) {
          const { data } = listedTool.safeParse(item);
          // Skip a tool that runs only as an MCP task, since Tiller does not support tasks.
          if (data && data.execution?.taskSupport !== "required") tools.set(data.name, { inputSchema: {}, ...data });
        }
        cursor = listed.nextCursor;
      }
      return [...tools.values()];
    } catch (error) {
      if (error instanceof ProtocolError && !this.#client.getServerCapabilities()?.tools) return [];
      void this.close(describe(error));
      return undefined;
    }
  }

  /** Calls a tool, and never retries. Aborting `signal` tells the server to cancel the call. */
  async call(name: string, input: JsonObject, signal: AbortSignal, onprogress: (progress: Progress) => void) {
    const params = { name, arguments: input };
    const options = { ...NO_TIMEOUT, signal, onprogress };
    return this.#client.request({ method: "tools/call", params }, anyObject, options).then(
      (result): McpOutcome => ({ result }),
      (error): McpOutcome => (signal.aborted ? { loss: messageOf(signal.reason) } : this.#failed(error)),
    );
  }

  close(why = "it was closed."): Promise<void> {
    this.closeReason ??= why;
    this.#over.resolve();
    this.#closed ??= this.#transport.close();
    return this.#closed;
  }

  #failed(error: unknown): McpOutcome {
    if (error instanceof ProtocolError) return { refusal: error.message };
    const why = this.closeReason ?? describe(error);
    if (hasStatus(error, NO_SUCH_SESSION) || isNetworkError(error)) void this.close(why);
    const wasRefused = error instanceof SdkHttpError ? error.status < 500 : NEVER_SENT.includes(codeOf(error) ?? "");
    return wasRefused ? { refusal: `The call did not run: ${why}` } : { loss: why };
  }
}

function hasStatus(error: unknown, statuses: number[]): boolean {
  return error instanceof SdkHttpError && statuses.includes(error.status);
}

function isNetworkError(error: unknown): boolean {
  return /^E[A-Z_]+$/.test(codeOf(error) ?? "") && !(error instanceof SdkError);
}

function wantsModern(error: unknown): boolean {
  const code = ProtocolErrorCode.UnsupportedProtocolVersion;
  return error instanceof ProtocolError ? error.code === code : messageOf(error).includes(String(code));
}

function describe(error: unknown): string {
  if (error instanceof ProtocolError) return `it answered: ${error.message}`;
  if (isNetworkError(error)) return `the connection to it failed (${messageOf(error) || codeOf(error)}).`;
  if (!(error instanceof SdkHttpError)) return messageOf(error);
  if (error.status === 401) return 'it wants a login (HTTP 401). Tiller has no OAuth, so give a token in "headers".';
  return `it answered HTTP ${error.status}. ${error.message.replace(/^Error POSTing to endpoint: /, "")}`.trim();
}
