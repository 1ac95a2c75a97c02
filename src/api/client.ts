import type { Command, Replies } from "../thread/commands.ts";
import { isEvent, type Update } from "../thread/view/previews.ts";
import type { Admin, HostStatus } from "./admin.ts";
import type * as api from "./api.ts";
import { HostConnection, type Reconnecting } from "./connection.ts";
import type * as storage from "./storage.ts";
import type { Transport } from "./transport.ts";

export interface ClientOptions extends Reconnecting {
  /** The host is on another machine, where this one's environment means nothing, and so is never sent. */
  isRemote?: boolean;
}

const STATUS_LIMIT_MS = 10_000;
/** For what starts other programs, or works through a whole folder or log. */
const SLOW_MS = 600_000;
const SLOW_COMMANDS = ["rewind", "rewind.undo", "apply"];

/** The interface over HTTP. A request whose answer is lost is sent again, and its key keeps it from counting twice. */
export class Client implements api.Api {
  readonly #connection: HostConnection;
  readonly #isRemote: boolean;
  /** What this client gave each thread, to give it again to a new host. */
  readonly #environments = new Map<string, api.ClientEnvironment>();
  readonly #mcpServers = new Map<string, api.McpServer[]>();

  constructor(transport: Transport, { isRemote = false, ...reconnecting }: ClientOptions = {}) {
    this.#connection = new HostConnection(transport, reconnecting);
    this.#isRemote = isRemote;
  }

  status(): Promise<HostStatus> {
    return this.#get("/internal/host", {}, STATUS_LIMIT_MS);
  }

  /** `closesWeb` also keeps the next host from listening on TCP. */
  shutDown(terms: { onlyIfIdle: boolean; closesWeb?: boolean }): Promise<{ stopping: boolean }> {
    return this.#post("/internal/host/stop", terms);
  }

  admin<Name extends keyof Admin>(
    name: Name,
    query: Parameters<Admin[Name]>[0],
    signal?: AbortSignal,
  ): Promise<Awaited<ReturnType<Admin[Name]>>> {
    return this.#post(`/internal/admin/${name}`, query, SLOW_MS, signal);
  }

  create(thread: api.NewThread): Promise<api.ThreadSummary> {
    return this.#post("/v1/threads", thread, SLOW_MS);
  }

