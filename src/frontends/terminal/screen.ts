// The whole screen, and what each key does.
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { type Component, Editor, isKeyRelease, type KeyId, matchesKey, type TUI } from "@earendil-works/pi-tui";
import { Failure, messageOf } from "../../base/failure.ts";
import type { Delivery } from "../../thread/events.ts";
import { projectOf } from "../../thread/state.ts";
import type { ItemOf } from "../../thread/view/live-view.ts";
import { withFiles } from "../cli/attachments.ts";
import { oneLine, visible } from "../cli/display/output.ts";
import { tilde } from "../cli/folders.ts";
import type { Ports } from "../cli/ports.ts";
import { answerIn } from "../cli/prompt.ts";
import type { CommandContext } from "./command-context.ts";
import { COMMANDS, commandIn } from "./commands.ts";
import { completion, mentionsIn } from "./completion.ts";
import type { InputHistory } from "./history.ts";
import { type Choice, Picker, type PickOptions } from "./picker.ts";
import { Scrollback } from "./scrollback.ts";
import { SPIN_MS, statusLine, workLines } from "./status.ts";
import { bold, dim, EDITOR_THEME, red, wrap, yellow } from "./theme.ts";
import { type HostLink, ThreadSession } from "./thread-session.ts";
import { noteUntrusted, pendingReview } from "./trust.ts";

const IMAGE_NAME = /\.(png|jpe?g|gif|webp)$/i;
const LEAVE_HINT = "Ctrl+C again leaves. The work goes on; Esc would stop it.";

export class Screen implements Component, CommandContext {
  readonly api: HostLink["api"];
  seat: ThreadSession;
  isHostAway = false;
  readonly #closed = Promise.withResolvers<void>();
  readonly #tui: TUI;
  readonly #ports: Ports;
  readonly #link: HostLink;
  readonly #history: InputHistory;
  readonly #editor: Editor;
  readonly #spinner = setInterval(() => this.seat.view.activity === "running" && this.#tui.requestRender(), SPIN_MS);
  #transcript: Scrollback;
  #picker: Component | undefined;
  /** Shown until the next key. */
  #hint: { text: string; colour: typeof dim } | undefined;
  /** The request on the screen, and the one that was there when the draft was begun. Only that one can it answer. */
  #shown: ItemOf<"request"> | undefined;
  #answering: ItemOf<"request"> | undefined;
  #title = "";

