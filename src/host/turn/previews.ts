import type { Secrets } from "../../config/secrets/secrets.ts";
import type { Cancel, Clock } from "../../system/clock.ts";
import { isSpeech, type Preview } from "../../thread/view/previews.ts";

export interface LivePreview extends Preview {
  /** The number of characters that have been cut from the front of `text`. */
  dropped: number;
  /** The text that has been received, but not yet shown. */
  fresh: string;
  isSaved: boolean;
}

const BATCH_MS = 25;
const MAX_OUTPUT_PREVIEW_CHARACTERS = 32 * 1024;

/** Holds one thread's streaming text. A chunk is only appended, and all other work is done once for each batch. */
export class Previews {
  readonly items = new Map<string, LivePreview>();
  readonly #clock: Clock;
  readonly #secrets: Secrets;
  readonly #onBatch: () => void;
  #cancelBatch: Cancel | undefined;

  constructor(saved: Preview[], clock: Clock, secrets: Secrets, onBatch: () => void) {
    for (const preview of saved) this.items.set(preview.item, { ...preview, dropped: 0, fresh: "", isSaved: true });
    this.#clock = clock;
    this.#secrets = secrets;
    this.#onBatch = onBatch;
  }

  append(item: string, text: string): void {
    const preview = this.items.get(item);
    if (preview) preview.fresh += text;
    else this.items.set(item, { item, text: "", dropped: 0, fresh: text, isSaved: true });
    this.#cancelBatch ??= this.#clock.after(BATCH_MS, () => this.#show());
  }

  /** Returns all text received so far, shown or not. */
  whole(): Preview[] {
    return [...this.items.values()].map(({ item, text, fresh }) => ({
      item,
      text: bounded(item, text + this.#secrets.hide(fresh)),
    }));
  }

  /** Returns the previews that have changed since this was last called. */
  takeUnsaved(): Preview[] {
    const unsaved = [...this.items.values()].filter(({ isSaved }) => !isSaved);
    for (const preview of unsaved) preview.isSaved = true;
    return unsaved.map(({ item, text }) => ({ item, text }));
  }

  close(): void {
    this.#cancelBatch?.();
  }

  #show(): void {
    this.#cancelBatch = undefined;
    for (const preview of this.items.values()) {
      const fresh = this.#secrets.hide(preview.fresh);
      const safe = fresh.length - this.#secrets.unsafeTail(fresh);
      if (safe === 0) continue;
      const text = preview.text + fresh.slice(0, safe);
      preview.text = bounded(preview.item, text);
      preview.dropped += text.length - preview.text.length;
      preview.fresh = fresh.slice(safe);
      preview.isSaved = false;
    }
    this.#onBatch();
  }
}

function bounded(item: string, text: string): string {
  return isSpeech(item) ? text : text.slice(-MAX_OUTPUT_PREVIEW_CHARACTERS);
}
