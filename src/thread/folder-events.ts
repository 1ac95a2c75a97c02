// The types of the events about a thread's folder. Importing them from here loads no zod.
import type { OwnSpan, SpanEnd } from "./schemas/folder-events.ts";

export type * from "./schemas/folder-events.ts";
export type { RewindScope } from "./schemas/shared.ts";

/** Returns the agent's part of the span that began with the snapshot `from`. */
export function ownSpansOf(from: string, { tree, spans }: SpanEnd): OwnSpan[] {
  return spans ?? (from === tree ? [] : [{ from, to: tree }]);
}
