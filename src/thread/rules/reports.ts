// The rules that turn a running turn's reports into events. They include the rules of the journal of tool calls.

import { Failure } from "../../base/failure.ts";
import type { Report } from "../commands.ts";
import type { ToolResult } from "../events.ts";
import type { Operation, ThreadState, Turn } from "../state.ts";
import type { Draft } from "./draft.ts";
import { closeOpenWork, configure, endSession, endTurn } from "./turns.ts";

const DENIED_UNATTENDED = "Nobody is there to approve it.";

export function record(draft: Draft, turnId: string, report: Report): void {
  const { turn, inbox } = draft.state;
  if (turn?.id !== turnId) throw new Failure("conflict", `Turn ${turnId} has ended.`);
  switch (report.type) {
    case "thread.configured":
      configure(draft, report);
      break;
    case "message.sent":
    case "message.delivered":
      // The person may have dropped the message meanwhile.
      if (inbox.some(({ id, place }) => id === report.message && place === "steering")) draft.emit(report);
      break;
    case "tool.requested":
    case "tool.started": {
      const operation = draft.nextId("op");
      const { type, ...call } = report;
      draft.emit({ type: "tool.requested", operation, ...call });
      if (type === "tool.started") draft.emit({ type: "tool.prepared", operation, recovery: "never" });
      break;
    }
    case "tool.prepared":
      if (openOperation(turn, report.operation).prepared) {
        throw new Failure("conflict", `Operation ${report.operation} has been started before.`);
      }
      draft.emit(report);
      break;
    case "tool.settled":
      settle(draft, turn, report);
      break;
    case "request.opened": {
      if (report.operation) openOperation(turn, report.operation);
      const request = draft.nextId("request");
      draft.emit({ ...report, request });
      if (turn.options.denyRequests) {
        draft.emit({ type: "request.closed", request, decision: "denied", note: DENIED_UNATTENDED });
      }
      break;
    }
    case "request.withdrawn":
      if (turn.requests.some(({ id }) => id === report.request)) {
        draft.emit({ type: "request.closed", request: report.request, decision: "expired" });
      }
      break;
    case "session.started":
      draft.emit({ ...report, session: draft.nextId("session") });
      break;
    case "session.ended":
      closeOpenWork(draft, report.reason ? "The agent failed" : "The agent's session ended");
      endSession(draft, report.reason);
      break;
    case "turn.paused":
      closeOpenWork(draft, "The agent ran out of quota");
      endSession(draft);
      draft.emit(report);
      break;
    case "turn.recovered":
      draft.emit({ type: "turn.recovered", turn: turn.id, died: "agent" });
      break;
    case "turn.ended":
      endTurn(draft, report);
      break;
    default:
      // The other reports are stored as they are.
      draft.emit(report);
  }
}

/** Returns the reports that deliver all unread steering to the agent. */
export function unreadSteering({ inbox, turn }: ThreadState): Report[] {
  const unread = inbox.filter(({ place }) => place === "steering");
  return turn ? unread.map(({ id }) => ({ type: "message.delivered", message: id, turn: turn.id })) : [];
}

function openOperation(turn: Turn, id: string): Operation {
  const operation = turn.operations.find((candidate) => candidate.id === id);
  if (operation === undefined) throw new Failure("conflict", `Operation ${id} is not open.`);
  return operation;
}

function settle(draft: Draft, turn: Turn, report: Extract<Report, { type: "tool.settled" }>): void {
  if (turn.operations.some(({ id }) => id === report.operation)) {
    for (const { id, operation } of turn.requests) {
      if (operation === report.operation) draft.emit({ type: "request.closed", request: id, decision: "expired" });
    }
    draft.emit(report);
    return;
  }
  const earlier = draft.facts.settlementOf(report.operation);
  if (earlier === undefined || contentOf(earlier) !== contentOf(report)) {
    throw new Failure("conflict", `Operation ${report.operation} is not open, and was not settled with this result.`);
  }
}

function contentOf({ status, output, diff, exitCode, seen }: ToolResult): string {
  return JSON.stringify([status, output, diff, exitCode, seen]);
}
