// The outbox holds the messages that the host has not acknowledged yet. Each keeps its idempotency key through a
// reload, so sending it again never creates a duplicate.

import { messageOf, reasonOf } from "../../../base/failure.ts";
import type { Content, Delivery } from "../../../thread/events.ts";
import { api, newKey } from "./host.ts";
import { persistentStore } from "./store.ts";

export interface Outgoing extends Content {
  key: string;
  thread: string;
  delivery: Delivery;
  /** The host's error, if it refused the message. The message then stays here until the person takes it back. */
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

/** Sends messages one at a time, so that they arrive in the order in which they were written. */
function deliver({ thread, key, text, images, delivery }: Outgoing): void {
  last = last
    .then(() => api.command(thread, { type: "send", key, text, images, delivery }))
    .then(
      () => withdraw(key),
      (error) => {
        // The message stays in the outbox, and is sent after the next sign-in.
        if (reasonOf(error).code === "unauthorized") return;
        const problem = messageOf(error);
        outbox.set(outbox.get().map((message) => (message.key === key ? { ...message, problem } : message)));
      },
    );
}
