import type { ThreadEvent } from "./events.ts";

/** Text that is still streaming. It has no `seq`, and one event replaces it when its item ends. */
export interface Preview {
  /** `text`, `reasoning`, or the id of the operation whose output it is. */
  item: string;
  text: string;
}

/** What a subscriber gets beside events: more text for an item, or word that the item's text no longer stands. */
export type PreviewUpdate = ({ type: "preview" } & Preview) | { type: "preview.ended"; item: string };

export type Update = ThreadEvent | PreviewUpdate;

export function isEvent(update: Update): update is ThreadEvent {
  return "seq" in update;
}

export function isSpeech(item: string): item is "text" | "reasoning" {
  return item === "text" || item === "reasoning";
}

/** Whether an event replaces or withdraws an item's preview. */
export function endsPreview(event: ThreadEvent, item: string): boolean {
  switch (event.type) {
    case "agent.text":
      return item === "text";
    case "agent.reasoning":
      return item === "reasoning";
    case "step.ended":
    case "step.retried":
      return isSpeech(item);
    case "tool.settled":
      return item === event.operation;
    case "turn.ended":
      return true;
    default:
      return false;
  }
}
