// The host's side of the web app's WebSocket. The caller has already checked the request's origin and token.
import { WebSocket, WebSocketServer } from "ws";
import type { Api } from "../../api/api.ts";
import { type HostFrame, type LiveMessage, type LiveTopic, pageFrameSchema } from "../../api/schemas/live-socket.ts";
import { reasonOf } from "../../base/failure.ts";
import { parseObject } from "../../base/json.ts";
import type { Upgrade } from "./calls.ts";

type Source = Pick<Api, "watch" | "list" | "view" | "subscribe">;
type Log = (error: unknown) => void;

const MAX_PAGE_FRAME_BYTES = 4096;
const MAX_SUBSCRIPTIONS = 32;
/** A page that has stopped reading is dropped after this long. When it wakes, it asks again from its last `seq`. */
const STALLED_PAGE_MS = 60_000;
/** A heartbeat frame keeps proxies from dropping a quiet connection. Unlike a ping, it is visible to the page. */
const HEARTBEAT_MS = 15_000;
const CLOSE_CODES = { goingAway: 1001, policyViolation: 1008 };

export function serveLiveSockets(api: Source, log: Log): Upgrade {
  const server = new WebSocketServer({ noServer: true, maxPayload: MAX_PAGE_FRAME_BYTES });
  return (request, connection, head) =>
    server.handleUpgrade(request, connection, head, (socket) => serveSocket(socket, api, log));
}

function serveSocket(socket: WebSocket, api: Source, log: Log): void {
  /** An entry stays until its last frame is written, so `MAX_SUBSCRIPTIONS` also limits the unsent frames. */
  const subscriptions = new Map<number, AbortController>();
  const heartbeat = setInterval(() => socket.bufferedAmount === 0 && send(socket, { type: "heartbeat" }), HEARTBEAT_MS);

  async function forward(id: number, topic: LiveTopic, signal: AbortSignal): Promise<void> {
    try {
      // Awaiting `send` is the backpressure: the next batch is not read until this one is written to the socket.
      for await (const message of readTopic(api, topic, signal)) await send(socket, { ...message, id });
    } catch (error) {
      const reason = reasonOf(error);
      if (reason.code === "internal") log(error);
      if (reason.code !== "host_unreachable") return send(socket, { type: "failed", reason, id });
    }
    // A subscription ends by itself only when the host is stopping.
    if (!signal.aborted) socket.close(CLOSE_CODES.goingAway);
  }

  socket.on("message", (data) => {
    if (socket.readyState !== WebSocket.OPEN) return;
    const frame = pageFrameSchema.safeParse(parseObject(data.toString())).data;
    if (frame === undefined) socket.close(CLOSE_CODES.policyViolation, "A frame was not understood.");
    else if (frame.type === "unsubscribe") subscriptions.get(frame.id)?.abort();
    else if (subscriptions.has(frame.id) || subscriptions.size >= MAX_SUBSCRIPTIONS)
      socket.close(CLOSE_CODES.policyViolation, "The id is in use, or there are too many subscriptions.");
    else {
      const subscription = new AbortController();
      subscriptions.set(frame.id, subscription);
      void forward(frame.id, frame.topic, subscription.signal).finally(() => subscriptions.delete(frame.id));
    }
  });
  // Every error is followed by `close`.
  socket.on("error", () => {});
  socket.on("close", () => {
    clearInterval(heartbeat);
    for (const subscription of subscriptions.values()) subscription.abort();
  });
}

async function* readTopic(api: Source, topic: LiveTopic, signal: AbortSignal): AsyncIterable<LiveMessage> {
  if (topic.type === "list") {
    for await (const changes of api.watch(signal)) {
      if (changes.length > 0) yield { type: "changes", changes };
      else yield { type: "threads", threads: await api.list({ limit: topic.limit, subagents: false }) };
    }
  } else {
    const { id, seq } = await api.view(topic.thread);
    yield { type: "started", seq };
    for await (const updates of api.subscribe(id, { after: topic.after, follow: true, signal }))
      yield { type: "updates", updates };
  }
}

/** Resolves once the frame is written or the socket has closed. A write that stalls closes the socket. */
function send(socket: WebSocket, frame: HostFrame): Promise<void> {
  const stalled = setTimeout(() => socket.terminate(), STALLED_PAGE_MS);
  return new Promise((resolve) =>
    socket.send(JSON.stringify(frame), (error) => {
      clearTimeout(stalled);
      if (!error || socket.readyState === WebSocket.CLOSED) resolve();
      else socket.once("close", () => resolve());
    }),
  );
}
