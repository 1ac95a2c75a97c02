// A projection of a thread for display. The terminal and the web app both draw it, so neither has rules of its own.

import { Unread } from "../context/unread.ts";
import type {
  Content,
  Ending,
  EventOf,
  PlanEntry,
  Request,
  Speech,
  StepSummary,
  ThreadEvent,
  ToolCall,
  ToolResult,
  Usage,
  Verdict,
} from "../events.ts";
import { fold } from "../fold.ts";
import type { FileList, Skipped } from "../folder-events.ts";
import { PROGRESS_EVENTS } from "../rules/progress.ts";
import type { Activity, Pending, ThreadState } from "../state.ts";
import { activityOf, addUsage, EMPTY_THREAD, isHidden, isUnfinished } from "../state.ts";
import { markFor, type ThreadMark } from "./marks.ts";
import { endsPreview, isEvent, isSpeech, type PreviewUpdate, parseArgumentsItem, type Update } from "./previews.ts";

/** A `pending` call has not started, and a `waiting` one needs a person. A result's status is final. */
export type CallStatus = "pending" | "waiting" | "running" | ToolResult["status"];

type Body =
  // A message is placed where an agent read it. `isSteering` is true if that was in the middle of a turn.
  | ({ kind: "message"; message: string; isSteering: boolean } & Content)
  | ({ kind: "text" | "reasoning" } & Omit<Speech, "echo">)
  // While a call runs, `output` is the end of what it has printed. `child` is its subagent's thread.
  | { kind: "call"; call: ToolCall; status: CallStatus; output: string; result?: ToolResult; child?: string }
  // A request is open until it has a verdict.
  | { kind: "request"; request: Request & { request: string }; verdict?: Verdict }
  | { kind: "plan"; entries: PlanEntry[] }
  | ({ kind: "mark" } & ThreadMark)
  | ({ kind: "ending"; usage: Usage; durationMs: number; changes?: TurnChanges } & Ending);

type TurnChanges = FileList & { skipped?: Skipped[] };

/** An item never changes: a new object with the same `id` takes its place. `turn` is a turn's number. */
export type Item = Body & { id: string; seq: number; at: number; turn: number };
export type ItemOf<Kind extends Item["kind"]> = Item & { kind: Kind };

/** A stream is text that is still arriving. For `arguments`, `tool` names the tool that is being called. */
export interface Stream {
  kind: "text" | "reasoning" | "summary" | "arguments";
  text: string;
  tool?: string;
}

const MAX_LIVE_OUTPUT_CHARACTERS = 32 * 1024;

export class LiveView {
  state: ThreadState = EMPTY_THREAD;
  /** Items are appended and replaced, but never removed, so an index stays valid. */
  readonly items: Item[] = [];
  /** The text that is still arriving, by the preview's `item`. Streams are drawn after the items. */
  readonly streams = new Map<string, Stream>();
  plan: PlanEntry[] = [];
  context: StepSummary["context"];
  /** The `seq` of the last of the `PROGRESS_EVENTS`. An earlier dry run of a rewind, apply or deletion is stale. */
  progress = 0;
  /** Maps the id of an operation, a request or a turn to its index in `items`, while that item may still change. */
  readonly #indexes = new Map<string, number>();
  readonly #unread = new Unread();
  #changes: TurnChanges | undefined;
  #undoableRewinds = 0;

  get activity(): Activity {
    return activityOf(this.state);
  }