  constructor(tui: TUI, ports: Ports, link: HostLink, seat: ThreadSession, history: InputHistory) {
    this.#history = history;
    this.#tui = tui;
    this.#ports = ports;
    this.#link = link;
    this.api = link.api;
    this.seat = seat;
    this.#transcript = this.#transcriptFor(seat);
    this.#editor = new Editor(tui, EDITOR_THEME, { paddingX: 1, autocompleteMaxVisible: 8 });
    this.#editor.onSubmit = (text) => this.#submit(text, "steer");
    this.#editor.setAutocompleteProvider(
      completion({
        commands: () => [
          ...COMMANDS,
          ...(this.seat.offer?.commands ?? []).filter(({ name }) => !commandIn(`/${name}`)),
        ],
        files: () => ports.filesIn(this.seat.cwd),
      }),
    );
    for (const text of history.load()) this.#editor.addToHistory(text);
    tui.addChild(this);
    tui.setFocus(this.#editor);
    tui.addInputListener((data) => (this.#picker || isKeyRelease(data) ? undefined : { consume: this.#onKey(data) }));
  }

  get closed(): Promise<void> {
    return this.#closed.promise;
  }

  readonly newKey = () => this.#ports.newKey();

  readonly say = (text: string) => {
    this.#transcript.say(text);
    this.#tui.requestRender();
  };

  readonly pick = async <T>(title: string, choices: Choice<T>[], options?: PickOptions) => {
    const picker = new Picker(title, choices, options);
    this.#focus(picker);
    return picker.chosen.finally(() => this.#focus(undefined));
  };

  readonly offerDraft = (text: string) => {
    this.#editor.setText([visible(text), this.#editor.getExpandedText()].filter(Boolean).join("\n\n"));
    this.#answering = undefined;
  };

  async open(thread?: string): Promise<void> {
    const { view, cwd, chosen } = this.seat;
    const next = thread
      ? await ThreadSession.at(this.#link, thread)
      : new ThreadSession(this.#link, { cwd: projectOf(view.state) || cwd, ...chosen });
    const review = await pendingReview(this.api, next);
    this.seat.leave();
    if (next.id) this.#link.onVisit(next.id);
    this.seat = next;
    this.#transcript = this.#transcriptFor(next);
    if (review) noteUntrusted(this, review);
    this.#tui.requestRender(true);
  }

  quit(): void {
    clearInterval(this.#spinner);
    this.#closed.resolve();
  }

  /** Shows what goes wrong in it, and `meanwhile` until it is done. */
  async attempt<T>(work: () => T, meanwhile?: string): Promise<Awaited<T> | undefined> {
    const hint = meanwhile === undefined ? undefined : { text: meanwhile, colour: dim };
    this.#hint = hint ?? this.#hint;
    try {
      return await work();
    } catch (error) {
      this.#hint = { text: messageOf(error), colour: red };
      return undefined;
    } finally {
      if (this.#hint === hint) this.#hint = undefined;
      this.#tui.requestRender();
    }
  }

  invalidate(): void {
    this.#transcript.invalidate();
  }

  render(width: number): string[] {
    const { seat } = this;
    void seat.describe();
    this.#signal(seat.view.requests[0]);
    const answers = this.#shown && (this.#editor.getText() === "" || this.#answering === this.#shown);
    this.#editor.borderColor = answers ? yellow : dim;
    const hint = this.isHostAway ? { text: "The host is away. Trying again…", colour: yellow } : this.#hint;
    const aside = this.#shown && !answers ? "This draft was begun before the request, so it goes as a message." : "";
    return this.#transcript
      .render(width)
      .concat(
        workLines(seat, width),
        aside ? wrap(dim(aside), width) : [],
        hint && !this.#picker ? wrap(hint.colour(visible(hint.text)), width) : [],
        (this.#picker ?? this.#editor).render(width),
        statusLine(seat, width),
      );
  }

  /** What stays in the terminal afterwards. */
  lastLook(): Component {
    return this.#transcript;
  }

  /** The window's title and the bell, for a person who is looking elsewhere. */
  #signal(request: ItemOf<"request"> | undefined): void {
    const { terminal } = this.#tui;
    if (request && request.id !== this.#shown?.id) terminal.write("\x07");
    this.#shown = request;
    const { activity, state } = this.seat.view;
    const title = `${{ idle: "", running: "● ", waiting: "? " }[activity]}${oneLine(state.title, 60) || "tiller"}`;
    if (title !== this.#title) terminal.setTitle(title);
    this.#title = title;
  }

  /** Says whether the key is used up. */
  #onKey(data: string): boolean {
    const editor = this.#editor;
    const is = (...keys: KeyId[]) => keys.some((key) => matchesKey(data, key));
    const [isEmpty, wasLeaving] = [editor.getText() === "", this.#hint?.text === LEAVE_HINT];
    const isBusy = this.seat.view.activity !== "idle" || this.seat.sending.size > 0;
    this.#hint = undefined;
    if (isEmpty) this.#answering = this.#shown;

    if (is("escape") && !editor.isShowingAutocomplete()) {
      if (!this.seat.cancelPending() && isBusy)
        void this.attempt(() => this.seat.command({ type: "stop" }), "Stopping…");
    } else if (is("alt+enter", "ctrl+q")) {
      const text = editor.getExpandedText().trim();
      editor.setText("");
      this.#submit(text, "queue");
    } else if (is("ctrl+c") && !isEmpty) editor.setText("");
    else if (is("ctrl+c") && isBusy && !wasLeaving) this.#hint = { text: LEAVE_HINT, colour: dim };
    else if (is("ctrl+c", "ctrl+d") && isEmpty) this.quit();
    else if (is("ctrl+o")) this.#transcript.toggleFolding();
    else if (is("shift+tab")) void this.attempt(() => commandIn("/mode")?.(this));
    else if (is("ctrl+z")) this.#suspend();
    else return false;
    this.#tui.requestRender();
    return true;
  }

  #submit(text: string, delivery: Delivery): void {
    if (text === "") return;
    const command = commandIn(text);
    const request = delivery === "steer" && !command ? this.#answering?.request : undefined;
    if (!request) this.#editor.addToHistory(text);
    // A message is saved once the log has it.
    if (command) this.#history.add(text, this.seat.id);
    if (command) return void this.attempt(() => command(this), "One moment…");
    const { seat } = this;
    const deliver = async () => {
      if (request) {
        const answer = answerIn(text, request);
        if (answer === undefined) throw new Failure("usage", "That is not one of the choices.");
        return seat.command({ ...answer, request: request.request });
      }
      // The agent reads a text file by itself, but it cannot look at an image in every mode.
      const paths = mentionsIn(text).map((path) => resolve(seat.cwd, path));
      const images = paths.filter((path) => IMAGE_NAME.test(path) && existsSync(path));
      return seat.send(images.length > 0 ? await withFiles(text, images) : { text }, delivery);
    };
    void this.attempt(() =>
      deliver().catch((error) => {
        // An answer that came too late may be meant as a message. A mistyped one may not.
        if (!request || !seat.view.requests.some((open) => open.request === request)) this.offerDraft(text);
        throw error;
      }),
    );
  }

  #focus(picker: Component | undefined): void {
    this.#picker = picker;
    this.#tui.setFocus(picker ?? this.#editor);
    this.#tui.requestRender();
  }

  #suspend(): void {
    this.#tui.stop();
    // This returns when the shell continues the process, or at once if there is no shell to do that.
    process.kill(0, "SIGTSTP");
    this.#tui.start();
    this.#tui.requestRender(true);
  }

  #transcriptFor({ view, cwd }: ThreadSession): Scrollback {
    const transcript = new Scrollback(view);
    transcript.say(`${bold("Tiller")} ${dim(`· ${visible(tilde(cwd))} · /help lists the keys`)}`, 0);
    return transcript;
  }
}
