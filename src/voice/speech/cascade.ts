// Speech to text, a text model, and text to speech, as one speech model. Every part can be local.

import { reasonOf } from "../../base/failure.ts";
import { parseObject } from "../../base/json.ts";
import type { ModelReply, ModelRequest } from "../../models/model.ts";
import type { ContextEntry, ContextPart } from "../../thread/context/context.ts";
import { MAX_UTTERANCE_MS, Utterances } from "./sound.ts";
import type { SpeechCall, SpeechEvent, SpeechModel, SpeechSetup } from "./speech.ts";

export interface Stages {
  transcribe(sound: Buffer, rate: number, signal: AbortSignal): Promise<string>;
  think(request: ModelRequest, signal: AbortSignal): Promise<ModelReply & { source: string }>;
  /** Without it, the page speaks. */
  synthesise?(text: string, signal: AbortSignal): Promise<Buffer>;
}

const RATE = 16_000;
const BYTES_PER_MS = (RATE * 2) / 1000;
const LEAST_TALK_MS = 150;
const KEPT_ENTRIES = 60;

export class Cascade implements SpeechModel {
  readonly inputRate = RATE;
  readonly #stages: Stages;
  readonly #briefing: SpeechSetup;
  readonly #tell: (event: SpeechEvent) => void;
  readonly #closed = new AbortController();
  readonly #utterances = new Utterances(RATE);
  #history: ContextEntry[] = [];
  /** The calls that have no receipt yet, with their tools, and what was said meanwhile, which must come after those. */
  readonly #open = new Map<string, string>();
  readonly #waiting: ContextEntry[] = [];
  #talk: { chunks: Buffer[]; bytes: number } | undefined;
  #response: AbortController | undefined;
  #transcribing = Promise.resolve();
  #counts = { utterances: 0, calls: 0 };

  constructor(stages: Stages, briefing: SpeechSetup, tell: (event: SpeechEvent) => void) {
    this.#stages = stages;
    this.#briefing = briefing;
    this.#tell = (event) => this.#closed.signal.aborted || tell(event);
    queueMicrotask(() => this.#tell({ type: "ready" }));
  }

  hear(sound: Buffer): void {
    if (this.#talk) {
      this.#talk.bytes += sound.length;
      this.#talk.chunks.push(sound);
      if (this.#talk.bytes >= MAX_UTTERANCE_MS * BYTES_PER_MS) this.endTalk();
    }
    if (this.#briefing.isManual) return;
    for (const found of this.#utterances.add(sound)) {
      if (found === "started") this.#begin();
      else this.#transcribe(found);
    }
  }

  startTalk(): void {
    if (this.#talk) return;
    this.#talk = { chunks: [], bytes: 0 };
    this.#begin();
  }

  endTalk(): void {
    const talk = this.#talk;
    this.#talk = undefined;
    if (talk && talk.bytes >= LEAST_TALK_MS * BYTES_PER_MS) this.#transcribe(Buffer.concat(talk.chunks));
    else if (talk) this.#tell({ type: "speech.discarded" });
  }

  addContext(text: string): void {
    (this.#open.size > 0 ? this.#waiting : this.#history).push({ role: "user", text: text.toWellFormed() });
  }

  answerCall(call: string, output: string): void {
    this.#history.push({ role: "tool", call, name: this.#open.get(call) ?? "", output: output || "{}", failed: false });
    this.#open.delete(call);
    if (this.#open.size === 0) this.#history.push(...this.#waiting.splice(0));
  }

  respond(): void {
    void this.#run(async (signal) => {
      const { instructions: system, tools } = this.#briefing;
      const { parts, source, finish } = await this.#stages.think({ system, tools, history: this.#recent() }, signal);
      const calls: SpeechCall[] = [];
      const kept = parts.flatMap((part): ContextPart[] => {
        if (part.type !== "call") return [part];
        if (finish !== "stop") return [];
        const id = `call_v${++this.#counts.calls}`;
        calls.push({ id, name: part.name, arguments: part.arguments });
        return [{ type: "call", id, name: part.name, input: parseObject(part.arguments) ?? {}, echo: part.echo }];
      });
      await this.#speak(
        parts
          .flatMap((part) => (part.type === "text" ? part.text : []))
          .join(" ")
          .trim(),
        signal,
      );
      this.#history.push({ role: "assistant", source, parts: kept });
      for (const { id, name } of calls) this.#open.set(id, name);
      return calls;
    });
  }

  /** No model is asked, so the line is spoken as it is. */
  say(line: string): void {
    void this.#run(async (signal) => {
      await this.#speak(line, signal);
      this.#history.push({ role: "assistant", source: "", parts: [{ type: "text", text: line }] });
      return [];
    });
  }

  interrupt(): void {
    this.#response?.abort();
  }

  close(): void {
    this.#closed.abort();
  }

  #begin(): void {
    this.#tell({ type: "speech.started", utterance: String(++this.#counts.utterances) });
  }

  /** An utterance is committed only with its words, so noise is never a turn. */
  #transcribe(sound: Buffer): void {
    const utterance = String(this.#counts.utterances);
    this.#transcribing = this.#transcribing.then(async () => {
      const text = await this.#stages
        .transcribe(sound, RATE, this.#closed.signal)
        .catch((error) => this.#report(error));
      if (!text) {
        if (utterance === String(this.#counts.utterances)) this.#tell({ type: "speech.discarded" });
        return;
      }
      this.addContext(text);
      this.#tell({ type: "heard", utterance, text, isFinal: true });
      this.#tell({ type: "speech.committed", utterance });
    });
  }

  async #run(work: (signal: AbortSignal) => Promise<SpeechCall[]>): Promise<void> {
    this.#response = new AbortController();
    const signal = AbortSignal.any([this.#closed.signal, this.#response.signal]);
    this.#tell({ type: "response.started" });
    const calls = await work(signal).catch((error) => (signal.aborted ? undefined : this.#report(error)));
    this.#tell({
      type: "response.ended",
      status: calls ? "completed" : signal.aborted ? "cancelled" : "failed",
      calls: calls ?? [],
    });
  }

  async #speak(text: string, signal: AbortSignal): Promise<void> {
    const sound = text
      ? await this.#stages
          .synthesise?.(text, signal)
          .catch((error) => (signal.aborted ? undefined : this.#report(error)))
      : undefined;
    signal.throwIfAborted();
    if (text) this.#tell({ type: "said", text, needsVoice: !sound });
    if (sound) this.#tell({ type: "sound", bytes: sound });
  }

  #report(error: unknown): undefined {
    const { code, message } = reasonOf(error);
    const isFatal = ["refused_key", "missing_key", "no_model", "settings", "quota"].includes(code);
    this.#tell(isFatal ? { type: "closed", message, isFatal } : { type: "trouble", message });
  }

  /** It begins at a user's entry, so that no call loses its receipt. A seed, if the call began with one, stays. */
  #recent(): ContextEntry[] {
    const start = this.#history.findIndex(
      ({ role }, place) => role === "user" && place >= this.#history.length - KEPT_ENTRIES,
    );
    const [first] = this.#history;
    const seeds = Number(first?.role === "user" && first.text.startsWith("[BACKEND]"));
    if (start > seeds) this.#history = this.#history.toSpliced(seeds, start - seeds);
    return [...this.#history];
  }
}
