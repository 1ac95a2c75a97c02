// An outside agent keeps its own history. This works out from the log what that history lacks.

import type { Content, EventOf, ThreadEvent } from "../events.ts";
import { CHECK_TOOL } from "../state.ts";
import { type Handoff, type HandoffBudget, type HistoryItem, renderHandoff, renderWhole } from "./handoff.ts";
import { FolderNotes, failedCheckNote, RESUME_NOTE, STOP_NOTE, TAKE_OVER_NOTE } from "./notes.ts";
import { Unread } from "./unread.ts";

const RECOVERY_NOTES = {
  host: "[Tiller] The program that hosts you died during this turn, and you have been started again.",
  agent: "[Tiller] Your process died during this turn, and you have been started again.",
};
const GO_ON = "Go on with the work. Do not redo what is finished.";

/** Folds the log for the conversation under one continuation key, one event at a time. */
export class CatchUp {
  seq = 0;
  readonly key: string;
  readonly #happenings: HistoryItem[] = [];
  /** How many happenings the agent has shown that it knows, by going on from them. */
  #known = 0;
  /** Up to here they may have reached it just before its turn was cut off. */
  #mayKnow = 0;
  /** Where the work in hand begins. */
  #workStart = 0;
  #isAttached = false;
  #tookPart = false;
  #wasStopped = false;
  readonly #unread = new Unread();
  readonly #notes = new FolderNotes();
  /** Steering that it has been sent in this turn, and steering that it may hold from a session that is over. */
  readonly #sent = new Set<string>();
  readonly #maySeen = new Set<string>();
  readonly #calls = new Map<string, EventOf<"tool.requested"> & { isOwn: boolean }>();
  /** Those that this conversation made. When one is cut off, it needs a note, and no history around it. */
  #ownCalls = new WeakSet<HistoryItem>();

  constructor(key: string) {
    this.key = key;
  }

