// The rules for a person's commands.

import { Failure } from "../../base/failure.ts";
import type { Command, CommandOf, FolderCommand, Receipt, Replies, Reply } from "../commands.ts";
import type { Delivery, ReceiptStatus, Switch, Target } from "../events.ts";
import { checkMessage, MAX_QUEUED_MESSAGES, MAX_TITLE_CHARACTERS } from "../limits.ts";
import { isUnfinished, NATIVE, type Pending, shortId, type ThreadState } from "../state.ts";
import type { Draft } from "./draft.ts";
import { closeRequest } from "./requests.ts";
import { type AgentCatalog, applySwitch, explainSwitch, switchFor, targetAfter } from "./switching.ts";
import { changeOf, firstChoiceAfter } from "./target.ts";
import { endSession, endTurn, requireIdle, startNextTurn, startTurn } from "./turns.ts";

export function decide(
  draft: Draft,
  command: Exclude<Command, FolderCommand | CommandOf<"relocate">>,
  catalog: AgentCatalog,
): Reply {
  switch (command.type) {
    case "send":
      return send(draft, command, catalog);
    case "stop":
      return stop(draft, command);
    case "resume":
      return resume(draft, command, catalog);
    case "switch":
      return switchThread(draft, command, catalog);
    case "approve":
    case "deny":
    case "answer":
      return closeRequest(draft, command);
    case "queue.edit":
    case "queue.move":
    case "queue.drop":
      return changeQueue(draft, command);
    case "rename":
      return rename(draft, command);
    case "archive":
      return archive(draft, command);
  }
}

/** Says whether a command ends the running turn. If so, the host must halt the turn's work before it commits. */
export function endsTurn({ turn }: ThreadState, command: Command): boolean {
  if (command.type === "stop") return (command.turn ?? turn?.id) === turn?.id;
  return command.type === "send" && command.delivery === "interrupt";
}

/** Decides what happens to a message that arrives now. */
function receiptFor(thread: ThreadState, delivery: Delivery, mayJoin: boolean): ReceiptStatus {
  if (thread.turn === undefined || delivery === "interrupt") return "started";
  return delivery === "steer" && mayJoin ? "joined" : "queued";
}

/** Says whether the agent accepts steering, as its last session negotiated or else as its driver declares. */
function canSteer({ sessions, target: { agent = NATIVE } }: ThreadState, catalog: AgentCatalog): boolean {
  const known = sessions.find((record) => record.agent === agent) ?? catalog.factsOf(agent);
  return "capabilities" in known && known.capabilities.steer;
}

/** Says whether reaching `wanted` needs a switch. The returned `plan` builds it, and throws if it is impossible. */
function switchTo(state: ThreadState, wanted: Target | undefined, catalog: AgentCatalog, handoff?: boolean) {
  const to = targetAfter(state, wanted);
  const firstChoice = firstChoiceAfter(state.firstChoice, wanted);
  const endsPause = state.turn?.pausedUntil !== undefined && (wanted?.agent ?? wanted?.model) !== undefined;
  const isNeeded =
    Boolean(handoff || endsPause || changeOf(state.target, to)) || firstChoice?.mode !== state.firstChoice?.mode;
  return { isNeeded, plan: () => switchFor(state, to, catalog, { cause: "person", firstChoice, handoff }) };
}

function neededSwitch(state: ThreadState, wanted: Target | undefined, catalog: AgentCatalog): Switch | undefined {
  const { isNeeded, plan } = switchTo(state, wanted, catalog);
  return isNeeded ? plan() : undefined;
}

function switchThread(draft: Draft, command: CommandOf<"switch">, catalog: AgentCatalog): Replies["switch"] {
  const { state } = draft;
  const { isNeeded, plan } = switchTo(state, command.target, catalog, command.handoff);
  const change = plan();
  if (isNeeded && !command.dryRun) applySwitch(draft, change);
  return { plan: change.plan, release: change.release, why: explainSwitch(state, change, catalog), target: change.to };
}

