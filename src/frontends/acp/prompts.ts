// Follows each of the editor's prompts until it is answered. Each gets exactly one answer.

import type { PromptResponse, RequestError, StopReason } from "@agentclientprotocol/sdk";
import type { Receipt } from "../../thread/commands.ts";
import type { Content, Delivery, EventOf, ThreadEvent } from "../../thread/events.ts";
import { checkMessage } from "../../thread/limits.ts";
import { foldMessageStatus, type MessageStatus, UNSENT } from "../../thread/view/message-status.ts";
import { plural } from "../words.ts";
import type { Editor } from "./editor.ts";
import { answerFor, heldError } from "./errors.ts";
import type { ThreadLink } from "./link.ts";

const HELD_ADVICE = "Go on with /tiller-resume, or drop what is held with /tiller-clear.";

/** A waiter is a `session/prompt` that has no answer yet. */
interface Waiter {
  /** The id of the prompt's message, until an agent reads it. While unset, the next `turn.ended` answers the prompt. */
  unread?: string;
  isCancelled: boolean;
  answer: PromiseWithResolvers<StopReason | RequestError>;
}

export class Prompts {
  readonly #link: ThreadLink;
  readonly #editor: Editor;
  readonly #waiters = new Set<Waiter>();
  /** The status of each message that this editor sent and that no agent has read yet. */
  readonly #own = new Map<string, MessageStatus>();
  /** The ids of the turns that this editor's messages began, or will begin. A turn is removed when it ends. */
  readonly #turns = new Set<string>();

  constructor(link: ThreadLink, editor: Editor) {
    this.#link = link;
    this.#editor = editor;
  }

  get isWaiting(): boolean {
    return this.#waiters.size > 0;
  }

  isOwn(message: string): boolean {
    return this.#own.has(message);
  }

  prompt(content: Content): Promise<PromptResponse> {
    const key = this.#link.newKey();
    return this.#wait(key, () => this.#send(key, content, "queue").then(() => true));
  }

  steer(content: Content): Promise<Receipt> {
    return this.#send(this.#link.newKey(), content, "steer");
  }

  /** Runs a prompt that sends no message. If `act` returns true, a turn is running, and its end answers the prompt. */
  runAsPrompt(act: () => Promise<boolean>): Promise<PromptResponse> {
    return this.#wait(undefined, () => this.#link.inOrder(act));
  }

