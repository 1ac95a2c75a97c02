// The types of the events about a thread's folder. Importing them from here loads no zod.
import type { OwnSpan, SpanEnd } from "./schemas/folder-events.ts";

export type * from "./schemas/folder-events.ts";
export type { RewindScope } from "./schemas/shared.ts";

/** Returns the agent's own changes between the snapshot `from` and the one that ended the span. */
export function ownSpansOf(from: string, { tree, spans }: SpanEnd): OwnSpan[] {
  return spans ?? (from === tree ? [] : [{ from, to: tree }]);
}
