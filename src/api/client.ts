import { type IncomingMessage, request } from "node:http";
import { connect } from "node:net";
import type { Command, Replies } from "../thread/commands.ts";
import { Failure, messageOf, type Reason } from "../thread/failure.ts";
import { isEvent, type Update } from "../thread/previews.ts";
import type {
  AgentInfo,
  AgentQuery,
  Api,
  ClientEnvironment,
  ConversationQuery,
  HostStatus,
  Imported,
  McpServer,
  NewThread,
  QueuedMessage,
  StoredConversation,
  Subscription,
  ThreadFilter,
  ThreadSummary,
  ThreadView,
} from "./api.ts";

const MAX_RECONNECTS = 8;
const REPLY_LIMIT_MS = 30_000;
const PATH_LIMITS_MS: Record<string, number> = {
  "/v1/host": 10_000,
  "/v1/agents": 150_000,
  "/v1/conversations": 150_000,
  "/v1/imports": 150_000,
};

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
    return this.#call("GET", "/v1/host");
  }

  shutDown(onlyIfIdle: boolean): Promise<{ stopping: boolean }> {
    return this.#call("POST", "/v1/host/stop", { onlyIfIdle });
  }

  create(thread: NewThread): Promise<ThreadSummary> {
    return this.#call("POST", "/v1/threads", thread);
  }

  command<C extends Command>(thread: string, command: C, env?: ClientEnvironment): Promise<Replies[C["type"]]> {
    if (env) this.#environments.set(thread, env);
    return this.#call("POST", `${pathOf(thread)}/commands`, { command, env });
  }

  async offerEnvironment(thread: string, env: ClientEnvironment): Promise<void> {
    this.#environments.set(thread, env);
    await this.#call("POST", `${pathOf(thread)}/environment`, { env });
  }

  async offerMcpServers(thread: string, servers: McpServer[]): Promise<void> {
    this.#mcpServers.set(thread, servers);
    await this.#call("POST", `${pathOf(thread)}/mcp-servers`, { servers });
  }

  async remove(thread: string): Promise<void> {
    await this.#call("DELETE", pathOf(thread));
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
    const given = Object.entries(filter).filter(([, value]) => value !== undefined);
    const query = new URLSearchParams(given.map(([name, value]): [string, string] => [name, String(value)]));
    return this.#call("GET", `/v1/threads?${query}`);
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
        const response = await this.#open("GET", path, undefined, signal);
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

  async #call<T>(method: string, path: string, body?: object): Promise<T> {
    for (let failures = 0; ; failures++) {
      try {
        return await readJson<T>(await this.#open(method, path, body));
      } catch (error) {
        await this.#recover(error, failures);
      }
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

  async #open(method: string, path: string, body?: object, signal?: AbortSignal): Promise<IncomingMessage> {
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const headers = { host: "tiller", ...(body && { "content-type": "application/json" }) };
      // Node's own ways to a connection and a Host header compile its IPv6 patterns, which slows every command.
      const createConnection = () => connect(this.#socketPath);
      const outgoing = request({ createConnection, setHost: false, method, path, headers, signal }, resolve);
      const limitMs = PATH_LIMITS_MS[path] ?? REPLY_LIMIT_MS;
      outgoing.setTimeout(limitMs).on("error", reject);
      const silent = `The host has not answered for ${limitMs / 1000} s. To end it by force, run: tiller host stop`;
      outgoing.on("timeout", () => outgoing.destroy(new Failure("host_stuck", silent)));
      outgoing.end(body && JSON.stringify(body));
    });
    if (response.statusCode === 200) return response;
    const { error } = await readJson<{ error: Reason }>(response);
    throw new Failure(error.code, error.message);
  }
}

function pathOf(thread: string): string {
  return `/v1/threads/${encodeURIComponent(thread.toWellFormed())}`;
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
