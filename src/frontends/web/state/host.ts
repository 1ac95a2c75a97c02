// The page's connection to the host. While the host is unreachable, a request waits, and is then sent again unchanged.
import { Client } from "../../../api/client.ts";
import { SECRET_HEADER, SECRET_PROTOCOL } from "../../../api/page-secret.ts";
import { fetchTransport, type Transport } from "../../../api/transport.ts";
import { messageOf } from "../../../base/failure.ts";
import type { Keyless, Replies, Reply } from "../../../thread/commands.ts";
import { pageSecret } from "./secret.ts";
import { ValueStore } from "./store.ts";

const FIRST_PAUSE_MS = 150;
const LONGEST_PAUSE_MS = 2000;
const TOAST_MS = 8000;

export const connection = new ValueStore<"connected" | "away" | "signed-out">("connected");
export const toast = new ValueStore<{ text: string; isError?: boolean } | undefined>(undefined);

const overFetch = fetchTransport(location.origin, undefined, () => ({ [SECRET_HEADER]: pageSecret() }));
const transport: Transport = async (exchange) => {
  const answer = await overFetch(exchange);
  if (answer.status === 401) connection.set("signed-out");
  return answer;
};

export const api = new Client(transport, {
  maxReconnects: Infinity,
  onReached: () => connection.get() === "away" && connection.set("connected"),
  revive(failures) {
    reportAway();
    return backOff(failures);
  },
});

export function reportAway(): void {
  if (connection.get() === "connected") connection.set("away");
}

export function openSocket(path: string): WebSocket {
  // The host echoes the first subprotocol in its response, so the secret goes second, where it is not echoed.
  return new WebSocket(location.origin.replace(/^http/, "ws") + path, ["tiller", SECRET_PROTOCOL + pageSecret()]);
}

export function delay(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

export function backOff(failures: number): Promise<void> {
  return delay(Math.min(FIRST_PAUSE_MS * 2 ** failures, LONGEST_PAUSE_MS));
}

/** Makes an idempotency key. It cannot use `crypto.randomUUID`, which a page without TLS lacks. */
export function newKey(): string {
  return [...crypto.getRandomValues(new Uint8Array(10))].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}

export function command<C extends Keyless>(thread: string, given: C, signal?: AbortSignal): Promise<Replies[C["type"]]>;
export function command(thread: string, given: Keyless, signal?: AbortSignal): Promise<Reply> {
  return api.command(thread, { ...given, key: newKey() }, undefined, signal);
}

export function showToast(text: string, isError = false): void {
  const shown = { text, isError };
  toast.set(shown);
  setTimeout(() => toast.get() === shown && toast.set(undefined), TOAST_MS);
}

/** Shows the action's error in a toast. Use it for an action that has nowhere else to show one. */
export function attempt(action: Promise<unknown>): void {
  action.catch((error) => showToast(messageOf(error), true));
}
