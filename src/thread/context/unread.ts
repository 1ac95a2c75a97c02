import type { Content, ThreadEvent } from "../events.ts";

/** Holds the messages that no agent has read. A message enters a conversation when it is read, not when it is sent. */
export class Unread {
  readonly #contents = new Map<string, Content>();

  get(message: string): Content | undefined {
    return this.#contents.get(message);
  }

  /** Applies an event, and returns the messages that it marks as read. */
  apply(event: ThreadEvent): (Content & { id: string })[] {
    if (event.type === "message.accepted")
      this.#contents.set(event.message, { text: event.prompt ?? event.text, images: event.images });
    if (event.type === "message.edited")
      this.#contents.set(event.message, { ...this.get(event.message), text: event.prompt ?? event.text });
    if (event.type === "message.dropped") this.#contents.delete(event.message);
    const read =
      event.type === "turn.started" ? event.messages : event.type === "message.delivered" ? [event.message] : [];
    return read.flatMap((id) => {
      const content = this.get(id);
      this.#contents.delete(id);
      return content ? [{ ...content, id }] : [];
    });
  }
}
