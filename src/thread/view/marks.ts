// A mark is a one-line note in a transcript, such as a switch, a retry or a rewind. Every front end uses these words.

import type { Switch, Target, ThreadEvent } from "../events.ts";
import { isSameWorker, mergeTarget, nameOf } from "../rules/target.ts";
import { EMPTY_THREAD, shortId } from "../state.ts";

export interface ThreadMark {
  topic: "switch" | "retry" | "recovery" | "pause" | "compaction" | "rewind" | "files" | "notice";
  text: string;
  /** The cause, such as a provider's error message. */
  detail?: string;
  isWarning?: boolean;
  /** The time at which a pause ends. The front end formats it, since only the front end knows the time zone. */
  until?: number;
}

const SWITCH_WORDS = {
  person: "Switched",
  fallback: "Fell back",
  skip: "Fell back",
  return: "Went back",
  undo: "Went back",
};

/** Describes a change of agent, model, mode or thinking level for a person. Returns "" if nothing changed. */
function describeChange(from: Target, to: Target, cause: Switch["cause"]): string {
  const destination = cause === "return" ? `the first choice, ${nameOf(to)}` : nameOf(to);
  const worker = isSameWorker(from, to) ? "" : `${SWITCH_WORDS[cause]} from ${nameOf(from)} to ${destination}`;
  const terms = [
    from.mode !== to.mode && to.mode && `in ${to.mode} mode`,
    from.thinking !== to.thinking && `with ${to.thinking ?? "default"} thinking`,
  ]
    .filter(Boolean)
    .join(", ");
  if (terms === "") return worker;
  return worker ? `${worker}, now ${terms}` : `Now ${terms}`;
}

function warning(topic: ThreadMark["topic"], text: string, detail?: string): ThreadMark {
  return { topic, text, detail, isWarning: true };
}

/** Returns an event's mark, if it has one. A `thread.configured` gets one only if the state `before` it is given. */
export function markFor(event: ThreadEvent, before = EMPTY_THREAD): ThreadMark | undefined {
  switch (event.type) {
    case "thread.switched": {
      const { from, to, cause, reason } = event;
      const text = describeChange(from, to, cause);
      return text ? { topic: "switch", text, detail: reason?.message, isWarning: cause !== "person" } : undefined;
    }
    // If this event follows a `thread.switched`, it changes nothing more and gets no mark. It comes alone for a queued
    // message's target, a fork and an import.
    case "thread.configured": {
      const { target: from, turn, last } = before;
      const to = mergeTarget(from, event);
      // Filling an empty field with a default from the settings or the agent does not count as a change.
      const { agent = to.agent, model = to.model, mode = to.mode } = from;
      const known = { ...from, agent, model, mode };
      const text = (turn ?? last) && describeChange(known, to, "person");
      return text ? { topic: "switch", text } : undefined;
    }
    case "session.started":
      if (!event.cleared) return undefined;
      return { topic: "switch", text: `${event.agent} has begun a new conversation, and no longer knows the above` };
    case "handoff.given":
      return event.leftOut > 0 ? { topic: "switch", text: `${event.agent} is given a shortened history` } : undefined;
    case "step.retried": {
      const delay = event.delayMs > 0 ? ` in ${Math.ceil(event.delayMs / 1000)} s` : "";
      return warning("retry", `Retry ${event.attempt}${delay}`, event.reason.message);
    }
    case "turn.recovered":
      return { topic: "recovery", text: `The ${event.died} died and is back; the turn goes on`, isWarning: true };
    case "turn.started":
      return event.messages.length === 0 ? { topic: "recovery", text: "Resumed the unfinished work" } : undefined;
    case "turn.paused":
      return { ...warning("pause", "Waiting for quota", event.reason.message), until: event.until };
    case "turn.continued":
      return { topic: "pause", text: "The wait is over; the turn goes on" };
    case "context.compacted": {
      const [from, to] = [event.tokensBefore, event.tokensAfter].map((tokens) => `${Math.round(tokens / 100) / 10}k`);
      const what = event.summary ? "Summarised earlier work" : "Left out tool output";
      return { topic: "compaction", text: `${what} to make room: from ${from} tokens to ${to}` };
    }
    case "thread.forked":
      return { topic: "rewind", text: `Forked from thread ${shortId(event.from)}, before its turn ${event.number}` };
    case "thread.relocated":
      return { topic: "files", text: `The project is now in ${event.origin ?? event.cwd}` };
    case "thread.rewound": {
      const what = { both: "", files: "the files ", conversation: "the conversation " }[event.scope];
      return { topic: "rewind", text: `Rewound ${what}to just before turn ${event.to}` };
    }
    case "rewind.undone":
      return { topic: "rewind", text: `Undid the rewind to turn ${event.to}` };
    case "worktree.applied": {
      const folder = event.writing?.folder ?? before.worktree?.origin ?? "the checkout";
      return { topic: "files", text: `Applied the changes to ${folder}` };
    }
    case "snapshot.missed":
      return warning("files", "What this turn changes cannot be shown or undone", event.why);
    case "files.written": {
      const detail = event.error ?? (event.untouched.length > 0 ? event.untouched.join(", ") : undefined);
      return detail === undefined ? undefined : warning("files", "Some files were left as they are", detail);
    }
    case "notice":
      return { topic: "notice", text: event.text, isWarning: true };
    default:
      return undefined;
  }
}
