import type { Choice, PickOptions } from "./picker.ts";
import type { Link, Seat } from "./thread-session.ts";

/** What a command can do to the screen. */
export interface Desk {
  readonly api: Link["api"];
  readonly seat: Seat;
  newKey(): string;
  say(styledText: string): void;
  pick<T>(title: string, choices: Choice<T>[], options?: PickOptions): Promise<T | undefined>;
  /** Puts it in the editor, ahead of what is there. */
  offerDraft(text: string): void;
  /** Without an id, a new thread. */
  open(thread?: string): Promise<void>;
  quit(): void;
}
