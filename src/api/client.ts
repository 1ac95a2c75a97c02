import { type IncomingMessage, request } from "node:http";
import { connect } from "node:net";
import type { Command, Replies } from "../thread/commands.ts";
import { Failure, messageOf, type Reason } from "../thread/failure.ts";
import { isEvent, type Update } from "../thread/previews.ts";
import type {
  AgentInfo,
  AgentQuery,
  Api,
  Changes,
  ChangesQuery,
  ClientEnvironment,
  ConversationQuery,
  Fork,
  HostStatus,
  Imported,
  McpServer,
  NewThread,
  QueuedMessage,
  Removed,
  Restoring,
  SearchHit,
  SearchQuery,
  StoredConversation,
  Subscription,
  ThreadFilter,
  ThreadSummary,
  ThreadView,
  TurnSummary,
} from "./api.ts";

const MAX_RECONNECTS = 8;
const REPLY_LIMIT_MS = 30_000;
const STATUS_LIMIT_MS = 10_000;
/** For what starts other programs, or works through a whole folder or log. */
const SLOW_REPLY_LIMIT_MS = 600_000;
const SLOW_ROUTE =
  /^DELETE |^POST \/v1\/threads$|\/(agents|conversations|imports|restores|search|forks|changes|patch|export)(\?|$)/;
const SLOW_COMMANDS = ["rewind", "rewind.undo", "apply"];

/** The interface over HTTP. When the host goes away it calls `revive`, then sends the same request again. */
export class Client implements Api {
  readonly #socketPath: string;
  readonly #revive: (() => Promise<void>) | undefined;
  /** What this client gave each thread, to give it again to a new host. */
  readonly #environments = new Map<string, ClientEnvironment>();
  readonly #mcpServers = new Map<string, McpServer[]>();

  constructor(socketPath: string, revive?: () => Promise<void>) {
    this.#socketPath = socketPath;
    this.#revive = revive;
  }

  status(): Promise<HostStatus> {
    return this.#call("GET", "/v1/host", undefined, STATUS_LIMIT_MS);
  }

  shutDown(onlyIfIdle: boolean): Promise<{ stopping: boolean }> {
    return this.#call("POST", "/v1/host/stop", { onlyIfIdle });
  }

  create(thread: NewThread): Promise<ThreadSummary> {
    return this.#call("POST", "/v1/threads", thread);
  }

