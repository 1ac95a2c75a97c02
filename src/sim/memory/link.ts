// A client's connection to hosts that come and go. Like the real client, it sends a lost request again.
import { API, type Api, type ClientEnvironment, forwardMethods } from "../../api/api.ts";
import { callMethod } from "../../api/table/endpoint.ts";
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
    ...forwardMethods(API, (name, args, { stream }) =>
      stream
        ? bytes((host) => callMethod(host, name, args))
        : call((host) => callMethod<Promise<unknown>>(host, name, args)),
    ),

    async *watch(signal) {
      yield* (await living()).host.watch(signal);
    },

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
