// The JSON frames of the WebSocket at /internal/live, over which one tab of the web app gets all its live updates.
// Server-sent events would need a connection for each stream, and a browser allows six to a host across all its tabs.
import * as z from "zod";
import type { Reason } from "../../base/failure.ts";
import type { Update } from "../../thread/view/previews.ts";
import type { ListChange, ThreadSummary } from "../api.ts";

const topicSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("list"), limit: z.int().positive() }),
  // `after` is the last `seq` that the page has.
  z.object({ type: z.literal("thread"), thread: z.string(), after: z.int().nonnegative() }),
]);

/** The page gives each subscription an `id` that it has not used on this socket. */
export const pageFrameSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("subscribe"), id: z.int(), topic: topicSchema }),
  z.object({ type: z.literal("unsubscribe"), id: z.int() }),
]);

export type LiveTopic = z.infer<typeof topicSchema>;
export type PageFrame = z.infer<typeof pageFrameSchema>;

export type LiveMessage =
  // A subscription to the list sends `threads` first, and then `changes`.
  | { type: "threads"; threads: ThreadSummary[] }
  | { type: "changes"; changes: ListChange[] }
  // A subscription to a thread sends `started` first, with the log's last `seq`, and then `updates`.
  | { type: "started"; seq: number }
  | { type: "updates"; updates: Update[] }
  // `failed` ends the subscription, but not the socket.
  | { type: "failed"; reason: Reason };

export type HostFrame = (LiveMessage & { id: number }) | { type: "heartbeat" };