  command<C extends Command>(thread: string, command: C, env?: ClientEnvironment): Promise<Replies[C["type"]]> {
    if (env) this.#environments.set(thread, env);
    return this.#call(
      "POST",
      `${pathOf(thread)}/commands`,
      { command, env },
      SLOW_COMMANDS.includes(command.type) ? SLOW_REPLY_LIMIT_MS : undefined,
    );
  }

  async offerEnvironment(thread: string, env: ClientEnvironment): Promise<void> {
    this.#environments.set(thread, env);
    await this.#call("POST", `${pathOf(thread)}/environment`, { env });
  }

  async offerMcpServers(thread: string, servers: McpServer[]): Promise<void> {
    this.#mcpServers.set(thread, servers);
    await this.#call("POST", `${pathOf(thread)}/mcp-servers`, { servers });
  }

  fork(thread: string, fork: Fork): Promise<ThreadSummary> {
    return this.#call("POST", `${pathOf(thread)}/forks`, fork);
  }

  remove(thread: string, options: { force?: boolean } = {}): Promise<Removed> {
    return this.#call("DELETE", pathOf(thread) + queryOf(options));
  }

  turns(thread: string): Promise<TurnSummary[]> {
    return this.#call("GET", `${pathOf(thread)}/turns`);
  }

  changes(thread: string, query: ChangesQuery): Promise<Changes> {
    return this.#call("GET", `${pathOf(thread)}/changes${queryOf(query)}`);
  }

  patch(thread: string, query: ChangesQuery & { path?: string }): AsyncIterable<Uint8Array> {
    return this.#download(`${pathOf(thread)}/patch${queryOf(query)}`);
  }

  search(query: SearchQuery): Promise<SearchHit[]> {
    return this.#call("GET", `/v1/search${queryOf(query)}`);
  }

  export(thread: string): AsyncIterable<Uint8Array> {
    return this.#download(`${pathOf(thread)}/export`);
  }

  /** Not sent again if the host goes away, since the bytes are spent. */
  async restore(bytes: AsyncIterable<Uint8Array>, options: Restoring): Promise<Imported> {
    return readJson(await this.#open("POST", `/v1/restores${queryOf(options)}`, bytes));
  }

  agents(query: AgentQuery): Promise<AgentInfo[]> {
    return this.#call("POST", "/v1/agents", query);
  }

  conversations(query: ConversationQuery): Promise<StoredConversation[]> {
    return this.#call("POST", "/v1/conversations", query);
  }

  import(conversation: Parameters<Api["import"]>[0]): Promise<Imported> {
    return this.#call("POST", "/v1/imports", conversation);
  }

  list(filter: ThreadFilter): Promise<ThreadSummary[]> {
    return this.#call("GET", `/v1/threads${queryOf(filter)}`);
  }

  view(thread: string): Promise<ThreadView> {
    return this.#call("GET", pathOf(thread));
  }

  queue(thread: string): Promise<QueuedMessage[]> {
    return this.#call("GET", `${pathOf(thread)}/queue`);
  }

  async *subscribe(thread: string, { after, follow, signal }: Subscription): AsyncIterable<Update[]> {
    const previews = new Set<string>();
    for (let seq = after, failures = 0; ; failures++) {
      try {
        const path = `${pathOf(thread)}/events?after=${seq}&follow=${follow}`;
        const response = await this.#open("GET", path, undefined, { signal });
        response.setTimeout(0);
        for await (const updates of readUpdates(response)) {
          failures = 0;
          for (const update of updates) {
            if (isEvent(update)) seq = update.seq;
            else if (update.type === "preview") previews.add(update.item);
            else previews.delete(update.item);
          }
          yield updates;
        }
        return;
      } catch (error) {
        if (signal?.aborted) return;
        await this.#recover(error, failures);
      }
      const given = <T>(gifts: Map<string, T>) =>
        [...gifts].findLast(([prefix]) => thread.startsWith(prefix.toLowerCase()))?.[1];
      const [servers, env] = [given(this.#mcpServers), given(this.#environments)];
      // The environment comes last, since a recovered turn waits for it and no more.
      if (servers) await this.offerMcpServers(thread, servers);
      if (env) await this.offerEnvironment(thread, env);
      // The new stream begins with the whole of whatever is still streaming.
      if (previews.size > 0) yield [...previews].map((item) => ({ type: "preview.ended", item }));
      previews.clear();
    }
  }

  async #call<T>(method: string, path: string, body?: object, limitMs?: number): Promise<T> {
    for (let failures = 0; ; failures++) {
      try {
        return await readJson<T>(await this.#open(method, path, body, { limitMs }));
      } catch (error) {
        await this.#recover(error, failures);
      }
    }
  }

  async *#download(path: string): AsyncIterable<Uint8Array> {
    const response = await this.#open("GET", path);
    try {
      yield* response;
    } catch {
      throw new Failure("host_unreachable", "The host broke off, so what it sent is not complete. Try again.");
    }
  }

  /** Returns when another attempt is worth making. */
  async #recover(error: unknown, failures: number): Promise<void> {
    if (error instanceof Failure && error.code !== "host_unreachable") throw error;
    if (this.#revive === undefined || failures >= MAX_RECONNECTS) {
      throw new Failure("host_unreachable", `The host cannot be reached (${messageOf(error)}).`);
    }
    await this.#revive();
  }

  async #open(
    method: string,
    path: string,
    body?: object | AsyncIterable<Uint8Array>,
    {
      signal,
      limitMs = SLOW_ROUTE.test(`${method} ${path}`) ? SLOW_REPLY_LIMIT_MS : REPLY_LIMIT_MS,
    }: { signal?: AbortSignal; limitMs?: number } = {},
  ): Promise<IncomingMessage> {
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const headers = { host: "tiller", ...(body && { "content-type": "application/json" }) };
      // Node's own ways to a connection and a Host header compile its IPv6 patterns, which slows every command.
      const createConnection = () => connect(this.#socketPath);
      const outgoing = request({ createConnection, setHost: false, method, path, headers, signal }, resolve);
      outgoing.setTimeout(limitMs).on("error", reject);
      const silent = `The host has not answered for ${limitMs / 1000} s. To end it by force, run: tiller host stop`;
      outgoing.on("timeout", () => outgoing.destroy(new Failure("host_stuck", silent)));
      if (isBytes(body))
        process.getBuiltinModule("node:stream").pipeline(body, outgoing, (error) => error && reject(error));
      else outgoing.end(body && JSON.stringify(body));
    });
    if (response.statusCode === 200) return response;
    const { error } = await readJson<{ error: Reason }>(response);
    const { code, message, ...details } = error;
    throw new Failure(code, message, details);
  }
}

function pathOf(thread: string): string {
  return `/v1/threads/${encodeURIComponent(thread.toWellFormed())}`;
}

function queryOf(values: object): string {
  const given = Object.entries(values).filter(([, value]) => value !== undefined);
  return `?${new URLSearchParams(given.map(([name, value]): [string, string] => [name, String(value)]))}`;
}

function isBytes(body: object | undefined): body is AsyncIterable<Uint8Array> {
  return body !== undefined && Symbol.asyncIterator in body;
}

async function readJson<T>(response: IncomingMessage): Promise<T> {
  let text = "";
  for await (const chunk of response.setEncoding("utf8")) text += chunk;
  return JSON.parse(text);
}

/** Reads the host's server-sent events, whose data is always one line of JSON. */
async function* readUpdates(response: IncomingMessage): AsyncIterable<Update[]> {
  let rest = "";
  for await (const chunk of response.setEncoding("utf8")) {
    const lines: string[] = chunk.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    const frames: (Update | { type: "end"; error?: Reason })[] = lines
      .filter((line) => line.startsWith("data: "))
      .map((line) => JSON.parse(line.slice("data: ".length)));
    const updates = frames.filter((frame) => frame.type !== "end");
    if (updates.length > 0) yield updates;
    const end = frames.find((frame) => frame.type === "end");
    if (end?.error) throw new Failure(end.error.code, end.error.message);
    if (end) return;
  }
  throw new Error("the stream broke off");
}
