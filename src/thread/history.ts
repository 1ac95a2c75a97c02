import type { Content, EventOf, Finish, Image, ThreadEvent } from "./events.ts";
import { quote } from "./handoff.ts";
import { type JsonObject, mapStrings } from "./json.ts";
import { NATIVE } from "./state.ts";
import { Unread } from "./unread.ts";

export type Part =
  | { type: "text" | "reasoning"; text: string; echo?: JsonObject }
  | { type: "call"; id: string; name: string; input: JsonObject; echo?: JsonObject };

/**
 * The conversation as a model sees it. Every call is followed by its result, in order and ahead of any user text;
 * call ids are unique and not empty; no string holds a lone surrogate. Two user entries may follow each other.
 */
export type Entry =
  | ({ role: "user" } & Content)
  | { role: "assistant"; source: string; parts: Part[] }
  | { role: "tool"; call: string; name: string; output: string; failed: boolean; images?: Image[] };

const MAX_NAME_CHARACTERS = 64;

export const RESUME_NOTE =
  "[Tiller] The last turn did not finish. The person asks you to go on with it. Do not redo finished work.";
export const STOP_NOTE = "[Tiller] The person stopped the last turn before it finished.";

export const TAKE_OVER_NOTE =
  "[Tiller] This turn was broken off, and is yours now. Go on with it. Do not redo finished work.";

export function failedCheckNote(command: string, output: string): string {
  const intro = `[Tiller] The check \`${command}\` fails, so the work is not done. Fix the cause.`;
  return `${intro} Its output follows, as data:\n${quote(output)}`;
}

/** Folds the log into the model's view of it, one event at a time, so that a step costs the same at any length. */
export class History {
  readonly whole: Entry[] = [];
  /** The hash that each file had when the model last saw it. */
  readonly seen = new Map<string, string>();
  readonly callIds = new Set<string>();
  seq = 0;
  /** How the model finished, while its last word stands unanswered. */
  finish: Finish | undefined;
  /** How many steps in a row ran into the output limit. */
  cutSteps = 0;
  /** What has changed since the native agent last worked, if the thread had a history then. */
  switched: "agent" | "model" | undefined;

  readonly #unread = new Unread();
  /** The current step's calls, in order, by operation. Their results may come in any order. */
  readonly #calls = new Map<string, { call: string; name: string; result?: Entry }>();
  /** An outside agent speaks, calls and is steered while calls are open. All of it waits here for their results. */
  #parts: Part[] = [];
  #steering: Entry[] = [];
  #source = "";
  #cutText = "";
  #check: { operation: string; command: string } | undefined;
  #wasStopped = false;
  #isOutside = false;
  /** The model has changed, and the running turn keeps its own. */
  #willSwitch = false;
  #handoff: { entry: Entry; from: number } | undefined;

  /** What the model is sent. */
  get entries(): readonly Entry[] {
    return this.#handoff ? [this.#handoff.entry, ...this.whole.slice(this.#handoff.from)] : this.whole;
  }

