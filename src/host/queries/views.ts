// Builds the results of queries. The state refers to events by `seq`, and these functions read them from the store.

import type { DailyUsage, QueuedMessage, ThreadSummary, ThreadView, UsageQuery } from "../../api/api.ts";
import { Failure } from "../../base/failure.ts";
import type { Store } from "../../store/store.ts";
import { addUsage, NO_USAGE, type ThreadState } from "../../thread/state.ts";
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

export function dailyUsage(store: Store, { since, timeZone }: UsageQuery): DailyUsage[] {
  const calendar = calendarIn(timeZone);
  const rows = new Map<string, DailyUsage>();
  for (const { at, byAgent } of store.usageSince(since)) {
    const day = calendar.format(at);
    for (const [agent, usage] of Object.entries(byAgent)) {
      const { turns, ...soFar } = rows.get(`${day} ${agent}`) ?? { ...NO_USAGE, turns: 0 };
      rows.set(`${day} ${agent}`, { day, agent, turns: turns + 1, ...addUsage(soFar, usage) });
    }
  }
  return [...rows].sort(([a], [b]) => a.localeCompare(b)).map(([, row]) => row);
}

function calendarIn(timeZone: string): Intl.DateTimeFormat {
  try {
    // The Swedish locale formats dates as YYYY-MM-DD.
    return new Intl.DateTimeFormat("sv", { timeZone });
  } catch {
    throw new Failure("usage", `There is no time zone "${timeZone}".`);
  }
}