function send(draft: Draft, command: CommandOf<"send">, catalog: AgentCatalog): Receipt {
  const { key: message, text, prompt, delivery = "steer", options } = command;
  const images = command.images?.length ? command.images : undefined;
  checkMessage(text, images);
  const change = neededSwitch(draft.state, command.target, catalog);
  // A message needs a turn of its own if it has options, or asks for a model that only the next turn can use.
  const isForThisTurn = options === undefined && change?.plan !== "switch_model_in_session";
  // An agent that starts for a switch is given all unread steering, even if it cannot be steered later.
  const mayJoin = isForThisTurn && (change?.stops || canSteer(draft.state, catalog));
  const status = receiptFor(draft.state, delivery, mayJoin);
  if (status !== "started" && draft.state.inbox.length >= MAX_QUEUED_MESSAGES) {
    const hint = `See them with: tiller queue ${shortId(draft.state.id)}`;
    throw new Failure("queue_full", `The queue is at its limit of ${MAX_QUEUED_MESSAGES} messages. ${hint}`);
  }
  // A queued message keeps its target until its own turn starts, so it cannot change the running turn's permissions.
  const target = status === "queued" && Object.values(command.target ?? {}).some(Boolean) ? command.target : undefined;
  if (change && status !== "queued") applySwitch(draft, status === "joined" ? change : { ...change, stops: undefined });
  const running = draft.state.turn;
  const turn = running && status === "joined" ? running.id : draft.nextId("turn");
  draft.emit({ type: "message.accepted", message, text, prompt, images, delivery, status, turn, options, target });
  if (running === undefined) startNextTurn(draft);
  else if (status === "started") {
    endTurn(draft, { outcome: "interrupted", reason: { code: "superseded", message: "A new message took over." } });
  }
  return { message, turn, status };
}

export function stop(draft: Draft, command: CommandOf<"stop">): Replies["stop"] {
  const { turn, inbox } = draft.state;
  const { clear } = command;
  if (!endsTurn(draft.state, command)) return { stopped: false, held: 0, dropped: 0 };
  if (clear) for (const { id } of inbox) draft.emit({ type: "message.dropped", message: id });
  if (turn) endTurn(draft, { outcome: "interrupted", reason: { code: "stopped", message: "Stopped." } });
  endSession(draft);
  return { stopped: turn !== undefined, held: draft.state.inbox.length, dropped: clear ? inbox.length : 0 };
}

function resume(draft: Draft, { target, waitForQuota }: CommandOf<"resume">, catalog: AgentCatalog): Replies["resume"] {
  const { turn, last, inbox } = draft.state;
  const resumed = isUnfinished(draft.state);
  const released = inbox.filter(({ place }) => place === "held").length;
  const change = neededSwitch(draft.state, target, catalog);
  if (change) applySwitch(draft, change);
  if (resumed) startTurn(draft, draft.nextId("turn"), [], { ...last?.options, ...(waitForQuota && { waitForQuota }) });
  const isPaused = draft.state.turn?.pausedUntil !== undefined;
  if (turn && isPaused) draft.emit({ type: "turn.continued", turn: turn.id });
  // Steering such as "do not delete that" must be read before the work that it was meant for goes on.
  const steers = resumed && inbox.some(({ wasSteering }) => wasSteering) ? true : undefined;
  if (released > 0) draft.emit({ type: "queue.released", steers });
  if (draft.state.turn === undefined) startNextTurn(draft);
  return { resumed: resumed || turn?.pausedUntil !== undefined, released };
}

function rename(draft: Draft, command: CommandOf<"rename">): Replies["rename"] {
  const title = command.title.replace(/\s+/g, " ").trim().toWellFormed();
  if (title === "") throw new Failure("usage", "The title is empty.");
  if (title.length > MAX_TITLE_CHARACTERS) {
    throw new Failure("too_large", `The title is over the limit of ${MAX_TITLE_CHARACTERS} characters.`);
  }
  if (title !== draft.state.title) draft.emit({ type: "thread.renamed", title });
  return { title };
}

export function relocate(draft: Draft, { cwd }: CommandOf<"relocate">): Replies["relocate"] {
  const { state } = draft;
  if (cwd === state.cwd || cwd === state.worktree?.origin) return { cwd };
  requireIdle(state, "given another folder");
  endSession(draft);
  draft.emit({ type: "thread.relocated", ...(state.worktree ? { cwd: state.cwd, origin: cwd } : { cwd }) });
  return { cwd };
}

function archive(draft: Draft, { archived }: CommandOf<"archive">): Replies["archive"] {
  if (archived) requireIdle(draft.state, "archived");
  if (archived !== Boolean(draft.state.isArchived)) draft.emit({ type: "thread.archived", archived });
  return { archived };
}

function changeQueue(draft: Draft, command: CommandOf<`queue.${"edit" | "move" | "drop"}`>): Replies["queue.edit"] {
  const { id: message, isSent } = findPending(draft.state, command.message);
  if (isSent) throw new Failure("conflict", `Message ${message} has been sent to the agent, so it cannot be changed.`);
  if (command.type === "queue.edit") {
    checkMessage(command.text);
    draft.emit({ type: "message.edited", message, text: command.text, prompt: command.prompt });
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
