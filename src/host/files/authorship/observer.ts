// Inspects the files that a call names, just before and after it. That tells two authors of one file apart, with no
// snapshot.
import type { Authorship, FileState } from "../../../workspace/authorship/port.ts";

const MAX_HELD_BYTES = 32 * 1024 * 1024;
const MAX_PATHS = 5000;
const RECENT_FILES = 16;

/** Records the states of files during one span. If it skips a file, the attribution is only less exact. */
export class Observer {
  readonly states = new Map<string, FileState[]>();
  /** The files whose earlier content was copied to the trash, each with its trash entry. */
  readonly copies: { path: string; entry: string }[] = [];
  readonly #authorship: Authorship;
  /** The `stamp` of each file as an edit tool left it. */
  readonly #written = new Map<string, string | undefined>();
  #recent: string[] = [];
  #heldBytes = 0;

  constructor(authorship: Authorship) {
    this.#authorship = authorship;
  }

  /** Inspects the files. For a command it also inspects recent files, which it may change without naming them. */
  async look(paths: string[], isCommand: boolean): Promise<void> {
    if (this.#heldBytes > MAX_HELD_BYTES || this.states.size > MAX_PATHS) return;
    const all = [...new Set([...paths, ...(isCommand ? this.#recent : [])])];
    await Promise.all(all.map((path) => this.#lookAt(path)));
    const files = paths.filter((path) => this.#latest(path)?.file);
    this.#recent = [...new Set([...files, ...this.#recent])].slice(0, RECENT_FILES);
  }

  noteWritten(paths: string[]): void {
    for (const path of paths) this.#written.set(path, this.#latest(path)?.stamp);
  }

  /** Whether the file holds only what an edit tool has put there, so that no copy of it is needed. */
  isAsWritten(path: string): boolean {
    return this.#written.has(path) && this.#written.get(path) === this.#latest(path)?.stamp;
  }

  #latest(path: string): FileState | undefined {
    return this.states.get(path)?.at(-1);
  }

  async #lookAt(path: string): Promise<void> {
    const known = this.#latest(path);
    const state = await this.#authorship.inspect(path, known);
    if (state === undefined || state === known) return;
    this.states.set(path, [...(this.states.get(path) ?? []), state]);
    this.#heldBytes += state.file?.content.length ?? 0;
  }
}