  /** Returns the messages that no agent has read, in queue order. */
  get queue(): (Pending & Content)[] {
    return this.state.inbox.map((pending) => ({ text: "", ...this.#unread.get(pending.id), ...pending }));
  }

  get requests(): ItemOf<"request">[] {
    return (this.state.turn?.requests ?? []).flatMap(({ id }) => {
      const item = this.#find(id);
      return item?.kind === "request" ? item : [];
    });
  }

  /** Returns the usage of the whole thread, including its running turn. */
  get usage(): Usage {
    return addUsage(this.state.usage, this.state.turn?.usage);
  }

  /** Says whether `resume` would do anything. */
  get canResume(): boolean {
    const { turn, inbox } = this.state;
    return isUnfinished(this.state) || turn?.pausedUntil !== undefined || inbox.some(({ place }) => place === "held");
  }

  get canUndo(): boolean {
    return this.#undoableRewinds > 0;
  }

  /** Says whether the log has the message. Its sender may see it here before the receipt arrives. */
  hasMessage(id: string): boolean {
    if (this.#unread.get(id)) return true;
    return this.items.findLast((item) => item.kind === "message" && item.message === id) !== undefined;
  }

  /** Says whether a rewind has taken the item out of the conversation. */
  isRewound({ seq }: Item): boolean {
    return isHidden(this.state, seq);
  }

  apply(update: Update): void {
    if (!isEvent(update)) this.#preview(update);
    else if (update.seq > this.state.seq) {
      const before = this.state;
      this.state = fold(before, update);
      for (const item of this.streams.keys()) if (endsPreview(update, item)) this.streams.delete(item);
      this.#applyEvent(update, before);
      if (PROGRESS_EVENTS.includes(update.type)) this.progress = update.seq;
      const mark = markFor(update, before);
      if (mark) this.#add(update, { kind: "mark", ...mark });
    }
  }

  /** Clears all streaming text. Call it before subscribing again, since that resends each preview from its start. */
  endPreviews(): void {
    this.streams.clear();
    for (const { id } of this.state.turn?.operations ?? []) this.#update(id, { output: "" });
  }

  #preview(update: PreviewUpdate): void {
    const { item } = update;
    const call = this.#find(item);
    if (call?.kind === "call") {
      const output = update.type === "preview" ? (call.output + update.text).slice(-MAX_LIVE_OUTPUT_CHARACTERS) : "";
      this.#update(item, { output });
    } else if (update.type === "preview.ended") this.streams.delete(item);
    else {
      const tool = parseArgumentsItem(item)?.tool;
      const kind = isSpeech(item) || item === "summary" ? item : tool === undefined ? undefined : "arguments";
      if (kind) this.streams.set(item, { kind, tool, text: (this.streams.get(item)?.text ?? "") + update.text });
    }
  }

  #applyEvent(event: ThreadEvent, before: ThreadState): void {
    // A person sees what they typed, and not the prompt that a Markdown command stands for.
    for (const { id, ...content } of this.#unread.apply("prompt" in event ? { ...event, prompt: undefined } : event))
      this.#add(event, { kind: "message", message: id, isSteering: event.type !== "turn.started", ...content });
    switch (event.type) {
      case "turn.started":
        this.#changes = undefined;
        this.#undoableRewinds = 0;
        break;
      case "agent.text":
      case "agent.reasoning": {
        const { text, images, cut } = event;
        const kind = event.type === "agent.text" ? "text" : "reasoning";
        if (text.trim() !== "" || images?.length) this.#add(event, { kind, text, images, cut });
        break;
      }
      case "tool.requested":
        this.#add(event, { kind: "call", call: event, status: "pending", output: "" }, event.operation);
        break;
      case "tool.prepared":
        this.#update(event.operation, { status: "running" });
        break;
      case "subagent.started":
        this.#update(event.operation, { child: event.thread });
        break;
      case "tool.settled":
        this.#update(event.operation, { status: event.status, output: event.output, result: event });
        this.#indexes.delete(event.operation);
        break;
      case "request.opened": {
        const title = event.title.replaceAll(` ${before.cwd}/`, " ./");
        this.#add(event, { kind: "request", request: { ...event, title } }, event.request);
        this.#update(event.operation, { status: "waiting" });
        break;
      }
      case "request.closed":
        this.#closeRequest(event, before);
        break;
      case "plan.updated":
        this.plan = event.entries;
        this.#add(event, { kind: "plan", entries: event.entries });
        break;
      case "step.ended":
        this.context = event.context ?? this.context;
        break;
      case "context.compacted":
        this.context = this.context && { ...this.context, used: event.tokensAfter };
        break;
      case "snapshot.ended":
        if (event.next) break;
        // After a stop, this event may come later than the turn's end.
        this.#changes = { files: event.files, count: event.count, totals: event.totals, skipped: event.skipped };
        this.#update(`turn ${event.number}`, { changes: this.#changes });
        if (event.number !== this.state.turn?.number) this.#changes = undefined;
        break;
      case "turn.ended": {
        const { outcome, reason, usage, at } = event;
        const durationMs = at - (before.turn?.startedAt ?? at);
        const ending = { outcome, reason, usage, durationMs, changes: this.#changes };
        this.#add(event, { kind: "ending", ...ending }, `turn ${before.turn?.number}`);
        break;
      }
      case "thread.rewound":
      case "rewind.undone":
        this.#undoableRewinds += event.type === "thread.rewound" ? 1 : -1;
        this.plan =
          this.items.findLast((item): item is ItemOf<"plan"> => item.kind === "plan" && !this.isRewound(item))
            ?.entries ?? [];
        break;
    }
  }

  #closeRequest(event: EventOf<"request.closed">, { turn }: ThreadState): void {
    this.#update(event.request, { verdict: event });
    this.#indexes.delete(event.request);
    const id = turn?.requests.find((request) => request.id === event.request)?.operation;
    const operation = turn?.operations.find((open) => open.id === id);
    this.#update(id, { status: operation?.prepared ? "running" : "pending" });
  }

  #add({ seq, at }: ThreadEvent, body: Body, key?: string): void {
    const turn = (this.state.turn ?? this.state.last)?.number ?? 0;
    if (key !== undefined) this.#indexes.set(key, this.items.length);
    this.items.push({ ...body, id: String(this.items.length), seq, at, turn });
  }

  #find(key: string | undefined): Item | undefined {
    return this.items[this.#indexes.get(key ?? "") ?? -1];
  }

  #update(key: string | undefined, change: Partial<ItemOf<"call"> | ItemOf<"request"> | ItemOf<"ending">>): void {
    const item = this.#find(key);
    if (item) this.items[Number(item.id)] = Object.assign({ ...item }, change);
  }
}
