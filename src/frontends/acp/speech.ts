import type { Speech } from "../../thread/events.ts";
import type { Editor } from "./editor.ts";

const CORRECTION = "(The agent has changed the text above. It now reads as follows.)";

/** Streams the agent's text or reasoning. ACP cannot take text back, so this sends only what the editor lacks. */
export class SpeechStream {
  readonly #editor: Editor;
  readonly #chunk: "agent_message_chunk" | "agent_thought_chunk";
  /** The editor has this text from previews, and no event has confirmed it yet. */
  #shown = "";
  /** The current preview has reached this offset in `#shown`. It lags only when a preview is sent again. */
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

  /** Only the events tell whether the text was confirmed or withdrawn, and they may come before or after this call. */
  previewEnded(): void {
    this.#position = 0;
  }

  /** One preview may stand for several events in a row. */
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

  /** Returns true if the editor is left with text that was cut off. */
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
