// Passes each preview and event to the `EditorToolCall` that it belongs to.

import { homedir } from "node:os";
import { resolve } from "node:path";
import type { ToolCallUpdate } from "@agentclientprotocol/sdk";
import { expandHome } from "../../base/environment.ts";
import type { EventOf, ThreadEvent, ToolCall, ToolKind } from "../../thread/events.ts";
import { type PreviewUpdate, parseArgumentsItem } from "../../thread/view/previews.ts";
import { type CallHeading, EditorToolCall } from "./call.ts";
import type { Editor } from "./editor.ts";

/** A preview has only the tool's name, so the kind is guessed from that. The call's event corrects the guess. */
const KINDS_BY_NAME: [RegExp, ToolKind][] = [
  [/^read(_file)?$/i, "read"],
  [/^(write(_file)?|(multi)?edit|apply_patch)$/i, "edit"],
  [/^(shell|bash|exec_command|run_shell_command)$/i, "execute"],
  [/^(glob|grep|find|web_?search)$/i, "search"],
  [/^web_?fetch$/i, "fetch"],
];

const NEVER_MADE = "The model did not finish this call, so it did not run.";

export class EditorToolCalls {
  readonly #editor: Editor;
  readonly #newId: () => string;
  /** The calls whose arguments are still streaming, oldest first. The key is the preview's `item`. */
  readonly #drafts = new Map<string, { tool: string; call: string; shown: EditorToolCall }>();
  /** The unsettled calls, by operation id. A request that has no operation is shown as a call, under its own id. */
  readonly #open = new Map<string, { call?: string; shown: EditorToolCall }>();
  /** The call ids that the model has used in this step. The next step may use them again. */
  readonly #requested = new Set<string | undefined>();

  constructor(editor: Editor, newId: () => string) {
    this.#editor = editor;
    this.#newId = newId;
  }

  preview(update: PreviewUpdate): void {
    const { item } = update;
    if (update.type === "preview.ended") (this.#drafts.get(item) ?? this.#open.get(item))?.shown.previewEnded();
    else if (this.#open.has(item)) this.#open.get(item)?.shown.addOutput(update.text);
    else this.#draftFor(item)?.addArguments(update.text);
  }

  apply(event: ThreadEvent): void {
    switch (event.type) {
      case "tool.requested":
        this.#request(event);
        break;
      case "tool.prepared":
        this.#open.get(event.operation)?.shown.start();
        break;
      case "tool.settled":
        this.#close(event.operation)?.settle(event);
        break;
      case "request.opened":
        if (event.kind === "approval" ? event.operation === undefined : event.onlyOptions) {
          this.#show(event.request, { title: event.title, kind: "other", rawInput: event.input });
        }
        break;
      case "request.closed": {
        const status = event.decision === "approved" || event.decision === "answered" ? "ok" : "denied";
        this.#close(event.request)?.settle({ status, output: event.answer ?? `The request was ${event.decision}.` });
        break;
      }
      case "step.ended":
      case "step.retried":
      case "turn.recovered":
      case "turn.ended":
        for (const { shown } of this.#drafts.values()) shown.settle({ status: "cancelled", output: NEVER_MADE });
        this.#drafts.clear();
        this.#requested.clear();
        break;
    }
  }

  subjectOf(request: EventOf<"request.opened">): ToolCallUpdate {
    const approval = request.kind === "approval" ? request : undefined;
    const subject = this.#open.get(approval?.operation ?? request.request)?.shown.subject(approval ?? {});
    return subject ?? { toolCallId: request.request, title: request.title, rawInput: request.input };
  }

  #draftFor(item: string): EditorToolCall | undefined {
    const known = this.#drafts.get(item);
    const named = parseArgumentsItem(item);
    if (known || named === undefined) return known?.shown;
    const isLate = this.#requested.has(named.call) || this.#open.values().some(({ call }) => call === named.call);
    if (isLate) return undefined;
    const kind = KINDS_BY_NAME.find(([pattern]) => pattern.test(named.tool))?.[1] ?? "other";
    const shown = new EditorToolCall(this.#editor, this.#newId(), { title: named.tool, name: named.tool, kind });
    this.#drafts.set(item, { ...named, shown });
    return shown;
  }

  #request(event: EventOf<"tool.requested">): void {
    // The native agent replaces an empty or repeated call id, so if no draft has this id, the tool's name is matched.
    const drafts = [...this.#drafts];
    const [item, draft] =
      drafts.find(([, { call }]) => call === event.call) ?? drafts.find(([, { tool }]) => tool === event.tool) ?? [];
    if (item !== undefined) this.#drafts.delete(item);
    this.#requested.add(event.call);
    this.#show(event.operation, headingOf(event, this.#editor.cwd), event.call, draft?.shown);
  }

  #show(id: string, heading: CallHeading, call?: string, draft?: EditorToolCall): void {
    const shown = draft ?? new EditorToolCall(this.#editor, id, heading);
    this.#open.set(id, { call, shown });
    shown.describe(heading);
  }

  #close(id: string): EditorToolCall | undefined {
    const open = this.#open.get(id);
    this.#open.delete(id);
    return open?.shown;
  }
}

function headingOf({ tool, kind, title, input, paths }: ToolCall, cwd: string): CallHeading {
  const named = typeof input.path === "string" ? [expandHome(input.path, homedir())] : [];
  const line = typeof input.offset === "number" && input.offset >= 1 ? Math.floor(input.offset) : undefined;
  const locations = (paths ?? named).map((path) => ({ path: resolve(cwd, path), line }));
  const standsAlone = kind === "execute" || `${title} `.toLowerCase().startsWith(`${tool.toLowerCase()} `);
  const words = standsAlone ? title || tool : `${tool} ${title}`.trim();
  return { title: words, name: tool, kind, locations, rawInput: input };
}
