import type { Choice, PickOptions } from "./picker.ts";
import type { HostLink, ThreadSession } from "./thread-session.ts";

/** What a command can do to the screen. */
export interface CommandContext {
  readonly api: HostLink["api"];
  readonly seat: ThreadSession;
  newKey(): string;
  say(styledText: string): void;
  pick<T>(title: string, choices: Choice<T>[], options?: PickOptions): Promise<T | undefined>;
  /** Puts it in the editor, ahead of what is there. */
  offerDraft(text: string): void;
  /** Without an id, a new thread. */
  open(thread?: string): Promise<void>;
  quit(): void;
}
