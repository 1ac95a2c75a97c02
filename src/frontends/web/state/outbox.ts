// Messages that have no receipt yet. Each keeps its id through a reload, so sending it again can never double it.

import { messageOf, reasonOf } from "../../../base/failure.ts";
import type { Content, Delivery } from "../../../thread/events.ts";
import { api, newKey } from "./host.ts";
import { persistentStore } from "./store.ts";

export interface Outgoing extends Content {
  key: string;
  thread: string;
  delivery: Delivery;
  /** Why the host refused it. It then stays until the person takes it back. */
  problem?: string;
}

export const outbox = persistentStore<Outgoing[]>("outbox", []);

let last = Promise.resolve();

export function send(thread: string, content: Content, delivery: Delivery = "steer"): void {
  const message = { key: newKey(), thread, delivery, ...content };
  outbox.set([...outbox.get(), message]);
  deliver(message);
}

export function resendAll(): void {
  for (const message of outbox.get()) if (message.problem === undefined) deliver(message);
}

export function withdraw(key: string): void {
  outbox.set(outbox.get().filter((message) => message.key !== key));
}

/** One at a time, so that they arrive in the order in which they were written. */
function deliver({ thread, key, text, images, delivery }: Outgoing): void {
  last = last
    .then(() => api.command(thread, { type: "send", key, text, images, delivery }))
    .then(
      () => withdraw(key),
      (error) => {
        // It goes out after the next sign-in.
        if (reasonOf(error).code === "unauthorized") return;
        outbox.set(
          outbox.get().map((message) => (message.key === key ? { ...message, problem: messageOf(error) } : message)),
        );
      },
    );
}
