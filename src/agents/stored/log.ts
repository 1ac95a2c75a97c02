// Converts a stored conversation into the log that Tiller would have written if it had run the agent.

import type { Ending, EventBody, SessionRecord, Target, ToolResult } from "../../thread/events.ts";
import type { Draft } from "../../thread/rules/draft.ts";
import { unknownOutcome } from "../../thread/rules/turns.ts";
import { NO_USAGE } from "../../thread/state.ts";
import { locateCall } from "../outside/describe-call.ts";
import type { StoredItem, StoredRecord } from "./format.ts";

export interface ImportOrigin {
  cwd: string;
  target: Target;
  session: SessionRecord;
  /** The person's home folder, for paths that begin with `~`. */
  home: string | undefined;
}

type ItemOf<Kind> = Extract<StoredItem, { kind: Kind }>;

/** Emits the log into the draft, one record at each step. */
export function* writeLog(draft: Draft, origin: ImportOrigin, rows: StoredRecord[]): Generator<void> {
  const log = new LogWriter(draft, origin, rows.find(({ at }) => at !== undefined)?.at);
  for (const { at, items } of rows) {
    for (const item of items) log.add(item, at);
    yield;
  }
  log.close();
}

class LogWriter {
  readonly #draft: Draft;
  readonly #origin: ImportOrigin;
  readonly #session: string;
  /** Maps each call that has no result yet to its operation. */
  readonly #open = new Map<string, string>();
  #at = 0;
  #ending: Ending | undefined;
  #isStepOpen = false;

  constructor(draft: Draft, origin: ImportOrigin, startedAt = draft.facts.now) {
    this.#draft = draft;
    this.#origin = origin;
    this.#advance(startedAt);
    this.#emit({ type: "thread.created", thread: draft.state.id, cwd: origin.cwd, ...origin.target });
    this.#session = draft.nextId("session");
    this.#emit({ type: "session.started", session: this.#session, ...origin.session });
  }

  add(item: StoredItem, at = this.#at): void {
    if (item.kind === "model") return;
    // End the turn before the clock advances, so that it gets the time of its last work and not of the next message.
    if (item.kind === "message" && (!item.steers || this.#ending)) this.#endTurn();
    if (item.kind === "compaction" && this.#ending?.outcome === "completed") this.#endTurn();
    this.#advance(at);
    switch (item.kind) {
      case "message":
        this.#message(item);
        break;
      case "text":
      case "reasoning":
        this.#work();
        this.#isStepOpen &&= !item.cut;
        this.#emit({ type: `agent.${item.kind}`, text: item.text, cut: item.cut });
        break;
      case "call":
        this.#call(item);
        break;
      case "result":
        this.#settle(item.id, item.result);
        break;
      case "step":
        this.#endStep(item);
        break;
      case "ending":
        this.#ending = this.#draft.state.turn && item.ending;
        break;
      case "plan":
        this.#work();
        this.#emit({ type: "plan.updated", entries: item.entries });
        break;
      case "compaction":
        this.#emit({ type: "notice", text: `${this.#origin.session.agent} compacted its conversation.` });
        break;
    }
  }

  close(): void {
    this.#endTurn();
    this.#emit({ type: "session.ended", session: this.#session });
  }

  #message({ text, images }: ItemOf<"message">): void {
    const { turn: running, seq } = this.#draft.state;
    const turn = running?.id ?? this.#draft.nextId("turn");
    const message = `imported-${seq + 1}`;
    const status = running ? "joined" : "started";
    this.#emit({ type: "message.accepted", message, text, images, delivery: "steer", status, turn });
    if (running) this.#emit({ type: "message.delivered", message, turn });
    else this.#startTurn(turn, [message]);
  }

  #startTurn(turn: string, messages: string[]): void {
    this.#emit({ type: "turn.started", turn, number: (this.#draft.state.last?.number ?? 0) + 1, messages });
  }

  #work(): void {
    if (this.#draft.state.turn === undefined) this.#startTurn(this.#draft.nextId("turn"), []);
    this.#ending = undefined;
    this.#isStepOpen = true;
  }

  #call({ id, call: given }: ItemOf<"call">): void {
    this.#work();
    this.#abandon(id);
    const { tool, kind, title, input, paths } = locateCall(given, this.#origin.cwd, this.#origin.home);
    const operation = this.#draft.nextId("op");
    this.#open.set(id, operation);
    const call = { call: id || operation, tool: tool || "unknown", kind, title, input };
    this.#emit({ type: "tool.requested", operation, ...call, paths: paths.length > 0 ? paths : undefined });
  }

  #settle(id: string, result: ToolResult): void {
    const operation = this.#open.get(id);
    if (operation === undefined) return;
    this.#open.delete(id);
    if (result.status !== "denied") this.#emit({ type: "tool.prepared", operation, recovery: "never" });
    this.#emit({ type: "tool.settled", operation, ...result });
  }

  #abandon(id: string): void {
    this.#settle(id, unknownOutcome("The agent's file has no result for this call"));
  }

  /** Ends a step, but only if there has been work since the last step, because Codex repeats its token counts. */
  #endStep({ usage, finish = "stop" }: Omit<ItemOf<"step">, "kind">): void {
    if (!this.#isStepOpen) return;
    this.#isStepOpen = false;
    this.#emit({ type: "step.ended", source: `agent:${this.#origin.session.agent}`, finish, usage });
  }

  #endTurn(): void {
    this.#endStep({ usage: NO_USAGE });
    for (const id of this.#open.keys()) this.#abandon(id);
    const { turn } = this.#draft.state;
    if (turn === undefined) return;
    const message = `The file of ${this.#origin.session.agent} does not show the end of this turn.`;
    const ending = this.#ending ?? { outcome: "interrupted", reason: { code: "agent_failed", message } };
    this.#ending = undefined;
    this.#emit({ type: "turn.ended", turn: turn.id, ...ending, usage: turn.usage });
  }

  /** Moves the log's time to `at`, but never backwards or into the future. The agent's clock may have been wrong. */
  #advance(at: number): void {
    this.#at = Math.min(Math.max(this.#at, at), this.#draft.facts.now);
  }

  #emit(body: EventBody): void {
    // Without `at`, the draft would give the event the current time.
    const event = { ...body, at: this.#at };
    this.#draft.emit(event);
  }
}
