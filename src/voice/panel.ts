// Sends the page what its call panel shows.
import type { ToPage } from "../api/voice.ts";

export interface PageSocket {
  send(frame: ToPage | Buffer): void;
  close(): void;
}

export class Panel {
  readonly page: PageSocket;
  readonly #shown = new Map<string, string>();

  constructor(page: PageSocket) {
    this.page = page;
  }

  /** Sends the frame, unless it equals the last frame that was sent on this topic. */
  update(topic: string, frame: ToPage): void {
    if (this.hasChanged(topic, JSON.stringify(frame))) this.page.send(frame);
  }

  /** Records the topic's text, and returns whether it differs from the previous text. */
  hasChanged(topic: string, text: string): boolean {
    const hasChanged = this.#shown.get(topic) !== text;
    this.#shown.set(topic, text);
    return hasChanged;
  }

  transcript(id: string, who: "person" | "tiller", text: string, isFinal: boolean): void {
    this.page.send({ type: "transcript", id, who, text, isFinal });
  }

  problem(message: string, isFatal = false): void {
    this.page.send({ type: "problem", message, isFatal });
  }
}
