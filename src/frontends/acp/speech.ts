import type { Speech } from "../../thread/events.ts";
import type { Editor } from "./editor.ts";

const CORRECTION = "(The agent has changed the text above. It now reads as follows.)";

/** Streams the agent's text or reasoning. ACP cannot take text back, so this sends only what the editor lacks. */
export class SpeechStream {
  readonly #editor: Editor;
  readonly #chunk: "agent_message_chunk" | "agent_thought_chunk";
  /** The text that previews have sent to the editor, and that no event has confirmed yet. */
  #shown = "";
  /** The current preview's offset in `#shown`. It is before the end only while a preview is sent a second time. */
  #position = 0;
  #lastEvent: Speech | undefined;

  constructor(editor: Editor, chunk: "agent_message_chunk" | "agent_thought_chunk") {
    this.#editor = editor;
    this.#chunk = chunk;
  }

  preview(text: string): void {
    if (this.#lastEvent) this.end();
    const known = this.#position < this.#shown.length ? this.#shown.slice(this.#position) : "";
    if (known.startsWith(text)) {
      this.#position += text.length;
      return;
    }
    if (text.startsWith(known)) {
      this.#send(text.slice(known.length));
      this.#shown += text.slice(known.length);
    } else {
      this.#shown = this.#shown.slice(0, this.#position) + text;
      this.#correct(this.#shown);
    }
    this.#position = this.#shown.length;
  }

  /** Resets the offset but keeps `#shown`. Only an event, earlier or later, says whether that text is confirmed. */
  previewEnded(): void {
    this.#position = 0;
  }

  /** Sends the part of an event's text that the editor lacks. One preview may cover several events in a row. */
  confirm(speech: Speech): void {
    const { text, images } = speech;
    const [shown, whole] = [this.#shown.trimStart(), text.trimStart()];
    if (this.#shown === "") this.#send(text);
    else if (whole.startsWith(shown)) this.#send(whole.slice(shown.length));
    else if (!shown.startsWith(whole)) this.#correct(text);
    this.#shown = shown.startsWith(whole) ? shown.slice(whole.length) : "";
    this.#lastEvent = speech;
    this.#editor.chunk(this.#chunk, { text: "", images });
  }

  /** Resets the stream for the next reply. Returns true if the editor is left with text that was cut off. */
  end(): boolean {
    const isCut = this.#shown.trim() !== "" || this.#lastEvent?.cut === true;
    this.#shown = "";
    this.#position = 0;
    this.#lastEvent = undefined;
    return isCut;
  }

  #correct(text: string): void {
    if (this.#chunk === "agent_message_chunk") this.#editor.say(CORRECTION);
    else this.#send(`\n\n${CORRECTION}\n\n`);
    this.#send(text);
  }

  #send(text: string): void {
    this.#editor.chunk(this.#chunk, { text });
  }
}