  apply(event: ThreadEvent): void {
    this.seq = event.seq;
    switch (event.type) {
      case "message.sent":
        if (this.#isAttached) this.#sent.add(event.message);
        break;
      case "session.started":
        this.#attach(event);
        break;
      case "session.ended":
        this.#isAttached = false;
        for (const message of this.#sent) this.#maySeen.add(message);
        break;
      case "turn.started":
        this.#startTurn(event.messages);
        break;
      case "turn.recovered":
        if (this.#tookPart) this.#mayKnow = this.#happenings.length;
        this.#happenings.push({ kind: "note", text: `${RECOVERY_NOTES[event.died]} ${GO_ON}` });
        break;
      case "thread.switched":
      case "turn.continued":
        // A skip or a return comes before any work, and so cuts nothing off.
        if (event.type === "thread.switched" && (!event.stops || event.cause === "skip" || event.cause === "return"))
          break;
        if (this.#tookPart) this.#mayKnow = this.#happenings.length;
        this.#tookPart = this.#isAttached;
        // Until some agent has had the message, it says all that there is to say.
        if (this.#mayKnow > this.#workStart || this.#happenings.at(-1)?.kind !== "message")
          this.#happenings.push({ kind: "note", text: TAKE_OVER_NOTE });
        break;
      case "plan.updated":
        this.#happenings.push({ kind: "plan", entries: event.entries });
        this.#goesOn();
        break;
      case "turn.ended":
        if (event.outcome === "completed") this.#goesOn();
        else if (this.#tookPart) this.#mayKnow = this.#happenings.length;
        // An agent that completed the turn and kept its session has refused whatever it did not confirm.
        if (event.outcome !== "completed") for (const message of this.#sent) this.#maySeen.add(message);
        this.#sent.clear();
        this.#wasStopped = event.reason?.code === "stopped";
        break;
      case "agent.text":
        if (event.cut) break;
        this.#happenings.push({ kind: "said", text: event.text });
        this.#goesOn();
        break;
      case "tool.requested":
        this.#calls.set(event.operation, { ...event, isOwn: this.#isAttached });
        if (event.call !== undefined) this.#goesOn();
        break;
      case "tool.settled":
        this.#settle(event);
        break;
      case "step.ended":
        this.#goesOn();
        break;
    }
    const note = this.#notes.apply(event);
    if (note) this.#happenings.push({ kind: "note", text: note });
    for (const { id, ...content } of this.#unread.apply(event)) {
      this.#happenings.push({ kind: "message", ...content, maySeen: this.#maySeen.delete(id) });
    }
  }

  /** What to send the agent now, so that it knows all and has the work in hand. */
  prompt(room: HandoffBudget): Content & { handoff?: Handoff } {
    const happenings = this.#happenings;
    const lastWork =
      happenings.findLastIndex(
        (happening) => isWork(happening) || (happening.kind === "call" && !this.#ownCalls.has(happening)),
      ) + 1;
    // Where there is a handoff, earlier messages that nobody answered belong in it, and so within its size.
    const workEnd = lastWork > this.#known ? Math.max(lastWork, this.#workStart) : this.#known;
    const missed = happenings.slice(this.#known, workEnd);
    const fresh: Content[] = [];
    const quoted: HistoryItem[] = [];
    for (const [offset, happening] of happenings.slice(workEnd).entries()) {
      const index = workEnd + offset;
      if (happening.kind !== "message") quoted.push(happening);
      else if (happening.maySeen || index < this.#mayKnow) quoted.push({ ...happening, maySeen: true });
      else (index < this.#workStart ? quoted : fresh).push(happening);
    }
    // A slash command works only at the start, and is worth more than a word on how the last turn ended.
    const isCommand = fresh[0]?.text.startsWith("/") && quoted.every(({ kind }) => kind === "note");
    const handoff =
      missed.length > 0 ? renderHandoff(missed, room, Math.max(0, this.#workStart - this.#known)) : undefined;
    const preface = [handoff?.text, isCommand ? "" : renderWhole(quoted)];
    const inHand = missed.slice(Math.max(0, this.#workStart - this.#known));
    const images = [...inHand, ...quoted, ...fresh].flatMap((part) => ("images" in part && part.images) || []);
    const text = [...preface, ...fresh.map((message) => message.text)].filter(Boolean).join("\n\n");
    return { text: (text || (images.length > 0 ? "" : `[Tiller] ${GO_ON}`)).toWellFormed(), images, handoff };
  }

  /** The whole thread, for an agent whose handoff could not hold it. */
  transcript(): string {
    return renderWhole(this.#happenings);
  }

  /** A message that no agent has read. */
  unread(message: string): Content | undefined {
    const content = this.#unread.get(message);
    return content && { text: content.text.toWellFormed(), images: content.images };
  }

  #attach({ key, resumed }: EventOf<"session.started">): void {
    this.#isAttached = key === this.key;
    this.#tookPart ||= this.#isAttached;
    if (!this.#isAttached || resumed) return;
    this.#known = this.#mayKnow = 0;
    this.#ownCalls = new WeakSet();
    this.#sent.clear();
    this.#maySeen.clear();
    for (const happening of this.#happenings) if (happening.kind === "message") happening.maySeen = false;
  }

  #startTurn(messages: string[]): void {
    this.#tookPart = this.#isAttached;
    if (messages.length === 0) this.#happenings.push({ kind: "note", text: RESUME_NOTE });
    else {
      if (this.#wasStopped) this.#happenings.push({ kind: "note", text: STOP_NOTE });
      this.#workStart = this.#happenings.length;
    }
  }

  #settle({ operation, status, output }: EventOf<"tool.settled">): void {
    const call = this.#calls.get(operation);
    this.#calls.delete(operation);
    if (call === undefined) return;
    if (call.call === undefined) {
      if (status === "error" && call.tool === CHECK_TOOL)
        this.#happenings.push({ kind: "note", text: failedCheckNote(call.title, output) });
      return;
    }
    const changed = call.kind === "edit" && status === "ok" ? [call.title] : undefined;
    const happening = { kind: "call", tool: call.tool, title: call.title, status, output, changed } as const;
    this.#happenings.push(happening);
    if (call.isOwn) this.#ownCalls.add(happening);
    if (isWork(happening)) this.#goesOn();
  }

  #goesOn(): void {
    if (this.#isAttached) this.#known = this.#happenings.length;
  }
}

/** Something that an agent did, as opposed to what it is told. Tiller alone settles a call as unknown or cancelled. */
function isWork(happening: HistoryItem): boolean {
  return (
    happening.kind === "said" ||
    happening.kind === "plan" ||
    (happening.kind === "call" && !["unknown", "cancelled"].includes(happening.status))
  );
}
