// A picker is a list to choose from. Typing filters it.
import {
  type Component,
  type Focusable,
  fuzzyFilter,
  Input,
  matchesKey,
  type SelectItem,
  SelectList,
} from "@earendil-works/pi-tui";
import { oneLine } from "../cli/display/output.ts";
import { bold, dim, EDITOR_THEME, fit } from "./theme.ts";

export interface Choice<T> {
  value: T;
  label: string;
  description?: string;
  isCurrent?: boolean;
}

export interface PickOptions {
  /** With `false`, typing does nothing, and only the arrow keys move the choice. */
  canFilter?: boolean;
}

const SHOWN = 10;
const LAYOUT = { minPrimaryColumnWidth: 12, maxPrimaryColumnWidth: 48 };
const LIST_KEYS = ["up", "down", "pageUp", "pageDown", "enter", "escape", "ctrl+c"] as const;

export class Picker<T> implements Component, Focusable {
  readonly #done = Promise.withResolvers<T | undefined>();
  /** Resolves to the chosen value, or to undefined if the picker is closed without a choice. */
  readonly chosen = this.#done.promise;
  readonly #title: string;
  readonly #choices: Choice<T>[];
  readonly #items: SelectItem[];
  readonly #filter = new Input({ prompt: "  ", placeholder: "type to narrow", placeholderStyle: dim });
  readonly #canFilter: boolean;
  #list: SelectList;

  constructor(title: string, choices: Choice<T>[], { canFilter = true }: PickOptions = {}) {
    this.#canFilter = canFilter;
    this.#title = title;
    this.#choices = choices;
    this.#items = choices.map(({ label, description = "", isCurrent }, index) => ({
      value: String(index),
      label: oneLine(label, 200) + (isCurrent ? " ✓" : ""),
      description: oneLine(description, 200),
    }));
    this.#list = this.#listOf(this.#items);
    this.#list.setSelectedIndex(choices.findIndex(({ isCurrent }) => isCurrent));
  }

  get focused(): boolean {
    return this.#filter.focused;
  }

  set focused(isFocused: boolean) {
    this.#filter.focused = isFocused;
  }

  handleInput(data: string): void {
    const before = this.#filter.getValue();
    if (LIST_KEYS.some((key) => matchesKey(data, key))) this.#list.handleInput(data);
    else if (this.#canFilter) this.#filter.handleInput(data);
    const query = this.#filter.getValue();
    if (query === before) return;
    this.#list = this.#listOf(fuzzyFilter(this.#items, query, ({ label, description }) => `${label} ${description}`));
  }

  invalidate(): void {}

  render(width: number): string[] {
    const rule = dim("─".repeat(width));
    const list = this.#list.getSelectedItem() ? this.#list.render(width) : [dim("  Nothing matches.")];
    const heading = `${bold(this.#title)} ${dim("· Enter chooses · Esc closes")}`;
    const filter = this.#canFilter ? this.#filter.render(width) : [];
    return [rule, fit(heading, width), ...filter, ...list.map((line) => fit(line, width)), rule];
  }

  #listOf(items: SelectItem[]): SelectList {
    const list = new SelectList(items, SHOWN, EDITOR_THEME.selectList, LAYOUT);
    list.onSelect = ({ value }) => this.#done.resolve(this.#choices[Number(value)]?.value);
    list.onCancel = () => this.#done.resolve(undefined);
    return list;
  }
}
