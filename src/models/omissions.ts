// Leaves out of a request what the provider refuses. The history is sent again at every step, so one refused piece
// would otherwise fail the thread for ever.

import type { Endpoint } from "../config/providers/endpoint.ts";
import { withImagesNote } from "../thread/context/ageing.ts";
import type { ContextEntry } from "../thread/context/context.ts";
import type { ModelRequest } from "./model.ts";

export type Omission = "images" | "echoes" | "summaries" | "thinking";

type Options = Pick<ModelRequest, "withoutSummaries"> & { withoutThinking?: boolean };

/** Maps a history entry to the reduced copy that a model accepted in its place, so later requests reuse the copy. */
const standIns = new WeakMap<ContextEntry, { label: string; entry: ContextEntry }>();
const refusedOptions = new WeakMap<Endpoint, Options>();

/** Tracks what one request leaves out. It starts with what earlier requests had to leave out. */
export class Omissions {
  history: readonly ContextEntry[];
  options: Options;
  readonly #endpoint: Endpoint;
  readonly #whole: readonly ContextEntry[];
  #hasGrown = false;

  constructor(endpoint: Endpoint, whole: readonly ContextEntry[]) {
    this.#endpoint = endpoint;
    this.#whole = whole;
    this.history = whole.map((entry) => {
      const standIn = standIns.get(entry);
      return standIn?.label === endpoint.label ? standIn.entry : entry;
    });
    this.options = refusedOptions.get(endpoint) ?? {};
  }

  /**
   * Leaves out one more kind of content, and describes it for a person. Returns undefined if there was none to drop.
   */
  add(omission: Omission): string | undefined {
    const { history, options } = this;
    const { source, api, thinking } = this.#endpoint;
    const asksForSummaries = !options.withoutSummaries && (api === "openai-responses" || api === "gemini");
    switch (omission) {
      case "images": {
        // The newest images are dropped last: they matter most, and an old one may be the only problem.
        const holders = history.filter((entry) => entry.role !== "assistant" && entry.images?.length);
        if (holders.length > 1) return this.#replace(holders.slice(0, -1), "the earlier images");
        return this.#replace(holders, "images");
      }
      case "echoes": {
        const isSigned = (entry: ContextEntry) =>
          entry.role === "assistant" && entry.source === source && entry.parts.some(({ echo }) => echo);
        return this.#replace(history.filter(isSigned), "its earlier reasoning");
      }
      case "summaries":
        this.options = { ...options, withoutSummaries: true };
        return asksForSummaries ? "summaries of its thinking" : undefined;
      // This case arises because a thread keeps its thinking level when it switches to a model that cannot think.
      case "thinking":
        this.options = { withoutSummaries: true, withoutThinking: true };
        return asksForSummaries || (thinking && !options.withoutThinking) ? "thinking" : undefined;
    }
  }

  /** Keeps the omissions for later requests. Call it once the model has answered, which shows that they helped. */
  keep(): void {
    refusedOptions.set(this.#endpoint, this.options);
    for (const [index, entry] of this.#hasGrown ? this.history.entries() : []) {
      const original = this.#whole[index];
      if (original && original !== entry) standIns.set(original, { label: this.#endpoint.label, entry });
    }
  }

  #replace(entries: ContextEntry[], words: string): string | undefined {
    if (entries.length === 0) return undefined;
    const refused = new Set(entries);
    this.history = this.history.map((entry) => (refused.has(entry) ? standInFor(entry) : entry));
    this.#hasGrown = true;
    return words;
  }
}

function standInFor(entry: ContextEntry): ContextEntry {
  // With an empty `source`, the entry is treated as another provider's, so its `echo` data is not sent.
  if (entry.role === "assistant") return { ...entry, source: "" };
  const { images = [], ...rest } = entry;
  const noted = (text: string) => withImagesNote(text, images.length, "which you cannot be shown");
  return rest.role === "user" ? { ...rest, text: noted(rest.text) } : { ...rest, output: noted(rest.output) };
}
