// What the native agent's model is sent: the history, less what a handoff or a compaction has replaced.

import type { JsonObject } from "../../base/json.ts";
import { bytesOf } from "../../base/quoting.ts";
import type { Compaction, Content, Image } from "../events.ts";
import { type Sighting, withoutReads } from "./sightings.ts";

export type ContextPart =
  | { type: "text" | "reasoning"; text: string; echo?: JsonObject }
  | { type: "call"; id: string; name: string; input: JsonObject; echo?: JsonObject };

/**
 * The conversation as a model sees it. Every call is followed by its result, in order and ahead of any user text;
 * call ids are unique and not empty; no string holds a lone surrogate. Two user entries may follow each other.
 */
export type ContextEntry =
  | ({ role: "user" } & Content)
  | { role: "assistant"; source: string; parts: ContextPart[] }
  | {
      role: "tool";
      call: string;
      name: string;
      output: string;
      failed: boolean;
      isUnknown?: true;
      images?: Image[];
      /** These are not sent. They are kept here so that they leave the context with the text that they describe. */
      sightings?: Sighting[];
    };

/** Entries that are kept or dropped together, so that no call loses its result. `seq` completed them. */
export interface Segment {
  seq: number;
  entries: ContextEntry[];
}

/** How much of its tools' output a stretch keeps. */
export type Trim = Pick<Compaction, "clearedThrough" | "outputLimit">;

/** A text that stands for the log up to a `seq`. */
interface Head {
  through: number;
  entry: ContextEntry & { role: "user" };
}

const CLEARED = "[This output was left out to make room. Make the call again if you need it, and it changes nothing.]";
const CLEARED_UNKNOWN = "[Left out to make room. The outcome is unknown. Check what it did before you repeat it.]";
/** What an image weighs, and what a wire format puts around each entry or call. */
const IMAGE_BYTES = 5000;
const FRAME_BYTES = 24;

const sizes = new WeakMap<ContextEntry, number>();

export class ModelContext {
  /** In bytes. */
  size = 0;
  entries: ContextEntry[] = [];
  /** Those since the summary, as they happened. */
  #stretches: Segment[] = [];
  #summary: Head | undefined;
  #handoff: Head | undefined;
  #trim: Trim & { through: number } = { through: 0 };

  get head(): Content | undefined {
    return (this.#handoff ?? this.#summary)?.entry;
  }

  /** Those after the head. */
  get stretches(): Segment[] {
    const through = this.#handoff?.through ?? 0;
    return this.#stretches.filter(({ seq }) => seq > through);
  }

  get hasHandoff(): boolean {
    return this.#handoff !== undefined;
  }

  /** The size that it would have with no handoff. */
  get realSize(): number {
    return sizeOf(this.#compose(this.#summary));
  }

  get clearedThrough(): number {
    return this.#trim.clearedThrough ?? 0;
  }

  add(stretch: Segment): void {
    this.#stretches.push(stretch);
    this.entries.push(...stretch.entries);
    this.size += sizeOf(stretch.entries);
  }

  /** With no text, the real history is back. */
  handOff(seq: number, text: string | undefined): void {
    const last = this.entries.at(-1);
    const images = last?.role === "user" ? last.images : undefined;
    this.#handoff = text === undefined ? undefined : { through: seq, entry: { role: "user", text, images } };
    this.#rebuild();
  }

  compact(seq: number, { summary, clearedThrough, outputLimit }: Compaction): void {
    if (summary) {
      this.#summary = { through: summary.through, entry: { role: "user", text: summary.text } };
      this.#stretches = this.stretches.filter((stretch) => stretch.seq > summary.through);
      this.#handoff = undefined;
    }
    this.#trim = { through: seq, clearedThrough, outputLimit };
    this.#rebuild();
  }

  #rebuild(): void {
    this.entries = this.#compose(this.#handoff ?? this.#summary);
    this.size = sizeOf(this.entries);
  }

  #compose(head: Head | undefined): ContextEntry[] {
    const rest = this.#stretches
      .filter(({ seq }) => seq > (head?.through ?? 0))
      .flatMap((stretch) => (stretch.seq > this.#trim.through ? stretch.entries : trimmed(stretch, this.#trim)));
    return head ? [head.entry, ...rest] : rest;
  }
}

export function trimmed(
  { seq, entries }: Segment,
  { clearedThrough = 0, outputLimit = Infinity }: Trim,
): ContextEntry[] {
  return entries.map((entry) => {
    if (entry.role !== "tool") return entry;
    const { output, sightings } = entry;
    const cut = sightings ? { ...entry, sightings: withoutReads(sightings) } : entry;
    const { images, ...plain } = cut;
    const cleared = entry.isUnknown ? CLEARED_UNKNOWN : CLEARED;
    if (seq <= clearedThrough) return output.length > cleared.length || images ? { ...plain, output: cleared } : entry;
    if (output.length <= outputLimit) return entry;
    const gap = `\n[${output.length - outputLimit} characters are left out to make room. Ask for less at a time.]\n`;
    const ends = [output.slice(0, outputLimit / 2), output.slice(output.length - outputLimit / 2)];
    return { ...cut, output: ends.join(gap).toWellFormed() };
  });
}

export function sightingsOf(entries: readonly ContextEntry[]): Sighting[] {
  return entries.flatMap((entry) => (entry.role === "tool" ? (entry.sightings ?? []) : []));
}

export function sizeOf(entries: readonly ContextEntry[]): number {
  let total = 0;
  for (const entry of entries) {
    const size = sizes.get(entry) ?? measure(entry);
    sizes.set(entry, size);
    total += size;
  }
  return total;
}

function measure(entry: ContextEntry): number {
  const texts =
    entry.role === "assistant"
      ? entry.parts.map((part) => (part.type === "call" ? part.id + part.name + JSON.stringify(part.input) : part.text))
      : [entry.role === "user" ? entry.text : entry.call + entry.output];
  const images = "images" in entry ? (entry.images?.length ?? 0) : 0;
  return texts.reduce((bytes, text) => bytes + bytesOf(text) + FRAME_BYTES, images * IMAGE_BYTES);
}