  /** Ends one waiting prompt, so that the person can answer a question. Many editors allow one prompt at a time. */
  endOneForAnswer(): void {
    const waiters = [...this.#waiters];
    const waiter = waiters.find(({ unread }) => unread === undefined) ?? waiters[0];
    if (waiter) this.#answer(waiter, "end_turn");
  }

  /** Cancels this editor's prompts, and waits for their answers. `anyTurn` also stops another client's turn. */
  async cancel(anyTurn: boolean): Promise<void> {
    const link = this.#link;
    const waiters = [...this.#waiters];
    for (const waiter of waiters) waiter.isCancelled = true;
    const unread = [...this.#own].flatMap(([message, { kind }]) => (kind === "held" ? [] : message));
    const awaitsTurn = waiters.some((waiter) => waiter.unread === undefined);
    const seen = anyTurn || awaitsTurn ? link.state.turn?.id : undefined;
    await link.inOrder(async () => {
      // Unread messages are dropped first, because a stop would keep them in the queue as held messages.
      for (const message of unread) await link.drop(message);
      const { state, turn } = await link.api.view(link.id);
      // The turn that the person meant to stop may be over, and the next one may be another client's.
      const isMeant = turn && (turn.id === seen || this.#turns.has(turn.id) || (awaitsTurn && seen === undefined));
      if (state === "idle" || !isMeant) return;
      const { held } = await link.command({ type: "stop", turn: turn.id });
      if (held > 0) this.#editor.notice("info", heldNotice(held));
    });
    await Promise.all(waiters.map(({ answer }) => answer.promise));
  }

  answerAll(answer: StopReason | RequestError): void {
    for (const waiter of this.#waiters) this.#answer(waiter, answer);
  }

  /** Updates the waiting prompts from an event. Returns true if the event answered one of them. */
  apply(event: ThreadEvent): boolean {
    const waiting = this.#waiters.size;
    for (const [message, before] of this.#own) {
      const status = foldMessageStatus(message, before, event);
      if (status !== before) this.#onStatusChange(message, before, status);
    }
    if (event.type === "turn.ended") this.#end(event);
    return this.#waiters.size < waiting;
  }

  async #wait(unread: string | undefined, act: () => Promise<boolean>): Promise<PromptResponse> {
    // The waiter is added first, since the message's events can arrive before the command's reply.
    const waiter: Waiter = { unread, isCancelled: false, answer: Promise.withResolvers() };
    this.#waiters.add(waiter);
    let startedTurn = false;
    try {
      startedTurn = await act();
    } finally {
      if (!startedTurn) this.#answer(waiter, "end_turn");
    }
    const answer = await waiter.answer.promise;
    if (typeof answer !== "string") throw answer;
    return { stopReason: answer };
  }

  async #send(key: string, content: Content, delivery: Delivery): Promise<Receipt> {
    checkMessage(content.text, content.images);
    this.#own.set(key, UNSENT);
    return this.#link.inOrder(async () => {
      try {
        const receipt = await this.#link.command({ type: "send", ...content, delivery }, key);
        if (receipt.status !== "joined") this.#turns.add(receipt.turn);
        return receipt;
      } catch (error) {
        this.#own.delete(key);
        throw error;
      }
    });
  }

  #onStatusChange(message: string, before: MessageStatus, status: MessageStatus): void {
    const inform = (text: string) => this.#editor.notice("info", text);
    const queued = this.#link.state.inbox.filter(({ place }) => place === "queued").length;
    const waiter = this.#waiters.values().find(({ unread }) => unread === message);
    if (status.kind === "read") {
      this.#own.delete(message);
      if (isQueued(before)) inform(`Starting a queued prompt (${queued} more in the queue).`);
      if (waiter) waiter.unread = undefined;
    } else if (status.kind === "dropped") {
      this.#own.delete(message);
      if (before.kind !== "held") inform("Dropped a queued prompt.");
      if (waiter) this.#answer(waiter, "cancelled");
    } else {
      this.#own.set(message, status);
      if (before.kind === "unsent" && isQueued(status)) inform(`Queued at position ${queued}.`);
    }
  }

  #end(event: EventOf<"turn.ended">): void {
    this.#turns.delete(event.turn);
    const answered = [...this.#waiters].filter(({ unread }) => unread === undefined);
    const { reason } = event;
    const isOwnStop = reason?.code === "stopped" && answered.some(({ isCancelled }) => isCancelled);
    const isTold = answered.length > 0 && (isOwnStop || answerFor(event) !== "cancelled");
    if (reason && !isTold && this.#editor.phase === "live") {
      this.#editor.notice(event.outcome === "failed" ? "error" : "info", reason.message);
    }
    for (const waiter of answered) this.#answer(waiter, answerFor(event));
    const why = event.outcome === "failed" ? "failed" : "was interrupted";
    for (const waiter of this.#waiters) {
      if (this.#own.get(waiter.unread ?? "")?.kind !== "held") continue;
      this.#answer(waiter, heldError(`This prompt is held, because the turn before it ${why}. ${HELD_ADVICE}`));
    }
  }

  #answer(waiter: Waiter, answer: StopReason | RequestError): void {
    this.#waiters.delete(waiter);
    waiter.answer.resolve(waiter.isCancelled ? "cancelled" : answer);
  }
}

function isQueued(status: MessageStatus): boolean {
  return status.kind === "unread" && status.isQueued;
}

export function heldNotice(count: number): string {
  return `The thread holds ${plural(count, "message")}. ${HELD_ADVICE}`;
}
