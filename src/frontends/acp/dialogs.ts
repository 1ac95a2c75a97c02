// Puts the thread's open requests to the person, and takes back those that are closed elsewhere.
import {
  type CreateElicitationRequest,
  CreateElicitationResponse,
  type PermissionOption,
  type RequestPermissionRequest,
  type ToolCallUpdate,
} from "@agentclientprotocol/sdk";
import { reasonOf } from "../../base/failure.ts";
import type { CommandOf } from "../../thread/commands.ts";
import type { Approval, EventOf, Question, ThreadEvent } from "../../thread/events.ts";
import { type Editor, wellFormed } from "./editor.ts";
import type { ThreadLink } from "./link.ts";

type Opened = EventOf<"request.opened">;
type Response = CommandOf<"approve" | "deny" | "answer">;
type Choice = [PermissionOption, Response];

interface Dialog {
  opened: Opened;
  withdrawn: AbortController;
  place?: "dialog" | "chat";
  isAnsweredHere?: boolean;
}

export class Dialogs {
  readonly #link: ThreadLink;
  readonly #editor: Editor;
  readonly #subjectOf: (request: Opened) => ToolCallUpdate;
  readonly #open = new Map<string, Dialog>();

  constructor(link: ThreadLink, editor: Editor, subjectOf: (request: Opened) => ToolCallUpdate) {
    this.#link = link;
    this.#editor = editor;
    this.#subjectOf = subjectOf;
  }

  take(event: ThreadEvent): void {
    if (event.type === "request.opened") {
      this.#open.set(event.request, { opened: event, withdrawn: new AbortController() });
    } else if (event.type === "request.closed") {
      const dialog = this.#open.get(event.request);
      this.#open.delete(event.request);
      dialog?.withdrawn.abort();
      if (dialog && isFreeQuestion(dialog.opened) && !dialog.isAnsweredHere) this.#retell(dialog, event);
    }
  }

  /** Raises what is open and not yet shown. Says whether it asked a question in the chat. */
  raise(signal: AbortSignal): boolean {
    let hasAsked = false;
    for (const dialog of this.#open.values()) {
      const { opened } = dialog;
      if (dialog.place) continue;
      if (!isFreeQuestion(opened) || this.#editor.showsForms) {
        dialog.place = "dialog";
        void this.#ask(dialog, AbortSignal.any([signal, dialog.withdrawn.signal]));
      } else if (!this.#open.values().some(({ place }) => place === "chat")) {
        dialog.place = "chat";
        this.#editor.say(`${wordsOf(opened)}\n\n(Your next message is the answer.)`);
        hasAsked = true;
      }
    }
    return hasAsked;
  }

  /** If a question waits in the chat, what gives it this answer. */
  answerInChat(text: string): (() => Promise<boolean>) | undefined {
    const dialog = this.#open.values().find(({ place, isAnsweredHere }) => place === "chat" && !isAnsweredHere);
    if (dialog === undefined) return undefined;
    dialog.isAnsweredHere = true;
    return async () => {
      try {
        await this.#link.command({ type: "answer", key: this.#link.newKey(), request: dialog.opened.request, text });
        return true;
      } catch (error) {
        dialog.isAnsweredHere = false;
        throw error;
      }
    };
  }

  #retell({ opened, place }: Dialog, { request, decision, answer }: EventOf<"request.closed">): void {
    if (place !== "chat") this.#editor.say(opened.title);
    if (answer === undefined) this.#editor.say(`(The question was ${decision}.)`);
    else this.#editor.chunk("user_message_chunk", { text: answer }, request);
  }

  /** Anything but a clear choice dismisses the request. An editor that has gone leaves it open for another client. */
  async #ask(dialog: Dialog, signal: AbortSignal): Promise<void> {
    const { opened } = dialog;
    const link = this.#link;
    const dismissal: Response = { type: "deny", key: link.newKey(), request: opened.request, dismiss: true };
    const asking = isFreeQuestion(opened) ? this.#askInForm(opened, signal) : this.#askToChoose(opened, signal);
    const response = await asking.catch(() => undefined);
    if (signal.aborted) return;
    dialog.isAnsweredHere = true;
    for (const command of response ? [response, dismissal] : [dismissal]) {
      const reason = await link.inOrder(() => link.command(command)).then(() => undefined, reasonOf);
      // In a conflict, another client was quicker.
      if (reason === undefined || reason.code === "conflict") return;
      this.#editor.notice("error", reason.message);
    }
  }

  async #askToChoose(opened: Opened, cancellationSignal: AbortSignal): Promise<Response | undefined> {
    const to = { key: this.#link.newKey(), request: opened.request };
    const toolCall = this.#subjectOf(opened);
    const choices: Choice[] =
      opened.kind === "approval"
        ? approvalChoices(opened, toolCall.content !== undefined, to)
        : (opened.options ?? []).map((text, index) => [
            { optionId: `option-${index + 1}`, name: text, kind: "allow_once" },
            { type: "answer", ...to, text },
          ]);
    if (choices.length === 0) return undefined;
    const { client, sessionId } = this.#editor;
    const { outcome } = await client.request(
      "session/request_permission",
      wellFormed<RequestPermissionRequest>({
        sessionId,
        toolCall,
        options: choices.map(([option]) => option),
      }),
      { cancellationSignal, stopWaitingOnCancel: true },
    );
    if (outcome.outcome !== "selected") return undefined;
    return choices.find(([{ optionId }]) => optionId === outcome.optionId)?.[1];
  }

  async #askInForm(opened: Opened & Question, cancellationSignal: AbortSignal): Promise<Response | undefined> {
    const { client, sessionId } = this.#editor;
    const given = (name: string) => (typeof opened.input?.[name] === "string" ? opened.input[name] : undefined);
    const answer = { type: "string", title: "Answer", description: given("placeholder"), default: given("prefill") };
    const requestedSchema = { type: "object" as const, properties: { answer }, required: ["answer"] };
    const response = await client.request(
      "elicitation/create",
      wellFormed<CreateElicitationRequest>({ mode: "form", sessionId, message: wordsOf(opened), requestedSchema }),
      { cancellationSignal, stopWaitingOnCancel: true },
    );
    const text = CreateElicitationResponse.isAccept(response) ? response.content?.answer : undefined;
    if (typeof text !== "string") return undefined;
    return { type: "answer", key: this.#link.newKey(), request: opened.request, text };
  }
}

/** A call that is shown as a terminal has no other place to say that it would leave the sandbox. */
function approvalChoices({ rule, why }: Approval, showsWhy: boolean, to: { key: string; request: string }): Choice[] {
  const choice = (optionId: string, name: string, kind: PermissionOption["kind"], response: Response): Choice => [
    { optionId, name, kind },
    response,
  ];
  const always: Response = { type: "approve", ...to, always: true };
  return [
    choice("allow", showsWhy ? "Allow" : `Allow (${why})`, "allow_once", { type: "approve", ...to }),
    ...(rule ? [choice("always", `Always allow ${rule} in this folder`, "allow_always", always)] : []),
    choice("reject", "Reject", "reject_once", { type: "deny", ...to }),
  ];
}

function isFreeQuestion(request: Opened): request is Opened & Question {
  return request.kind === "question" && !request.onlyOptions;
}

function wordsOf({ title, options = [] }: Question): string {
  return [title, options.map((option, index) => `${index + 1}. ${option}`).join("\n")].join("\n\n").trim();
}
