// Answers the dialogs of pi's extensions. A dialog that cannot be shown to a person is cancelled, never approved.

import * as z from "zod";
import { type JsonObject, parseObject } from "../../base/json.ts";
import type { AgentLink } from "../outside/protocol.ts";
import type { Recorder } from "../outside/recorder.ts";
import { jsonObject, listOf, maybe, text } from "../outside/tolerant.ts";
import { ALLOW, CALL_DIALOG } from "./extension.ts";
import { piCall } from "./tools.ts";

const SHOWN_FIELDS = ["method", "title", "message", "options", "placeholder", "prefill"];
const CANCELLED = { cancelled: true };

const callSchema = z.object({ id: z.string().min(1), name: text, arguments: jsonObject.catch({}) });
const dialogSchema = z.object({
  id: z.string().min(1),
  method: text,
  title: text,
  message: text,
  options: listOf(z.string()),
  placeholder: text,
  prefill: text,
  timeout: maybe(z.number().positive()),
});
type Dialog = z.infer<typeof dialogSchema>;

export async function takeDialog({ process, recorder, system }: AgentLink, frame: JsonObject): Promise<void> {
  const dialog = dialogSchema.safeParse(frame).data;
  if (dialog === undefined) return;
  const answer = (work: () => Promise<object>) =>
    process.runDetached(async () => process.send({ type: "extension_ui_response", id: dialog.id, ...(await work()) }));

  const call = dialog.title === CALL_DIALOG ? callSchema.safeParse(parseObject(dialog.placeholder)).data : undefined;
  if (call) {
    await recorder.calls.request(call.id, piCall(call.name, call.arguments));
    return answer(async () => {
      const permission = await recorder.calls.permit(call.id);
      return { value: permission.isAllowed ? ALLOW : permission.words };
    });
  }
  if (dialog.method === "notify") await recorder.notice(dialog.message || "Pi notification");
  answer(async () => {
    // pi stops waiting when the dialog's timeout passes, so the request to the person is withdrawn then.
    const timeout = new AbortController();
    const cancel = dialog.timeout ? system.clock.after(dialog.timeout, () => timeout.abort()) : undefined;
    const input = Object.fromEntries(Object.entries(frame).filter(([name]) => SHOWN_FIELDS.includes(name)));
    return askPerson(recorder, dialog, input, timeout.signal)
      .catch(() => CANCELLED)
      .finally(cancel);
  });
}

async function askPerson(recorder: Recorder, dialog: Dialog, input: JsonObject, timeout: AbortSignal): Promise<object> {
  const { method, message, options, prefill } = dialog;
  const title = dialog.title || `Pi ${method}`;
  if (method === "confirm") {
    const why = message || "an extension asks";
    const { decision } = await recorder.ask({ kind: "approval", title, why, input }, timeout);
    return decision === "approved" || decision === "denied" ? { confirmed: decision === "approved" } : CANCELLED;
  }
  const isChoice = method === "select" && options.length > 0;
  if (!isChoice && method !== "input" && method !== "editor") return CANCELLED;
  const question = isChoice ? { title, options, onlyOptions: true } : { title: `${title}\n${prefill}`.trim() };
  const { answer } = await recorder.ask({ kind: "question", ...question, input }, timeout);
  return answer === undefined ? CANCELLED : { value: answer };
}
