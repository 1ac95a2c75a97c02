// The rules for a person's commands.
import type { Command, CommandOf, Receipt, Replies, Reply } from "./commands.ts";
import type { Draft } from "./draft.ts";
import type { Delivery, ReceiptStatus } from "./events.ts";
import { Failure } from "./failure.ts";
import { checkMessage, MAX_QUEUED_MESSAGES } from "./limits.ts";
import { type Pending, shortId, type ThreadState } from "./state.ts";
import { configure, endTurn, startNextTurn, startTurn } from "./turns.ts";

export function decide(draft: Draft, command: Command, canSteer: boolean): Reply {
  switch (command.type) {
    case "send":
      return send(draft, command, canSteer);
    case "stop":
      return stop(draft, command);
    case "resume":
      return resume(draft, command);
    case "approve":
    case "deny":
      return answer(draft, command);
    case "queue.edit":
    case "queue.move":
    case "queue.drop":
      return changeQueue(draft, command);
  }
}

/** Whether a command ends the running turn, whose work must then be halted first. */
export function endsTurn(command: Command): boolean {
  return command.type === "stop" || (command.type === "send" && command.delivery === "interrupt");
}

/** What happens to a message that arrives now. */
function receiptFor(thread: ThreadState, delivery: Delivery, canSteer: boolean): ReceiptStatus {
  if (thread.turn === undefined || delivery === "interrupt") return "started";
  return delivery === "steer" && canSteer ? "joined" : "queued";
}

function send(draft: Draft, command: CommandOf<"send">, canSteer: boolean): Receipt {
  const { key: message, text, delivery = "steer", options } = command;
  checkMessage(text);
  // A message with terms of its own needs a turn of its own.
  const status = receiptFor(draft.state, delivery, canSteer && options === undefined);
  if (status !== "started" && draft.state.inbox.length >= MAX_QUEUED_MESSAGES) {
    const hint = `See them with: tiller queue ${shortId(draft.state.id)}`;
    throw new Failure("queue_full", `The queue is at its limit of ${MAX_QUEUED_MESSAGES} messages. ${hint}`);
  }
  // A message that waits must not change the rights of the turn ahead of it.
  const target = status === "queued" && Object.values(command.target ?? {}).some(Boolean) ? command.target : undefined;
  if (status !== "queued") configure(draft, command.target);
  const running = draft.state.turn;
  const turn = running && status === "joined" ? running.id : draft.nextId("turn");
  draft.emit({ type: "message.accepted", message, text, delivery, status, turn, options, target });
  if (running === undefined) startNextTurn(draft);
  else if (status === "started") {
    endTurn(draft, { outcome: "interrupted", reason: { code: "superseded", message: "A new message took over." } });
  }
  return { message, turn, status };
}

function stop(draft: Draft, { clear }: CommandOf<"stop">): Replies["stop"] {
  const { turn, inbox } = draft.state;
  if (clear) for (const { id } of inbox) draft.emit({ type: "message.dropped", message: id });
  if (turn) endTurn(draft, { outcome: "interrupted", reason: { code: "stopped", message: "Stopped." } });
  return { stopped: turn !== undefined, held: draft.state.inbox.length, dropped: clear ? inbox.length : 0 };
}

function resume(draft: Draft, { target }: CommandOf<"resume">): Replies["resume"] {
  const { turn, last, inbox } = draft.state;
  const resumed = turn === undefined && last !== undefined && last.outcome !== "completed";
  const released = inbox.filter(({ place }) => place === "held").length;
  configure(draft, target);
  if (resumed) startTurn(draft, draft.nextId("turn"), [], last.options);
  if (released > 0) draft.emit({ type: "queue.released" });
  if (draft.state.turn === undefined) startNextTurn(draft);
  return { resumed, released };
}

function answer(draft: Draft, command: CommandOf<"approve" | "deny">): Replies["approve"] {
  const open = draft.state.turn?.requests ?? [];
  const request = open.find(({ id }) => id === (command.request ?? id))?.id;
  if (request === undefined) {
    const what = command.request ? `Request ${command.request} is not open` : "No request is open";
    throw new Failure("conflict", `${what} in thread ${shortId(draft.state.id)}. It may have been answered elsewhere.`);
  }
  if (command.type === "approve") draft.emit({ type: "request.closed", request, decision: "approved" });
  else draft.emit({ type: "request.closed", request, decision: "denied", note: command.note });
  return { request };
}

function changeQueue(draft: Draft, command: CommandOf<`queue.${"edit" | "move" | "drop"}`>): Replies["queue.edit"] {
  const message = findPending(draft.state, command.message).id;
  if (command.type === "queue.edit") {
    checkMessage(command.text);
    draft.emit({ type: "message.edited", message, text: command.text });
  } else if (command.type === "queue.move") {
    draft.emit({ type: "message.moved", message, position: Math.min(command.position, draft.state.inbox.length) });
  } else draft.emit({ type: "message.dropped", message });
  return { message };
}

function findPending({ id: thread, inbox }: ThreadState, prefix: string): Pending {
  const exact = inbox.filter(({ id }) => id === prefix);
  const [match, other] = exact.length > 0 ? exact : inbox.filter(({ id }) => id.startsWith(prefix));
  const hint = `See the queue with: tiller queue ${shortId(thread)}`;
  if (match === undefined)
    throw new Failure("conflict", `No message ${prefix} is queued; it may have been read. ${hint}`);
  if (other !== undefined) throw new Failure("usage", `Several queued messages begin with ${prefix}. ${hint}`);
  return match;
}
