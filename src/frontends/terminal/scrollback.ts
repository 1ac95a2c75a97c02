// The part of the screen that goes into the terminal's scrollback.
import { type Component, stripTerminalSequences } from "@earendil-works/pi-tui";
import type { Item, LiveView, Stream } from "../../thread/view/live-view.ts";
import { itemLines, type RenderOptions, streamLines } from "./items.ts";
import { dim, wrap } from "./theme.ts";

/** Of a thread that is opened. Drawing all of a long one would take seconds, and overflow any scrollback. */
const OPENING_ITEMS = 400;

export class Scrollback implements Component {
  readonly #view: LiveView;
  readonly #first: number;
  /** What this screen alone has said, by the number of items before it. */
  readonly #asides = new Map<number, { text: string }[]>();
  #drawn = new WeakMap<object, string[]>();
  #look: RenderOptions = { width: 0, isUnfolded: false };

  constructor(view: LiveView) {
    this.#view = view;
    this.#first = Math.max(0, view.items.length - OPENING_ITEMS);
    const note = `The start of this thread is not shown. To read it, run: tiller log ${view.state.id}`;
    if (this.#first > 0) this.#asides.set(this.#first, [{ text: dim(note) }]);
  }

  /** `text` may be styled, so nobody else's words may be in it unescaped. */
  say(text: string, place = this.#view.items.length): void {
    const at = Math.max(place, this.#first);
    this.#asides.set(at, [...(this.#asides.get(at) ?? []), { text }]);
  }

  toggleFolding(): void {
    this.#look = { ...this.#look, isUnfolded: !this.#look.isUnfolded };
    this.invalidate();
  }

  invalidate(): void {
    this.#drawn = new WeakMap();
  }

  render(width: number): string[] {
    if (width !== this.#look.width) this.invalidate();
    this.#look = { ...this.#look, width };
    const { items, streams } = this.#view;
    const parts: string[][] = [];
    for (let place = this.#first; place <= items.length; place++) {
      for (const aside of this.#asides.get(place) ?? [])
        parts.push(this.#once(aside, ({ text }) => ["", ...wrap(text, width)]));
      const item = items[place];
      if (item) parts.push(this.#linesOf(item));
    }
    for (const stream of streams.values()) parts.push(this.#once<Stream>(stream, (it) => streamLines(it, this.#look)));
    return parts.flat();
  }

  #linesOf(item: Item): string[] {
    const lines = this.#once(item, (it) => itemLines(it, this.#look));
    return this.#view.isRewound(item) ? this.#once(lines, (it) => it.map(stripTerminalSequences).map(dim)) : lines;
  }

  #once<T extends object>(thing: T, draw: (thing: T) => string[]): string[] {
    const lines = this.#drawn.get(thing) ?? draw(thing);
    this.#drawn.set(thing, lines);
    return lines;
  }
}
