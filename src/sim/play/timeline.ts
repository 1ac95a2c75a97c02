import { oneLine } from "../../frontends/cli/display/output.ts";
import type { ThreadEvent } from "../../thread/events.ts";
import type { Trace } from "./trace.ts";

const DETAIL_CHARACTERS = 100;

/** Formats who did what, and when. A host event is listed at the time when the person saw it. */
export function timelineOf({ timeline }: Trace): string {
  const lines = timeline.map(({ atMs, actor, what }) => {
    const text =
      typeof what === "string" ? what : `#${what.seq} ${what.type} ${oneLine(detailOf(what), DETAIL_CHARACTERS)}`;
    return timelineLine(atMs, actor, text.trimEnd());
  });
  return lines.join("\n");
}

export function timelineLine(atMs: number, actor: string, text: string): string {
  return `${(atMs / 1000).toFixed(3).padStart(9)} s  ${actor.padEnd(7)}${text}`;
}

function detailOf(event: ThreadEvent): string {
  switch (event.type) {
    case "message.accepted":
      return `${event.message} ${event.status}`;
    case "turn.started":
      return event.messages.join(", ") || "to resume";
    case "turn.ended":
      return [event.outcome, event.reason?.code].filter(Boolean).join(": ");
    case "agent.text":
    case "agent.reasoning":
      return `${event.cut ? "(cut) " : ""}${event.text}`;
    case "step.retried":
      return event.reason.message;
    case "tool.requested":
      return `${event.tool} ${event.title}`;
    case "tool.prepared":
      return event.recovery;
    case "tool.settled":
      return `${event.status}: ${event.output}`;
    case "thread.switched":
      return `${event.cause}: ${event.plan}, to ${[event.to.agent, event.to.model, event.to.mode].filter(Boolean).join(" ")}`;
    case "session.started":
      return `${event.agent}${event.resumed ? ", resumed" : ""}`;
    case "session.ended":
    case "turn.paused":
      return event.reason?.message ?? "";
    case "request.closed":
      return event.decision;
    case "thread.configured":
      return [event.agent, event.model, event.mode].filter(Boolean).join(" ");
    default:
      return "message" in event ? event.message : "text" in event ? (event.text ?? "") : "";
  }
}
