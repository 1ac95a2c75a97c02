// The rules for a person's reply to an approval or a question.

import { Failure } from "../../base/failure.ts";
import type { CommandOf, Replies } from "../commands.ts";
import type { Verdict } from "../events.ts";
import { checkMessage } from "../limits.ts";
import { type OpenRequest, shortId } from "../state.ts";
import type { Draft } from "./draft.ts";

type Response = CommandOf<"approve" | "deny" | "answer">;

export function closeRequest(draft: Draft, command: Response): Replies[Response["type"]] {
  const thread = shortId(draft.state.id);
  const open = (draft.state.turn?.requests ?? []).filter(({ id }) => id === (command.request ?? id));
  const request = open.find(({ question }) => command.type === "deny" || !question === (command.type === "approve"));
  if (request === undefined) {
    const what = command.request ? `Request ${command.request} is not open` : "No request is open";
    const missing = `${what} in thread ${thread}. It may have been answered elsewhere.`;
    const other =
      command.type === "approve"
        ? `The agent asks a question. Reply with: tiller answer ${thread} TEXT`
        : `The agent asks for approval. Reply with: tiller approve ${thread}   or: tiller deny ${thread}`;
    throw new Failure("conflict", open.length > 0 ? other : missing);
  }
  const verdict = verdictOf(command, request);
  draft.emit({ type: "request.closed", request: request.id, ...verdict });
  return { request: request.id, remembered: verdict.remembered };
}

function verdictOf(command: Response, { question, rule }: OpenRequest): Verdict {
  switch (command.type) {
    case "approve":
      if (command.always && rule === undefined) {
        throw new Failure("usage", "No rule describes this request exactly, so it can only be approved once.");
      }
      return { decision: "approved", remembered: command.always ? rule : undefined };
    case "deny":
      return { decision: command.dismiss || question ? "dismissed" : "denied", note: command.note };
    case "answer": {
      const { options = [], onlyOptions } = question ?? {};
      const option = findOption(options, command.text);
      if (option === undefined && onlyOptions) {
        throw new Failure("usage", `The answer must be one of these, or its number: ${options.join(", ")}`);
      }
      if (option === undefined) checkMessage(command.text);
      return { decision: "answered", answer: option ?? command.text };
    }
  }
}

/** Matches an option by its text first, and only then by its number, since an option may itself be a number. */
export function findOption(options: string[], text: string): string | undefined {
  const wanted = text.trim().toLowerCase();
  return (
    options.find((option) => option === text) ??
    options.find((option) => option.trim().toLowerCase() === wanted) ??
    (/^[1-9]\d*$/.test(wanted) ? options[Number(wanted) - 1] : undefined)
  );
}
