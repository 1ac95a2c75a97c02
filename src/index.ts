// The package's export: a typed client of the public API.
import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import type { Api } from "./api/api.ts";
import { Client } from "./api/client.ts";
import { socketTransport } from "./api/socket.ts";
import { openHome } from "./config/home.ts";
import { connectRemote, hostStatus } from "./server/launch/launch.ts";

export type {
  Changes,
  ChangesQuery,
  Fork,
  NewThread,
  QueuedMessage,
  Removal,
  Removed,
  SearchHit,
  SearchQuery,
  ThreadFilter,
  ThreadSummary,
  ThreadView,
  TurnSummary,
} from "./api/api.ts";
export type { GcOptions, GcReport, TrashEntry, TrashRestored, TrashRestoring } from "./api/storage.ts";
export { Failure } from "./base/failure.ts";
export type { Command, Receipt, Replies } from "./thread/commands.ts";
export type { EventOf, ThreadEvent, Usage } from "./thread/events.ts";
export type { Update } from "./thread/view/previews.ts";

/** Every method rejects with a `Failure`. When the host goes away, each waits for it and goes on where it was. */
export type Tiller = Pick<
  Api,
  | "list"
  | "create"
  | "view"
  | "remove"
  | "command"
  | "subscribe"
  | "queue"
  | "turns"
  | "changes"
  | "patch"
  | "fork"
  | "search"
  | "trash"
  | "restoreFromTrash"
  | "gc"
>;

/** With no `url`, to this machine's host, which is started if none runs. `home` goes over TILLER_HOME. */
export async function connect(to: { url: string; token: string } | { home?: string } = {}): Promise<Tiller> {
  if ("url" in to) return publicPart(connectRemote(to));
  const home = openHome({ TILLER_HOME: to.home ?? process.env.TILLER_HOME });
  const program = fileURLToPath(new URL("../bin/tiller.cjs", import.meta.url));
  const env = { ...process.env, TILLER_HOME: home.folder, TILLER_HOST: "" };
  const revive = async () => {
    if (!(await hostStatus(home))) await promisify(execFile)(process.execPath, [program, "host", "start"], { env });
  };
  await revive();
  return publicPart(new Client(socketTransport(home.socket), { revive }));
}

/** The rest is for Tiller's own front ends, and may change. */
function publicPart(client: Client): Tiller {
  return {
    list: (filter) => client.list(filter),
    create: (thread) => client.create(thread),
    view: (thread) => client.view(thread),
    remove: (thread, options, signal) => client.remove(thread, options, signal),
    command: (thread, command, env, signal) => client.command(thread, command, env, signal),
    subscribe: (thread, subscription) => client.subscribe(thread, subscription),
    queue: (thread) => client.queue(thread),
    turns: (thread) => client.turns(thread),
    changes: (thread, query) => client.changes(thread, query),
    patch: (thread, query) => client.patch(thread, query),
    fork: (thread, fork, signal) => client.fork(thread, fork, signal),
    search: (query) => client.search(query),
    trash: () => client.trash(),
    restoreFromTrash: (restoring) => client.restoreFromTrash(restoring),
    gc: (options) => client.gc(options),
  };
}
