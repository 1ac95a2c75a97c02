// Builds the results of queries. The state refers to events by `seq`, and these functions read them from the store.

import type { QueuedMessage, ThreadSummary, ThreadView } from "../../api/api.ts";
import type { Store } from "../../store/store.ts";
import { addUsage, type ThreadState } from "../../thread/state.ts";
import { statusOf } from "../../thread/view/news.ts";

export function summaryOf(state: ThreadState): ThreadSummary {
  const { id, title, cwd, target, inbox, updatedAt } = state;
  const { agent = null, model = null, thinking = null, mode = null } = target;
  return {
    id,
    title,
    cwd,
    agent,
    model,
    thinking,
    mode,
    ...statusOf(state),
    pausedUntil: state.turn?.pausedUntil,
    queued: inbox.length,
    usage: addUsage(state.usage, state.turn?.usage),
    archived: state.isArchived ?? false,
    worktree: state.worktree && { origin: state.worktree.origin, branch: state.worktree.branch },
    updatedAt,
  };
}

export function viewOf(store: Store, state: ThreadState): ThreadView {
  const { id, seq, turn, last } = state;
  const latest = turn ?? last;
  const ending = turn === undefined && last ? { outcome: last.outcome, reason: last.reason } : undefined;
  const requests = (turn?.requests ?? []).flatMap((request) => {
    const event = store.event(id, request.seq);
    return event?.type === "request.opened" ? [event] : [];
  });
  const turnView = latest && { id: latest.id, number: latest.number, seq: latest.seq, ending };
  return { ...summaryOf(state), seq, turn: turnView, requests };
}

export function queueOf(store: Store, state: ThreadState): QueuedMessage[] {
  return state.inbox.map(({ id, seq, place }) => {
    const event = store.event(state.id, seq);
    return { id, text: (event && "text" in event && event.text) || "", status: place };
  });
}
