// What the page is shown of a call.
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

  /** Sends it unless it is what the page already has on this topic. */
  update(topic: string, frame: ToPage): void {
    if (this.isNews(topic, JSON.stringify(frame))) this.page.send(frame);
  }

  isNews(topic: string, text: string): boolean {
    const isNews = this.#shown.get(topic) !== text;
    this.#shown.set(topic, text);
    return isNews;
  }

  transcript(id: string, who: "person" | "tiller", text: string, isFinal: boolean): void {
    this.page.send({ type: "transcript", id, who, text, isFinal });
  }

  problem(message: string, isFatal = false): void {
    this.page.send({ type: "problem", message, isFatal });
  }
}
