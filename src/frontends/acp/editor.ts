import type { AgentContext, ClientCapabilities, SessionUpdate } from "@agentclientprotocol/sdk";
import { mapStrings } from "../../base/json.ts";
import type { Content } from "../../thread/events.ts";

type Chunk = "user_message_chunk" | "agent_message_chunk" | "agent_thought_chunk";

/** Replaces lone surrogates in every string, because editors written in Rust reject a whole frame that has one. */
export function wellFormed<T>(value: T): T {
  return mapStrings(value, (text) => text.toWellFormed());
}

/** Sends one session's updates to the editor, in the order in which they are given. */
export class Editor {
  readonly client: AgentContext;
  readonly sessionId: string;
  readonly cwd: string;
  readonly showsTerminals: boolean;
  readonly showsForms: boolean;
  /** In the `silent` phase nothing is sent. It is used to read the log of a session that the editor already shows. */
  phase: "silent" | "replay" | "live" = "silent";
  /** Settles when every update so far has been written. */
  written: Promise<void> = Promise.resolve();
  readonly #showsNotices: boolean;
  #isMidParagraph = false;

  constructor(client: AgentContext, capabilities: ClientCapabilities, sessionId: string, cwd: string) {
    this.client = client;
    this.sessionId = sessionId;
    this.cwd = cwd;
    this.showsTerminals = capabilities._meta?.terminal_output === true;
    this.showsForms = Boolean(capabilities.elicitation?.form);
    this.#showsNotices = Boolean(capabilities.session?.notices);
  }

  update(update: SessionUpdate): void {
    if (this.phase === "silent") return;
    // The error is ignored: a write fails only on a closed connection, whose abort signal already ends the session.
    this.written = this.client
      .notify("session/update", { sessionId: this.sessionId, update: wellFormed(update) })
      .catch(() => {});
  }

  chunk(sessionUpdate: Chunk, { text, images = [] }: Content, messageId?: string): void {
    if (text !== "") {
      this.update({ sessionUpdate, messageId, content: { type: "text", text } });
      this.#isMidParagraph = sessionUpdate === "agent_message_chunk" && !text.endsWith("\n\n");
    }
    for (const image of images) this.update({ sessionUpdate, messageId, content: { type: "image", ...image } });
  }

  /** Adds a paragraph from Tiller itself to the chat. */
  say(text: string): void {
    this.chunk("agent_message_chunk", { text: `${this.#isMidParagraph ? "\n\n" : ""}${text}\n\n` });
  }

  /** Shows a notice. Editors show one only briefly, so a replayed notice goes into the chat instead. */
  notice(severity: "info" | "warning" | "error", text: string): void {
    if (text.trim() === "") return;
    if (this.#showsNotices && this.phase === "live") this.update({ sessionUpdate: "notice", severity, title: text });
    else this.say(text);
  }
}
