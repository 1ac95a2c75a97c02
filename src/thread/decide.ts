// The rules for a person's commands.

import type { Command, CommandOf, Receipt, Replies, Reply } from "./commands.ts";
import type { Draft } from "./draft.ts";
import type { Delivery, ReceiptStatus, Target } from "./events.ts";
import { Failure } from "./failure.ts";
import { checkMessage, MAX_QUEUED_MESSAGES } from "./limits.ts";
import { closeRequest } from "./requests.ts";
import { type Pending, shortId, type ThreadState } from "./state.ts";
import { configure, endSession, endTurn, startNextTurn, startTurn } from "./turns.ts";

export function decide(draft: Draft, command: Command, canSteer: boolean): Reply {
  switch (command.type) {
    case "send":
      return send(draft, command, canSteer);
    case "stop":
      return stop(draft, command);
    case "resume":
      return resume(draft, command);
    case "configure":
      if (draft.state.turn && changesAgent(draft.state, command.target)) {
        throw new Failure("conflict", "The agent cannot change during a turn. Stop the turn, or queue a message.");
      }
      configure(draft, command.target);
      return draft.state.target;
    case "approve":
    case "deny":
    case "answer":
      return closeRequest(draft, command);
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

function changesAgent({ target }: ThreadState, wanted: Target = {}): boolean {
  return wanted.agent !== undefined && wanted.agent !== target.agent;
}

function send(draft: Draft, command: CommandOf<"send">, canSteer: boolean): Receipt {
  const { key: message, text, delivery = "steer", options } = command;
  const images = command.images?.length ? command.images : undefined;
  checkMessage(text, images);
  // A message with terms or an agent of its own needs a turn of its own.
  const mayJoin = canSteer && options === undefined && !changesAgent(draft.state, command.target);
  const status = receiptFor(draft.state, delivery, mayJoin);
  if (status !== "started" && draft.state.inbox.length >= MAX_QUEUED_MESSAGES) {
    const hint = `See them with: tiller queue ${shortId(draft.state.id)}`;
    throw new Failure("queue_full", `The queue is at its limit of ${MAX_QUEUED_MESSAGES} messages. ${hint}`);
  }
  // A message that waits must not change the rights of the turn ahead of it.
  const target = status === "queued" && Object.values(command.target ?? {}).some(Boolean) ? command.target : undefined;
  if (status !== "queued") configure(draft, command.target);
  const running = draft.state.turn;
  const turn = running && status === "joined" ? running.id : draft.nextId("turn");
  draft.emit({ type: "message.accepted", message, text, images, delivery, status, turn, options, target });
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
  endSession(draft);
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

function changeQueue(draft: Draft, command: CommandOf<`queue.${"edit" | "move" | "drop"}`>): Replies["queue.edit"] {
  const { id: message, isSent } = findPending(draft.state, command.message);
  if (isSent) throw new Failure("conflict", `Message ${message} has been sent to the agent, so it cannot be changed.`);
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