  command<C extends Command>(
    thread: string,
    command: C,
    env?: api.ClientEnvironment,
    signal?: AbortSignal,
  ): Promise<Replies[C["type"]]> {
    if (env) this.#environments.set(thread, env);
    return this.#post(
      `/v1${at(thread)}/commands`,
      { ...command, env },
      SLOW_COMMANDS.includes(command.type) ? SLOW_MS : undefined,
      signal,
    );
  }

  async offerEnvironment(thread: string, env: api.ClientEnvironment): Promise<void> {
    if (this.#isRemote) return;
    this.#environments.set(thread, env);
    await this.#post(`/internal${at(thread)}/environment`, { env });
  }

  async offerMcpServers(thread: string, given: api.McpServer[]): Promise<void> {
    // A command of this machine's must not be started on another.
    const servers = given.filter(({ type }) => !this.#isRemote || type !== "stdio");
    this.#mcpServers.set(thread, servers);
    await this.#post(`/internal${at(thread)}/mcp-servers`, { servers });
  }

  fork(thread: string, fork: api.Fork, signal?: AbortSignal): Promise<api.ThreadSummary> {
    return this.#post(`/v1${at(thread)}/forks`, fork, SLOW_MS, signal);
  }

  remove(thread: string, options: api.Removal = {}, signal?: AbortSignal): Promise<api.Removed> {
    return this.#connection.call({
      method: "DELETE",
      path: `/v1${at(thread)}${queryOf(options)}`,
      limitMs: SLOW_MS,
      signal,
    });
  }

  trash(): Promise<storage.TrashEntry[]> {
    return this.#get("/v1/trash", {}, SLOW_MS);
  }

  restoreFromTrash(restoring: storage.TrashRestoring): Promise<storage.TrashRestored> {
    return this.#post("/v1/trash/restores", restoring, SLOW_MS);
  }

  gc(options: storage.GcOptions = {}): Promise<storage.GcReport> {
    return this.#post("/v1/gc", options, SLOW_MS);
  }

  turns(thread: string): Promise<api.TurnSummary[]> {
    return this.#get(`/v1${at(thread)}/turns`);
  }

  changes(thread: string, query: api.ChangesQuery): Promise<api.Changes> {
    return this.#get(`/v1${at(thread)}/changes`, query, SLOW_MS);
  }

  patch(thread: string, query: api.ChangesQuery & { path?: string }): AsyncIterable<Uint8Array> {
    return this.#connection.download(`/v1${at(thread)}/patch${queryOf(query)}`, SLOW_MS);
  }

  search(query: api.SearchQuery): Promise<api.SearchHit[]> {
    return this.#get("/v1/search", query, SLOW_MS);
  }

  export(thread: string): AsyncIterable<Uint8Array> {
    return this.#connection.download(`/internal${at(thread)}/export`, SLOW_MS);
  }

  restore(bytes: AsyncIterable<Uint8Array>, options: api.Restoring): Promise<api.Imported> {
    return this.#connection.call({
      method: "POST",
      path: `/internal/restores${queryOf(options)}`,
      body: bytes,
      limitMs: SLOW_MS,
    });
  }

  agents(query: api.AgentQuery): Promise<api.AgentInfo[]> {
    return this.#post("/internal/agents", query, SLOW_MS);
  }

  conversations(query: api.ConversationQuery): Promise<api.StoredConversation[]> {
    return this.#post("/internal/conversations", query, SLOW_MS);
  }

  import(conversation: Parameters<api.Api["import"]>[0]): Promise<api.Imported> {
    return this.#post("/internal/imports", conversation, SLOW_MS);
  }

  list(filter: api.ThreadFilter = {}): Promise<api.ThreadSummary[]> {
    return this.#get("/v1/threads", filter);
  }

  usage(query: api.UsageQuery): Promise<api.DailyUsage[]> {
    return this.#get("/internal/usage", query);
  }

  folders(path: string): Promise<api.FolderListing> {
    return this.#get("/internal/folders", { path });
  }

  view(thread: string): Promise<api.ThreadView> {
    return this.#get(`/v1${at(thread)}`);
  }

  queue(thread: string): Promise<api.QueuedMessage[]> {
    return this.#get(`/v1${at(thread)}/queue`);
  }

  async *watch(signal?: AbortSignal): AsyncIterable<api.ListChange[]> {
    for (let failures = 0; ; failures++) {
      try {
        for await (const frames of this.#connection.frames<{ changes: api.ListChange[] }>("/internal/watch", signal)) {
          failures = 0;
          for (const { changes } of frames) yield changes;
        }
        return;
      } catch (error) {
        if (signal?.aborted) return;
        await this.#connection.recover(error, failures);
      }
    }
  }

  async *subscribe(thread: string, { after, follow, signal }: api.Subscription): AsyncIterable<Update[]> {
    const previews = new Set<string>();
    for (let seq = after, failures = 0; ; failures++) {
      try {
        const path = `/v1${at(thread)}/events${queryOf({ after: seq, follow })}`;
        for await (const updates of this.#connection.frames<Update>(path, signal)) {
          failures = 0;
          for (const update of updates) {
            if (isEvent(update)) seq = update.seq;
            else if (update.type === "preview") previews.add(update.item);
            else previews.delete(update.item);
          }
          if (updates.length > 0) yield updates;
        }
        return;
      } catch (error) {
        if (signal?.aborted) return;
        await this.#connection.recover(error, failures);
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

  #get<T>(path: string, query: object = {}, limitMs?: number): Promise<T> {
    return this.#connection.call({ method: "GET", path: path + queryOf(query), limitMs });
  }

  #post<T>(path: string, body: object, limitMs?: number, signal?: AbortSignal): Promise<T> {
    const sent = this.#isRemote ? { ...body, env: undefined } : body;
    return this.#connection.call({ method: "POST", path, body: JSON.stringify(sent), limitMs, signal });
  }
}

function at(thread: string): string {
  return `/threads/${encodeURIComponent(thread.toWellFormed())}`;
}

function queryOf(values: object): string {
  const given = Object.entries(values).filter(([, value]) => value !== undefined);
  if (given.length === 0) return "";
  return `?${new URLSearchParams(given.map(([name, value]): [string, string] => [name, String(value)]))}`;
}
