import { isEvent, type Update } from "../thread/view/previews.ts";
import type { Admin, Lifecycle } from "./admin.ts";
import type { Api, ClientEnvironment, Imported, ListChange, McpServer, Restoring, Subscription } from "./api.ts";
import { API } from "./api.ts";
import { HostConnection, type Reconnecting } from "./connection.ts";
import { ADMIN, LIFECYCLE } from "./table/admin.ts";
import { type Endpoint, SLOW_MS, takesThread } from "./table/endpoint.ts";
import type { Transport } from "./transport.ts";

export interface ClientOptions extends Reconnecting {
  /** True if the host is on another machine. This machine's environment means nothing there, so it is never sent. */
  isRemote?: boolean;
}

const SLOW_COMMANDS = ["rewind", "rewind.undo", "apply"];

export interface Client extends Api, Lifecycle {}

/** Implements the API over HTTP. A request whose reply is lost is sent again; its key keeps it from acting twice. */
// biome-ignore lint/suspicious/noUnsafeDeclarationMerging: The constructor adds the interface's methods from the table.
export class Client {
  readonly #connection: HostConnection;
  readonly #isRemote: boolean;
  /** The client remembers what it gave each thread, so that it can give the same to a restarted host. */
  readonly #environments = new Map<string, ClientEnvironment>();
  readonly #mcpServers = new Map<string, McpServer[]>();

  constructor(transport: Transport, { isRemote = false, ...reconnecting }: ClientOptions = {}) {
    this.#connection = new HostConnection(transport, reconnecting);
    this.#isRemote = isRemote;
    for (const [name, endpoint] of Object.entries({ ...API, ...LIFECYCLE })) {
      const isWrittenBelow = name in this;
      if (!isWrittenBelow) Object.assign(this, { [name]: (...args: unknown[]) => this.#invoke(endpoint, args) });
    }
  }

  admin<Name extends keyof Admin>(
    name: Name,
    input: Parameters<Admin[Name]>[0],
    signal?: AbortSignal,
  ): Promise<Awaited<ReturnType<Admin[Name]>>> {
    return this.#call({ ...ADMIN[name], limitMs: SLOW_MS }, "", input, signal);
  }

  readonly command: Api["command"] = (thread, command, env, signal) => {
    if (env) this.#environments.set(thread, env);
    // Images are scaled before a message is accepted.
    const isSlow = SLOW_COMMANDS.includes(command.type) || (command.type === "send" && command.images?.length);
    const limitMs = isSlow ? SLOW_MS : undefined;
    return this.#call({ ...API.command, limitMs }, thread, { ...command, env }, signal);
  };

  async offerEnvironment(thread: string, env: ClientEnvironment, signal?: AbortSignal): Promise<void> {
    if (this.#isRemote) return;
    this.#environments.set(thread, env);
    await this.#call(API.offerEnvironment, thread, { env }, signal);
  }

  async offerMcpServers(thread: string, given: McpServer[], signal?: AbortSignal): Promise<void> {
    // A command that is meant for this machine must not be started on another.
    const servers = given.filter(({ type }) => !this.#isRemote || type !== "stdio");
    this.#mcpServers.set(thread, servers);
    await this.#call(API.offerMcpServers, thread, { servers }, signal);
  }

  restore(bytes: AsyncIterable<Uint8Array>, options: Restoring): Promise<Imported> {
    const path = pathOf(API.restore, "", options);
    return this.#connection.call({ method: "POST", path, body: bytes, limitMs: API.restore.limitMs });
  }

  async *watch(signal?: AbortSignal): AsyncIterable<ListChange[]> {
    for (let failures = 0; ; failures++) {
      try {
        for await (const frames of this.#connection.frames<{ changes: ListChange[] }>(pathOf(API.watch), signal)) {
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

  async *subscribe(thread: string, { after, follow, signal }: Subscription): AsyncIterable<Update[]> {
    const previews = new Set<string>();
    for (let seq = after, failures = 0; ; failures++) {
      try {
        const path = pathOf(API.subscribe, thread, { after: seq, follow });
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

      await this.#offerAgain(thread);
      // The new stream repeats the whole text of each item that is still streaming, so the old previews must end.
      if (previews.size > 0) yield [...previews].map((item) => ({ type: "preview.ended", item }));
      previews.clear();
    }
  }

  /** Sends the thread's environment and MCP servers again, since a host that has restarted has lost them. */
  async #offerAgain(thread: string): Promise<void> {
    const findIn = <T>(byPrefix: Map<string, T>) =>
      [...byPrefix].findLast(([prefix]) => thread.startsWith(prefix.toLowerCase()))?.[1];
    const [servers, env] = [findIn(this.#mcpServers), findIn(this.#environments)];
    // The environment goes last, because a recovered turn continues as soon as it has its environment.
    if (servers) await this.offerMcpServers(thread, servers);
    if (env) await this.offerEnvironment(thread, env);
  }

  /** Sends a call of a method that has the usual arguments, as `Methods` describes them. */
  #invoke(endpoint: Endpoint, args: unknown[]): unknown {
    const thread = takesThread(endpoint) ? String(args.shift()) : "";
    const given = endpoint.input && args.shift();
    const input = endpoint.argument ? { [endpoint.argument]: given } : { ...(given ?? {}) };
    const signal = args.find((last) => last instanceof AbortSignal);
    if (!endpoint.stream) return this.#call(endpoint, thread, input, signal);
    return this.#connection.download(pathOf(endpoint, thread, input), endpoint.limitMs, signal);
  }

  #call<T>(endpoint: Endpoint, thread: string, given: object, signal?: AbortSignal): Promise<T> {
    const { route, limitMs } = endpoint;
    const input = endpoint.hasOwnKey ? { key: crypto.getRandomValues(new Uint32Array(4)).join("-"), ...given } : given;
    if (route.startsWith("POST ")) {
      const body = JSON.stringify(this.#isRemote ? { ...input, env: undefined } : input);
      return this.#connection.call({ method: "POST", path: pathOf(endpoint, thread), body, limitMs, signal });
    }
    const method = route.startsWith("GET ") ? "GET" : "DELETE";
    return this.#connection.call({ method, path: pathOf(endpoint, thread, input), limitMs, signal });
  }
}

function pathOf({ route }: Endpoint, thread = "", query: object = {}): string {
  const path = route.slice(route.indexOf("/")).replace("{id}", encodeURIComponent(thread.toWellFormed()));
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  if (given.length === 0) return path;
  return `${path}?${new URLSearchParams(given.map(([name, value]): [string, string] => [name, String(value)]))}`;
}
