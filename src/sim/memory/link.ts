// A client's connection to hosts that come and go. Like the real client, it sends a lost request again.
import type { Api, ClientEnvironment } from "../../api/api.ts";
import { unlessAborted } from "../../system/clock.ts";
import { isEvent } from "../../thread/view/previews.ts";
import type { Life } from "./life.ts";

/** `living` gives the host that is alive, once there is one. */
export function link(living: () => Promise<Life>, env: ClientEnvironment): Api {
  async function call<T>(request: (host: Api) => Promise<T>): Promise<T> {
    while (true) {
      const life = await living();
      try {
        const reply = await unlessAborted(request(life.host), life.signal);
        if (!life.isDead) return reply;
      } catch (error) {
        if (!life.isDead) throw error;
      }
    }
  }

  async function* bytes(request: (host: Api) => AsyncIterable<Uint8Array>): AsyncIterable<Uint8Array> {
    yield* await call((host) => Array.fromAsync(request(host)));
  }

  return {
    create: (thread) => call((host) => host.create(thread)),
    command: (thread, command, given) => call((host) => host.command(thread, command, given)),
    offerEnvironment: (thread, given) => call((host) => host.offerEnvironment(thread, given)),
    offerMcpServers: (thread, servers) => call((host) => host.offerMcpServers(thread, servers)),
    fork: (thread, fork) => call((host) => host.fork(thread, fork)),
    remove: (thread, options) => call((host) => host.remove(thread, options)),
    trash: () => call((host) => host.trash()),
    restoreFromTrash: (restoring) => call((host) => host.restoreFromTrash(restoring)),
    gc: (options) => call((host) => host.gc(options)),
    turns: (thread) => call((host) => host.turns(thread)),
    changes: (thread, query) => call((host) => host.changes(thread, query)),
    patch: (thread, query) => bytes((host) => host.patch(thread, query)),
    search: (query) => call((host) => host.search(query)),
    export: (thread) => bytes((host) => host.export(thread)),
    restore: (given, options) => call((host) => host.restore(given, options)),
    agents: (query) => call((host) => host.agents(query)),
    conversations: (query) => call((host) => host.conversations(query)),
    import: (conversation) => call((host) => host.import(conversation)),
    list: (filter) => call((host) => host.list(filter)),
    async *watch(signal) {
      yield* (await living()).host.watch(signal);
    },
    usage: (query) => call((host) => host.usage(query)),
    folders: (path) => call((host) => host.folders(path)),
    view: (thread) => call((host) => host.view(thread)),
    queue: (thread) => call((host) => host.queue(thread)),

    async *subscribe(thread, { after, follow, signal }) {
      for (let seq = after; !signal?.aborted; ) {
        const life = await living();
        const either = AbortSignal.any(signal ? [signal, life.signal] : [life.signal]);
        for await (const updates of life.host.subscribe(thread, { after: seq, follow, signal: either })) {
          if (life.isDead) break;
          seq = updates.findLast(isEvent)?.seq ?? seq;
          yield updates;
        }
        if (!life.isDead) return;
        yield [{ type: "preview.ended", item: "text" }];
        await call((host) => host.offerEnvironment(thread, env));
      }
    },
  };
}
