// A session is one thread in one editor. It follows the log, and passes events to the transcript, dialogs and prompts.
import { setImmediate } from "node:timers/promises";
import type { PromptResponse, SessionConfigOption, SessionModeState } from "@agentclientprotocol/sdk";
import { reasonOf } from "../../base/failure.ts";
import type { Content, Target, ThreadEvent } from "../../thread/events.ts";
import { fold } from "../../thread/fold.ts";
import { EMPTY_THREAD } from "../../thread/state.ts";
import { isEvent, type Update } from "../../thread/view/previews.ts";
import { Dialogs } from "./dialogs.ts";
import type { Editor } from "./editor.ts";
import { errorFor } from "./errors.ts";
import type { ThreadLink } from "./link.ts";
import { askAgent, changeFor, configOptionsFor, type EditorAgentOptions, modesFor } from "./options.ts";
import { heldNotice, Prompts } from "./prompts.ts";
import { commandsOf, ownCommandIn } from "./slash.ts";
import { EditorTranscript } from "./transcript.ts";

export interface Choices {
  modes: SessionModeState;
  configOptions: SessionConfigOption[];
}

/** A view holds what the editor has been shown since it last opened the session. */
interface View {
  transcript: EditorTranscript;
  dialogs: Dialogs;
  left: AbortController;
  signal: AbortSignal;
  isFollowing: boolean;
}

export class EditorSession {
  readonly link: ThreadLink;
  readonly prompts: Prompts;
  readonly #editor: Editor;
  readonly #connection: AbortSignal;
  #agentOptions: EditorAgentOptions;
  #asking: { agent: string; done: Promise<void> } | undefined;
  #view: View;
  /** The last `seq` given to `prompts`. Reopening the session rereads the log, and they must not get an event twice. */
  #newest = 0;

  constructor(link: ThreadLink, editor: Editor, agentOptions: EditorAgentOptions, connection: AbortSignal) {
    this.link = link;
    this.prompts = new Prompts(link, editor);
    this.#editor = editor;
    this.#agentOptions = agentOptions;
    this.#connection = connection;
    this.#view = this.#newView();
  }

