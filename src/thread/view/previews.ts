import type { ThreadEvent } from "../events.ts";

/** Text that is still streaming. It has no `seq`, and one event replaces it when its item ends. */
export interface Preview {
  /** `text`, `reasoning`, `summary`, the id of the operation whose output it is, or an `argumentsItem`. */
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

/** The item of a call whose arguments are still streaming. `call` is the id that its `tool.requested` is likely to have. */
export function argumentsItem(tool: string, call: string): string {
  return `arguments ${encodeURIComponent(tool.toWellFormed())} ${call}`;
}

export function parseArgumentsItem(item: string): { tool: string; call: string } | undefined {
  const [, tool, call = ""] = /^arguments (\S*) (.*)$/s.exec(item) ?? [];
  return tool === undefined ? undefined : { tool: decodeURIComponent(tool), call };
}

/** Whether an event replaces or withdraws an item's preview. */
export function endsPreview(event: ThreadEvent, item: string): boolean {
  switch (event.type) {
    case "agent.text":
      return item === "text";
    case "agent.reasoning":
      return item === "reasoning";
    case "tool.requested":
      return event.call !== undefined && parseArgumentsItem(item)?.call === event.call;
    case "step.ended":
    case "step.retried":
    case "turn.recovered":
      return isSpeech(item) || item === "summary" || parseArgumentsItem(item) !== undefined;
    case "context.compacted":
      return item === "summary";
    case "tool.settled":
      return item === event.operation;
    case "turn.ended":
      return true;
    default:
      return false;
  }
}
