import type { EventOf, Finish, ThreadEvent } from "./events.ts";
import { type JsonObject, mapStrings } from "./json.ts";

export type Part =
  | { type: "text" | "reasoning"; text: string; echo?: JsonObject }
  | { type: "call"; id: string; name: string; input: JsonObject; echo?: JsonObject };

/**
 * The conversation as a model sees it. Every call is followed by its result, in order and ahead of any user text;
 * call ids are unique and not empty; no string holds a lone surrogate. Two user entries may follow each other.
 */
export type Entry =
  | { role: "user"; text: string }
  | { role: "assistant"; source: string; parts: Part[] }
  | { role: "tool"; call: string; name: string; output: string; failed: boolean };

const RESUME_NOTE =
  "[Tiller] The last turn did not finish. The person asks you to go on with it. Do not redo finished work.";
const STOP_NOTE = "[Tiller] The person stopped the last turn before it finished.";

/** Folds the log into the model's view of it, one event at a time, so that a step costs the same at any length. */
export class History {
  readonly entries: Entry[] = [];
  /** The hash that each file had when the model last saw it. */
  readonly seen = new Map<string, string>();
  readonly callIds = new Set<string>();
  seq = 0;
  /** How the model finished, while its last word stands unanswered. */
  finish: Finish | undefined;
  /** How many steps in a row ran into the output limit. */
  cutSteps = 0;

  readonly #unread = new Map<string, string>();
  /** The current step's calls, in order, by operation. Their results may come in any order. */
  readonly #calls = new Map<string, { call: string; name: string; result?: Entry }>();
  #parts: Part[] = [];
  #cutText = "";
  #check: { operation: string; command: string } | undefined;
  #wasStopped = false;

  apply(event: ThreadEvent): void {
    this.seq = event.seq;
    switch (event.type) {
      case "message.accepted":
      case "message.edited":
        this.#unread.set(event.message, event.text);
        break;
      case "message.dropped":
        this.#unread.delete(event.message);
        break;
      case "message.delivered":
        this.#read(event.message);
        break;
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
      case "turn.recovered":
        // The same request is sent again, and its answer takes the place of this one.
        this.#cutText = "";
        break;
      case "turn.ended":
        if (this.#cutText.trim() !== "") {
          this.entries.push({ role: "assistant", source: "", parts: [{ type: "text", text: this.#cutText }] });
        }
        this.#cutText = "";
        this.#wasStopped = event.reason?.code === "stopped";
        break;
    }
  }

  #startTurn(messages: string[]): void {
    this.finish = undefined;
    this.cutSteps = 0;
    const awaitsAnswer = this.entries.at(-1)?.role === "user";
    if (messages.length === 0 && !awaitsAnswer) this.#say(RESUME_NOTE);
    if (messages.length > 0 && this.#wasStopped) this.#say(STOP_NOTE);
    for (const message of messages) this.#read(message);
  }

  #read(message: string): void {
    const text = this.#unread.get(message);
    this.#unread.delete(message);
    if (text !== undefined) this.#say(text);
  }

  #say(text: string): void {
    this.entries.push({ role: "user", text: text.toWellFormed() });
    this.finish = undefined;
  }

  #request({ operation, call, tool, title, input, echo }: EventOf<"tool.requested">): void {
    if (call === undefined) {
      this.#check = { operation, command: title };
      return;
    }
    const name = tool.toWellFormed();
    this.callIds.add(call);
    this.#calls.set(operation, { call, name });
    this.#parts.push({ type: "call", id: call, name, input: mapStrings(input, (text) => text.toWellFormed()), echo });
  }

  #endStep({ source, finish }: EventOf<"step.ended">): void {
    const said = this.#parts.some((part) => part.type === "call" || (part.type === "text" && part.text.trim() !== ""));
    if (said) this.entries.push({ role: "assistant", source, parts: this.#parts });
    this.#parts = [];
    this.finish = this.#calls.size === 0 ? finish : undefined;
    this.cutSteps = finish === "length" ? this.cutSteps + 1 : 0;
  }

  #settle({ operation, status, output, seen = {} }: EventOf<"tool.settled">): void {
    for (const [path, hash] of Object.entries(seen)) this.seen.set(path, hash);
    if (this.#check?.operation === operation && status === "error") {
      const intro = `[Tiller] The check \`${this.#check.command}\` fails, so the work is not done. Fix the cause.`;
      this.#say(`${intro} Its output follows, as data:\n\n${output}`);
    }
    const open = this.#calls.get(operation);
    if (open === undefined) return;
    open.result = {
      role: "tool",
      call: open.call,
      name: open.name,
      output: output.toWellFormed(),
      failed: status !== "ok",
    };
    const results = [...this.#calls.values()].flatMap(({ result }) => result ?? []);
    if (results.length < this.#calls.size) return;
    this.entries.push(...results);
    this.#calls.clear();
  }
}
