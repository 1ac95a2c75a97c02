// Waits for a thread, and describes its state to the calling agent.

import type { Api, ThreadView } from "../../api/api.ts";
import { shortId } from "../../thread/state.ts";
import { answerText, foldAnswer, NO_ANSWER } from "../../thread/view/answer.ts";
import { oneLine } from "../cli/display/output.ts";
import type { McpCaller } from "./caller.ts";
import { MAX_PAGE_CHARACTERS } from "./read.ts";

const MAX_REQUEST_CHARACTERS = 500;

/** Returns the thread once it is idle or waiting, or as it is when the signal aborts. */
export async function waitWhileRunning(api: Api, first: ThreadView, signal: AbortSignal): Promise<ThreadView> {
  if (first.state !== "running") return first;
  for await (const updates of api.subscribe(first.id, { after: first.seq, follow: true, signal })) {
    if (!updates.some(({ type }) => type === "turn.ended" || type === "request.opened")) continue;
    // A queued turn starts in the commit that ends the last one, so the thread never looks idle between them.
    const view = await api.view(first.id);
    if (view.state !== "running") return view;
  }
  return api.view(first.id);
}

export async function describeThread(view: ThreadView, caller: McpCaller): Promise<object> {
  const { state, turn, pausedUntil, queued, agent } = view;
  const thread = shortId(view.id);
  const known = { thread, agent, state };
  if (state === "running") {
    const waitsForQuotaUntil = pausedUntil && new Date(pausedUntil).toISOString();
    return { ...known, waitsForQuotaUntil, next: "It is not done. Call wait_for_thread again, now or later." };
  }
  if (state === "waiting") {
    const requests = view.requests.map((request) => requestOf(request, thread));
    const next = "It waits for a person, and you cannot reply for them. Tell the user what it asks and what to run.";
    return { ...known, requests, next };
  }
  if (turn?.ending === undefined) return { ...known, next: "It has had no message yet." };

  const { outcome, reason } = turn.ending;
  const words = await readAnswer(caller, view.id, turn.seq);
  const shown = words.slice(0, MAX_PAGE_CHARACTERS).toWellFormed();
  const advice = [
    outcome !== "completed" && "The work is not finished. See how far it got with read_thread; send_message goes on.",
    shown.length < words.length && `That is the start of ${words.length} characters. read_thread has them all.`,
    queued > 0 && `Unread messages are held until the user runs: tiller resume ${thread}`,
  ];
  return {
    ...known,
    outcome,
    reason,
    [outcome === "completed" ? "answer" : "lastWords"]: shown,
    next: advice.filter(Boolean).join(" ") || undefined,
  };
}

function requestOf(request: ThreadView["requests"][number], thread: string): object {
  const brief = (text: string) => oneLine(text, MAX_REQUEST_CHARACTERS);
  const { kind, title } = request;
  // The commands name the request, so that one that is run late cannot reply to a newer request.
  const which = `${thread} --request ${request.request}`;
  const refuse = `tiller deny ${which}`;
  if (request.kind === "question") {
    const options = request.options?.map(brief);
    return { kind, title: brief(title), options, userRuns: [`tiller answer ${which} TEXT`, refuse] };
  }
  const userRuns = [`tiller approve ${which}`, refuse];
  return { kind, title: brief(request.command ?? title), why: brief(request.why), userRuns };
}

async function readAnswer(caller: McpCaller, thread: string, turnSeq: number): Promise<string> {
  let answer = NO_ANSWER;
  for await (const event of caller.events(thread, turnSeq)) {
    if (event.type === "turn.ended") break;
    answer = foldAnswer(answer, event);
  }
  return answerText(answer);
}
