// Draws the part of the screen that goes into the terminal's scrollback.
import { type Component, stripTerminalSequences } from "@earendil-works/pi-tui";
import type { Item, LiveView, Stream } from "../../thread/view/live-view.ts";
import { itemLines, type RenderOptions, streamLines } from "./items.ts";
import { dim, wrap } from "./theme.ts";

/** How many of a thread's latest items are drawn on opening. More could take seconds, and overflow the scrollback. */
const OPENING_ITEMS = 400;

export class Scrollback implements Component {
  readonly #view: LiveView;
  readonly #first: number;
  /** Notes that are only on this screen, and not in the log. The key is the index of the item that follows them. */
  readonly #notes = new Map<number, { text: string }[]>();
  #drawn = new WeakMap<object, string[]>();
  #options: RenderOptions = { width: 0, isUnfolded: false };

  constructor(view: LiveView) {
    this.#view = view;
    this.#first = Math.max(0, view.items.length - OPENING_ITEMS);
    const note = `The start of this thread is not shown. To read it, run: tiller log ${view.state.id}`;
    if (this.#first > 0) this.#notes.set(this.#first, [{ text: dim(note) }]);
  }

  /** Adds a note before the item at `index`. `text` is not escaped, so the caller must escape untrusted parts. */
  say(text: string, index = this.#view.items.length): void {
    const at = Math.max(index, this.#first);
    this.#notes.set(at, [...(this.#notes.get(at) ?? []), { text }]);
  }

  toggleFolding(): void {
    this.#options = { ...this.#options, isUnfolded: !this.#options.isUnfolded };
    this.invalidate();
  }

  invalidate(): void {
    this.#drawn = new WeakMap();
  }

  render(width: number): string[] {
    if (width !== this.#options.width) this.invalidate();
    this.#options = { ...this.#options, width };
    const { items, streams } = this.#view;
    const parts: string[][] = [];
    for (let index = this.#first; index <= items.length; index++) {
      for (const localNote of this.#notes.get(index) ?? [])
        parts.push(this.#cached(localNote, ({ text }) => ["", ...wrap(text, width)]));
      const item = items[index];
      if (item) parts.push(this.#linesOf(item));
    }
    for (const stream of streams.values())
      parts.push(this.#cached<Stream>(stream, (it) => streamLines(it, this.#options)));
    return parts.flat();
  }

  #linesOf(item: Item): string[] {
    const lines = this.#cached(item, (it) => itemLines(it, this.#options));
    return this.#view.isRewound(item) ? this.#cached(lines, (it) => it.map(stripTerminalSequences).map(dim)) : lines;
  }

  #cached<T extends object>(thing: T, draw: (thing: T) => string[]): string[] {
    const lines = this.#drawn.get(thing) ?? draw(thing);
    this.#drawn.set(thing, lines);
    return lines;
  }
}