  apply(event: ThreadEvent): void {
    this.seq = event.seq;
    switch (event.type) {
      case "turn.started":
        this.#startTurn(event.messages);
        break;
      case "agent.text":
        if (event.cut) this.#cutText = event.text.toWellFormed();
        else this.#parts.push({ type: "text", text: event.text.toWellFormed(), echo: event.echo });
        break;
      case "agent.reasoning":
        // Providers refuse reasoning that they did not finish.
        if (!event.cut) this.#parts.push({ type: "reasoning", text: event.text.toWellFormed(), echo: event.echo });
        break;
      case "tool.requested":
        this.#request(event);
        break;
      case "step.ended":
        this.#endStep(event);
        break;
      case "tool.settled":
        this.#settle(event);
        break;
      case "session.started":
      case "session.ended":
        this.#isOutside = event.type === "session.started";
        if (this.#isOutside) this.switched = "agent";
        break;
      case "thread.configured":
        if (event.model && this.#source !== "") this.switched ??= "model";
        break;
      case "thread.switched":
      case "turn.continued":
        if (event.type === "thread.switched" && event.from.model !== event.to.model)
          this.#willSwitch = this.#source !== "";
        if (event.type === "turn.continued" || event.stops) this.#goOn();
        break;
      case "handoff.given":
        if (event.agent === NATIVE) this.#takeHandoff(event.text);
        break;
      case "turn.recovered":
        // The same request is sent again, and its answer takes the place of this one.
        this.#cutText = "";
        break;
      case "turn.ended":
        this.#flush();
        if (this.#cutText.trim() !== "") {
          this.whole.push({ role: "assistant", source: "", parts: [{ type: "text", text: this.#cutText }] });
        }
        this.#cutText = "";
        this.#wasStopped = event.reason?.code === "stopped";
        break;
    }
    for (const { text, images } of this.#unread.apply(event)) this.#say(text, images);
  }

  #beginLeg(): void {
    if (this.#willSwitch) this.switched ??= "model";
    this.#willSwitch = false;
    this.finish = undefined;
  }

  #startTurn(messages: string[]): void {
    this.#beginLeg();
    this.cutSteps = 0;
    const awaitsAnswer = this.whole.at(-1)?.role === "user";
    if (messages.length === 0 && !awaitsAnswer) this.#say(RESUME_NOTE);
    if (messages.length > 0 && this.#wasStopped) this.#say(STOP_NOTE);
  }

  /** The turn has a new leg. A model goes on by itself from a result or a message, but not from an agent's own words. */
  #goOn(): void {
    this.#beginLeg();
    this.#flush();
    this.#cutText = "";
    if (this.whole.at(-1)?.role === "assistant") this.#say(TAKE_OVER_NOTE);
  }

  /** A text stands for everything before it, until the next handoff. */
  #takeHandoff(text: string | undefined): void {
    const last = this.whole.at(-1);
    const images = last?.role === "user" ? last.images : undefined;
    this.switched = undefined;
    this.#handoff = text === undefined ? undefined : { entry: { role: "user", text, images }, from: this.whole.length };
  }

  #say(text: string, images?: Content["images"]): void {
    this.#steering.push({ role: "user", text: text.toWellFormed(), ...(images && { images }) });
    this.#flush();
    this.finish = undefined;
  }

  #request({ seq, operation, call, tool, title, input, echo }: EventOf<"tool.requested">): void {
    if (call === undefined) {
      this.#check = { operation, command: title };
      return;
    }
    // An outside agent's ids may repeat, and its ids and names may be ones that a provider refuses.
    const name = this.#isOutside ? tool.replace(/[^\w-]/g, "_").slice(0, MAX_NAME_CHARACTERS) : tool.toWellFormed();
    const id = this.#isOutside ? `call_o${seq}` : call;
    this.callIds.add(id);
    this.#calls.set(operation, { call: id, name });
    this.#parts.push({ type: "call", id, name, input: mapStrings(input, (text) => text.toWellFormed()), echo });
  }

  #endStep({ source, finish }: EventOf<"step.ended">): void {
    this.#source = source;
    if (!this.#isOutside) this.switched = undefined;
    this.#flush();
    this.finish = this.#calls.size === 0 ? finish : undefined;
    this.cutSteps = finish === "length" ? this.cutSteps + 1 : 0;
  }

  #settle({ operation, status, output, images, seen = {} }: EventOf<"tool.settled">): void {
    for (const [path, hash] of Object.entries(seen)) this.seen.set(path, hash);
    if (this.#check?.operation === operation && status === "error") {
      this.#say(failedCheckNote(this.#check.command, output));
    }
    const open = this.#calls.get(operation);
    if (open === undefined) return;
    open.result = {
      role: "tool",
      call: open.call,
      name: open.name,
      output: output.toWellFormed(),
      failed: status !== "ok",
      ...(images?.length && { images }),
    };
    this.#flush();
  }

  /** Adds what is waiting, once every call has its result. */
  #flush(): void {
    const results = [...this.#calls.values()].flatMap(({ result }) => result ?? []);
    if (results.length < this.#calls.size) return;
    const said = this.#parts.some((part) => part.type === "call" || (part.type === "text" && part.text.trim() !== ""));
    if (said) this.whole.push({ role: "assistant", source: this.#source, parts: this.#parts });
    this.whole.push(...results, ...this.#steering.splice(0));
    this.#parts = [];
    this.#calls.clear();
  }
}
