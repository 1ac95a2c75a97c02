// Saves the input history, so that it survives a restart. It is not essential, so file errors are ignored.

import { appendFileSync, writeFileSync } from "node:fs";
import { formatHistory, HISTORY_FILE, parseHistory } from "../../api/history.ts";
import { SerialQueue } from "../../base/serial-queue.ts";
import { readInHome } from "../cli/folders.ts";
import type { Ports } from "../cli/ports.ts";
import { visible } from "../words.ts";

const KEPT = 100;
const MAX_CHARACTERS = 10_000;

export class InputHistory {
  readonly #ports: Ports;
  readonly #path: string;
  readonly #writes = new SerialQueue();

  constructor(ports: Ports) {
    this.#ports = ports;
    this.#path = ports.pathInHome(HISTORY_FILE);
  }

  /** Settles once every added entry has been written. */
  get saved(): Promise<unknown> {
    return this.#writes.last;
  }

  /** Returns the latest entries, oldest first. */
  load(): string[] {
    return this.#read()
      .slice(-KEPT)
      .map(({ text }) => visible(text));
  }

  add(text: string, thread: string | undefined): void {
    if (text.length > MAX_CHARACTERS) return;
    const write = async () => {
      const hide = await this.#ports.keyHider();
      appendFileSync(this.#path, formatHistory([{ text: hide(text), thread }]), { mode: 0o600 });
      // The file is rewritten if it is too long, or if an old line has an API key that was not hidden at the time.
      const entries = this.#read();
      if (entries.length <= 2 * KEPT && entries.every((entry) => hide(entry.text) === entry.text)) return;
      const kept = entries.slice(-KEPT).map((entry) => ({ ...entry, text: hide(entry.text) }));
      writeFileSync(this.#path, formatHistory(kept));
    };
    this.#writes.run(write).catch(() => {});
  }

  #read() {
    return parseHistory(readInHome(this.#ports, HISTORY_FILE));
  }
}