  /** Reads the log so far. Live updates begin after the caller's reply, which gives the editor the session's id. */
  async open(phase: "silent" | "replay"): Promise<Choices> {
    const { link } = this;
    if (phase === "silent" && this.#editor.phase === "live") this.follow();
    else {
      this.leave();
      const view = this.#newView();
      this.#view = view;
      this.#editor.phase = phase;
      link.state = EMPTY_THREAD;
      await this.#read(view, false);
      void setImmediate().then(() => this.#goLive(view));
    }
    return {
      modes: modesFor(link.state.target, this.#agentOptions),
      configOptions: configOptionsFor(link.state.target, this.#agentOptions),
    };
  }

  prompt(content: Content): Promise<PromptResponse> {
    const command = ownCommandIn(content.text);
    const act = command ? () => command.run(this.link, this.#editor) : this.#view.dialogs.answerInChat(content.text);
    const answer = act ? this.prompts.runAsPrompt(act) : this.prompts.prompt(content);
    this.follow();
    return answer;
  }

  async choose(id: string, value: string | boolean): Promise<SessionConfigOption[]> {
    const { link } = this;
    const { target } = await link.inOrder(async () => {
      // The host is asked, since `link.state` may not have the latest model yet, and the thinking levels depend on it.
      const { agent, model, thinking, mode } = await link.api.view(link.id);
      const current: Target = {
        agent: agent ?? undefined,
        model: model ?? undefined,
        thinking: thinking ?? undefined,
        mode: mode ?? undefined,
      };
      const change = changeFor(current, this.#agentOptions, id, value);
      // A thread that has not run may have no agent yet. It gets the agent whose options the person chose from.
      const target = { agent: agent ? undefined : this.#agentOptions.agent, ...change };
      return link.command({ type: "switch", target });
    });
    if (target.agent) await this.#loadOptions(target.agent);
    this.follow();
    return configOptionsFor(target, this.#agentOptions);
  }

  async cancel(): Promise<void> {
    await this.prompts.cancel(true).catch((error) => this.#editor.notice("error", reasonOf(error).message));
  }

  /** Stops following the log. The thread goes on, and its open requests stay open. */
  leave(): void {
    this.#view.left.abort();
  }

  /** Subscribes to the log if not yet subscribed. A stopped host stays stopped until the person's action calls this. */
  follow(): void {
    const view = this.#view;
    if (view.isFollowing || this.#editor.phase !== "live") return;
    view.isFollowing = true;
    this.#read(view, true).then(
      () => {
        view.isFollowing = false;
        if (this.prompts.isWaiting && !view.signal.aborted) this.follow();
      },
      (error) => {
        view.isFollowing = false;
        if (view.signal.aborted) return;
        if (this.prompts.isWaiting) this.prompts.answerAll(errorFor(reasonOf(error)));
        else this.#editor.notice("error", reasonOf(error).message);
      },
    );
  }

  #newView(): View {
    const { link } = this;
    const transcript = new EditorTranscript(this.#editor, link.newKey, (id) => this.prompts.isOwn(id));
    const dialogs = new Dialogs(link, this.#editor, (request) => transcript.calls.subjectOf(request));
    const left = new AbortController();
    return { transcript, dialogs, left, signal: AbortSignal.any([left.signal, this.#connection]), isFollowing: false };
  }

  #goLive(view: View): void {
    if (view.signal.aborted) return;
    const editor = this.#editor;
    const { title, inbox } = this.link.state;
    editor.phase = "live";
    this.#showCommands();
    if (title !== "") this.#showActivity();
    if (this.#agentOptions.problem) editor.notice("warning", this.#agentOptions.problem.message);
    const held = inbox.filter(({ place }) => place === "held").length;
    if (held > 0) editor.notice("info", heldNotice(held));
    this.#showDialogs(view);
    this.follow();
  }

  async #read(view: View, follow: boolean): Promise<void> {
    const { link } = this;
    const { signal } = view;
    for await (const updates of link.api.subscribe(link.id, { after: link.state.seq, follow, signal })) {
      for (const update of updates) {
        if (signal.aborted) return;
        // The SDK writes a prompt's answer a few microtasks later. Waiting keeps it ahead of the next turn's updates.
        if (this.#apply(view, update)) await setImmediate();
      }
      if (follow && !signal.aborted) this.#showDialogs(view);
      // This is back-pressure: with a slow editor, unsent updates stay in the log and not in this process's memory.
      await this.#editor.written;
    }
  }

  /** Shows one update in the editor. Returns true if it answered a prompt. */
  #apply({ transcript, dialogs }: View, update: Update): boolean {
    if (!isEvent(update)) {
      transcript.preview(update);
      return false;
    }
    this.link.state = fold(this.link.state, update);
    transcript.apply(update);
    dialogs.apply(update);
    if (this.#editor.phase === "live") this.#showChange(update);
    if (update.seq <= this.#newest) return false;
    this.#newest = update.seq;
    return this.prompts.apply(update);
  }

  #showDialogs({ dialogs, signal }: View): void {
    if (dialogs.showPending(signal)) this.prompts.endOneForAnswer();
  }

  #showChange(event: ThreadEvent): void {
    if (event.type === "turn.started" || event.type === "turn.ended") this.#showActivity();
    if (event.type !== "thread.configured") return;
    if (event.mode) this.#editor.update({ sessionUpdate: "current_mode_update", currentModeId: event.mode });
    if (event.agent !== undefined && event.agent !== this.#agentOptions.agent)
      void this.#loadOptions(event.agent).then(() => this.#showOptions());
    else this.#showOptions();
  }

  /** Fetches a new agent's options. `choose` and the resulting event both call this, and share one request. */
  #loadOptions(agent: string): Promise<void> {
    if (agent === (this.#asking?.agent ?? this.#agentOptions.agent)) return this.#asking?.done ?? Promise.resolve();
    const done = askAgent(this.link.api, this.#editor.cwd, agent).then((agentOptions) => {
      if (this.#asking?.done !== done) return;
      this.#agentOptions = agentOptions;
      if (!this.#view.signal.aborted) this.#showCommands();
    });
    this.#asking = { agent, done };
    return done;
  }

  #showCommands(): void {
    const availableCommands = commandsOf(this.#agentOptions);
    this.#editor.update({ sessionUpdate: "available_commands_update", availableCommands });
  }

  #showOptions(): void {
    const configOptions = configOptionsFor(this.link.state.target, this.#agentOptions);
    this.#editor.update({ sessionUpdate: "config_option_update", configOptions });
  }

  #showActivity(): void {
    const { title, updatedAt, inbox, turn } = this.link.state;
    this.#editor.update({
      sessionUpdate: "session_info_update",
      title: title || undefined,
      updatedAt: new Date(updatedAt).toISOString(),
      _meta: { tiller: { queueDepth: inbox.length, running: turn !== undefined } },
    });
  }
}
