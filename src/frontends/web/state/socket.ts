// This tab's WebSocket for live updates. Whenever it closes, it is opened again and every subscription is renewed.
import type { HostFrame, LiveMessage, LiveTopic, PageFrame } from "../../../api/schemas/live-socket.ts";
import { api, backOff, connection, openSocket, reportAway } from "./host.ts";
import { ValueStore } from "./store.ts";

/** The host sends a heartbeat more often than this, so a socket that is silent for so long has broken. */
const SILENCE_LIMIT_MS = 60_000;
const FAILURES_BEFORE_WARNING = 2;

interface Subscription {
  topic(): LiveTopic;
  onMessage(message: LiveMessage): void;
  /** Each renewal gets a new id, so that frames of the earlier one are ignored. */
  id?: number;
  failures: number;
}

/** True while the host answers HTTP requests but the WebSocket cannot be opened, as behind some proxies. */
export const isSocketBlocked = new ValueStore(false);

const subscriptions = new Set<Subscription>();
let socket: WebSocket | undefined;
let lastId = 0;

/**
 * Subscribes until the returned function is called. `topic` is called again for each renewal, after a reconnection or
 * a `failed` message, so that it can name the last `seq` that has arrived.
 */
export function subscribe(topic: () => LiveTopic, onMessage: (message: LiveMessage) => void): () => void {
  const subscription: Subscription = { topic, onMessage, failures: 0 };
  subscriptions.add(subscription);
  renew(subscription);
  return () => {
    if (subscriptions.delete(subscription) && subscription.id) send({ type: "unsubscribe", id: subscription.id });
  };
}

export async function keepSocketOpen(): Promise<void> {
  for (let failures = 0; connection.get() !== "signed-out"; ) {
    const wasOpen = await runSocket();
    if (wasOpen) reportAway();
    failures = wasOpen ? 0 : failures + 1;
    await backOff(failures);
    // A browser hides why a socket failed. This request waits until the host is back, and detects a revoked token.
    await api.list({ limit: 1 }).catch(() => {});
    isSocketBlocked.set(failures >= FAILURES_BEFORE_WARNING);
  }
}

/** Opens one socket, and resolves when it closes. The result is true if it ever connected. */
function runSocket(): Promise<boolean> {
  const { promise, resolve } = Promise.withResolvers<boolean>();
  const current = openSocket("/internal/live");
  const end = () => {
    clearTimeout(silence);
    Object.assign(current, { onopen: null, onmessage: null, onclose: null }).close();
    resolve(socket === current);
    socket = undefined;
  };
  let silence = setTimeout(end, SILENCE_LIMIT_MS);
  current.onclose = end;
  current.onopen = () => {
    socket = current;
    isSocketBlocked.set(false);
    for (const subscription of subscriptions) renew(subscription);
  };
  current.onmessage = ({ data }) => {
    clearTimeout(silence);
    silence = setTimeout(end, SILENCE_LIMIT_MS);
    dispatch(JSON.parse(data));
  };
  return promise;
}

function dispatch(frame: HostFrame): void {
  if (frame.type === "heartbeat") return;
  const subscription = [...subscriptions].find(({ id }) => id === frame.id);
  if (subscription === undefined) return;
  subscription.onMessage(frame);
  if (frame.type === "failed") {
    void backOff(subscription.failures++).then(() => {
      if (subscriptions.has(subscription) && subscription.id === frame.id) renew(subscription);
    });
  } else if (frame.type !== "started") subscription.failures = 0;
}

function renew(subscription: Subscription): void {
  subscription.id = ++lastId;
  send({ type: "subscribe", id: subscription.id, topic: subscription.topic() });
}

function send(frame: PageFrame): void {
  if (socket?.readyState === WebSocket.OPEN) socket.send(JSON.stringify(frame));
}
