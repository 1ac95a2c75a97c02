// Shows the thread's open requests to the person, and withdraws those that another client closes.
import type * as acp from "@agentclientprotocol/sdk";
import { CreateElicitationResponse } from "@agentclientprotocol/sdk";
import { reasonOf } from "../../base/failure.ts";
import type { CommandOf, Keyless } from "../../thread/commands.ts";
import type { Approval, EventOf, Question, ThreadEvent } from "../../thread/events.ts";
import { type Editor, wellFormed } from "./editor.ts";
import type { ThreadLink } from "./link.ts";

type Opened = EventOf<"request.opened">;
type Response = Keyless<CommandOf<"approve" | "deny" | "answer">>;
type Choice = [acp.PermissionOption, Response];

interface Dialog {
  opened: Opened;
  withdrawn: AbortController;
  shownIn?: "dialog" | "chat";
  isAnsweredHere?: boolean;
}

export class Dialogs {
  readonly #link: ThreadLink;
  readonly #editor: Editor;
  readonly #subjectOf: (request: Opened) => acp.ToolCallUpdate;
  readonly #open = new Map<string, Dialog>();

  constructor(link: ThreadLink, editor: Editor, subjectOf: (request: Opened) => acp.ToolCallUpdate) {
    this.#link = link;
    this.#editor = editor;
    this.#subjectOf = subjectOf;
  }

  apply(event: ThreadEvent): void {
    if (event.type === "request.opened") {
      this.#open.set(event.request, { opened: event, withdrawn: new AbortController() });
    } else if (event.type === "request.closed") {
      const dialog = this.#open.get(event.request);
      this.#open.delete(event.request);
      dialog?.withdrawn.abort();
      if (dialog && isFreeQuestion(dialog.opened) && !dialog.isAnsweredHere) this.#showAnswer(dialog, event);
    }
  }

  /** Shows the open requests that are not shown yet. Returns true if it asked a question in the chat. */
  showPending(signal: AbortSignal): boolean {
    let hasAsked = false;
    for (const dialog of this.#open.values()) {
      const { opened } = dialog;
      if (dialog.shownIn) continue;
      if (!isFreeQuestion(opened) || this.#editor.showsForms) {
        dialog.shownIn = "dialog";
        void this.#ask(dialog, AbortSignal.any([signal, dialog.withdrawn.signal]));
      } else if (!this.#open.values().some(({ shownIn }) => shownIn === "chat")) {
        dialog.shownIn = "chat";
        this.#editor.say(`${questionText(opened)}\n\n(Your next message is the answer.)`);
        hasAsked = true;
      }
    }
    return hasAsked;
  }

  /** If a question is waiting in the chat, returns a function that answers it with this text. */
  answerInChat(text: string): (() => Promise<boolean>) | undefined {
    const dialog = this.#open.values().find(({ shownIn, isAnsweredHere }) => shownIn === "chat" && !isAnsweredHere);
    if (dialog === undefined) return undefined;
    dialog.isAnsweredHere = true;
    return async () => {
      try {
        await this.#link.command({ type: "answer", request: dialog.opened.request, text });
        return true;
      } catch (error) {
        dialog.isAnsweredHere = false;
        throw error;
      }
    };
  }

  #showAnswer({ opened, shownIn }: Dialog, { request, decision, answer }: EventOf<"request.closed">): void {
    if (shownIn !== "chat") this.#editor.say(opened.title);
    if (answer === undefined) this.#editor.say(`(The question was ${decision}.)`);
    else this.#editor.chunk("user_message_chunk", { text: answer }, request);
  }

  /** Asks the person, and dismisses the request if they choose nothing. If `signal` aborts, the request stays open. */
  async #ask(dialog: Dialog, signal: AbortSignal): Promise<void> {
    const { opened } = dialog;
    const link = this.#link;
    const dismissal: Response = { type: "deny", request: opened.request, dismiss: true };
    const withdrawal = { cancellationSignal: signal, stopWaitingOnCancel: true };
    const asking = isFreeQuestion(opened) ? this.#askInForm(opened, withdrawal) : this.#askToChoose(opened, withdrawal);
    const response = await asking.catch(() => undefined);
    if (signal.aborted) return;
    dialog.isAnsweredHere = true;
    for (const command of response ? [response, dismissal] : [dismissal]) {
      const reason = await link.inOrder(() => link.command(command)).then(() => undefined, reasonOf);
      // A conflict means that another client answered first.
      if (reason === undefined || reason.code === "conflict") return;
      this.#editor.notice("error", reason.message);
    }
  }

  async #askToChoose(opened: Opened, withdrawal: acp.SendRequestOptions): Promise<Response | undefined> {
    const { request } = opened;
    const toolCall = this.#subjectOf(opened);
    const choices: Choice[] =
      opened.kind === "approval"
        ? approvalChoices(opened, toolCall.content !== undefined)
        : (opened.options ?? []).map((text, index) => [
            { optionId: `option-${index + 1}`, name: text, kind: "allow_once" },
            { type: "answer", request, text },
          ]);
    if (choices.length === 0) return undefined;
    const { client, sessionId } = this.#editor;
    const question: acp.RequestPermissionRequest = { sessionId, toolCall, options: choices.map(([option]) => option) };
    const { outcome } = await client.request("session/request_permission", wellFormed(question), withdrawal);
    if (outcome.outcome !== "selected") return undefined;
    return choices.find(([{ optionId }]) => optionId === outcome.optionId)?.[1];
  }

  async #askInForm(opened: Opened & Question, withdrawal: acp.SendRequestOptions): Promise<Response | undefined> {
    const { client, sessionId } = this.#editor;
    const given = (name: string) => (typeof opened.input?.[name] === "string" ? opened.input[name] : undefined);
    const answer = { type: "string", title: "Answer", description: given("placeholder"), default: given("prefill") };
    const requestedSchema = { type: "object" as const, properties: { answer }, required: ["answer"] };
    const message = questionText(opened);
    const form: acp.CreateElicitationRequest = { mode: "form", sessionId, message, requestedSchema };
    const response = await client.request("elicitation/create", wellFormed(form), withdrawal);
    const text = CreateElicitationResponse.isAccept(response) ? response.content?.answer : undefined;
    if (typeof text !== "string") return undefined;
    return { type: "answer", request: opened.request, text };
  }
}

/** Returns an approval's buttons. A call shown as a terminal has no place for `why`, so the Allow button shows it. */
function approvalChoices({ request, rule, why }: Opened & Approval, showsWhy: boolean): Choice[] {
  const choice = (optionId: string, name: string, kind: acp.PermissionOption["kind"], response: Response): Choice => [
    { optionId, name, kind },
    response,
  ];
  const always: Response = { type: "approve", request, always: true };
  return [
    choice("allow", showsWhy ? "Allow" : `Allow (${why})`, "allow_once", { type: "approve", request }),
    ...(rule ? [choice("always", `Always allow ${rule} in this folder`, "allow_always", always)] : []),
    choice("reject", "Reject", "reject_once", { type: "deny", request }),
  ];
}

function isFreeQuestion(request: Opened): request is Opened & Question {
  return request.kind === "question" && !request.onlyOptions;
}

function questionText({ title, options = [] }: Question): string {
  return [title, options.map((option, index) => `${index + 1}. ${option}`).join("\n")].join("\n\n").trim();
}
