// Turns events into lines of text. `run` and `log` both use it, so a replay looks as the live view did.

import type { Approval, EventOf, Question, Target, ThreadEvent } from "../../../thread/events.ts";
import type { FileList } from "../../../thread/folder-events.ts";
import { shortId } from "../../../thread/state.ts";
import { markFor } from "../../../thread/view/marks.ts";
import { markText } from "../../words.ts";
import { diffLine, fileLines, hunksOf } from "./files.ts";
import { clipLines, markSign, OUTCOME_SIGNS, PLAN_SIGNS, tokens, verdictText, withImages } from "./lines.ts";
import { duration, oneLine, type Paint, plain, plural, visible } from "./output.ts";

const SHOWN_LINES = { message: 12, reasoning: 3, diff: 40, output: 6, files: 10, skipped: 3 };
const LINE_CHARACTERS = 200;
const STATUS_WORDS = { error: "failed", denied: "denied", cancelled: "cancelled", unknown: "outcome unknown" };

export class TextTranscript {
  readonly #paint: Paint;
  readonly #full: boolean;
  readonly #calls = new Map<string, EventOf<"tool.requested"> & { isShown?: true }>();
  /** The first characters of each message, by its id, so that later lines can quote the message. */
  readonly #messages = new Map<string, string>();
  #lastHeading: string | undefined;
  #lastDiff: string | undefined;
  #startedAt: number | undefined;
  #lastType: ThreadEvent["type"] | undefined;
  #sessionError: string | undefined;

  /** With `full`, nothing is shortened. */
  constructor(paint: Paint, full = false) {
    this.#paint = paint;
    this.#full = full;
  }

  lines(event: ThreadEvent): string[] {
    const lines = this.#render(event);
    this.#lastType = event.type;
    return lines;
  }

  #render(event: ThreadEvent): string[] {
    const paint = this.#paint;
    const aside = (text: string) => this.#aside(text);
    switch (event.type) {
      case "thread.created": {
        const parts = [`thread ${event.thread} in ${event.cwd}`, event.worktree?.branch, describeTarget(event)];
        return aside(parts.filter(Boolean).join(" · "));
      }
      case "thread.configured":
        // The line for `thread.switched` has already named the change, so it is not repeated.
        return this.#lastType === "thread.switched" ? [] : aside(`using ${describeTarget(event)}`);
      case "thread.renamed":
        return aside(`the title is now: ${event.title}`);
      case "thread.archived":
        return aside(event.archived ? "archived" : "no longer archived");
      case "message.accepted": {
        this.#messages.set(event.message, oneLine(event.text, 60));
        const lines = this.#clip(visible(withImages(event)), SHOWN_LINES.message).map((line) => paint("bold", line));
        const note = event.status === "started" ? "" : paint("dim", `(${event.status}) `);
        return lines.map((line, index) => (index === 0 ? `${paint("cyan", "›")} ${note}${line}` : `  ${line}`));
      }
      case "message.edited":
        this.#messages.set(event.message, oneLine(event.text, 60));
        return aside(`a queued message now reads: ${oneLine(event.text, LINE_CHARACTERS)}`);
      case "message.moved":
        return aside(`moved ${this.#quote(event.message)} to place ${event.position} in the queue`);
      case "message.dropped":
        return aside(`dropped ${this.#quote(event.message)}`);
      case "message.delivered":
        return aside(`the agent reads ${this.#quote(event.message)}`);
      case "queue.held":
        return aside("the queue is held");
      case "queue.released":
        return aside("the queue is released");
      case "turn.started": {
        this.#startedAt = event.at;
        const subject = event.messages.map((id) => this.#quote(id)).join(", ") || "resuming the unfinished work";
        return event.number === 1 ? [] : aside(`turn ${event.number}: ${subject}`);
      }
      case "turn.recovered": {
        const error = (event.died === "agent" && this.#sessionError) || "";
        return [...this.#dim("  ", this.#clip(visible(error), SHOWN_LINES.output)), ...this.#mark(event)];
      }
      case "handoff.given": {
        const lacking = event.leftOut > 0 ? `, with ${plural(event.leftOut, "part")} left out or shortened` : "";
        const given = this.#full && event.text ? this.#dim("  │ ", visible(event.text).split("\n")) : [];
        return [...aside(`${event.agent} is given the history that it lacks${lacking}`), ...given];
      }
      case "session.started":
        if (event.cleared) return this.#mark(event);
        return aside(`${event.agent} ${event.resumed ? "resumes its conversation" : "has started"}`);
      case "session.ended":
        // The error is saved for `turn.recovered` to show. If the turn ends instead, `turn.ended` has its own reason.
        this.#sessionError = event.reason?.code === "agent_failed" ? event.reason.message : undefined;
        return [];
      case "plan.updated":
        return event.entries.map(({ text, status }) =>
          paint(status === "in_progress" ? "cyan" : "dim", `  ${PLAN_SIGNS[status]} ${oneLine(text, LINE_CHARACTERS)}`),
        );
      case "subagent.started":
        return [...this.#heading(event.operation), paint("dim", `  in thread ${shortId(event.thread)}`)];
      case "turn.ended":
        return this.#ending(event);
      case "agent.text":
        if (withImages(event) === "") return [];
        return [visible(withImages(event)) + (event.cut ? paint("dim", " [cut off]") : "")];
      case "agent.reasoning":
        return this.#dim("∴ ", this.#clip(visible(event.text.trim()), SHOWN_LINES.reasoning));
      case "snapshot.ended":
        return this.#changes(event);
      case "thread.rewound":
      case "rewind.undone":
      case "worktree.applied":
        return [...this.#mark(event), ...this.#files(event.writing)];
      case "tool.requested":
        this.#calls.set(event.operation, event);
        return [];
      case "tool.prepared":
        return this.#heading(event.operation);
      case "tool.settled":
        return this.#result(event);
      case "request.opened":
        return event.kind === "question" ? this.#question(event) : this.#approval(event);
      case "request.closed":
        return [paint("dim", `  ${verdictText(event)}`)];
      default:
        return this.#mark(event);
    }
  }

  #dim(prefix: string, lines: string[]): string[] {
    return lines.map((line) => this.#paint("dim", prefix + line));
  }

  #aside(text: string): string[] {
    return [this.#paint("dim", `· ${visible(text)}`)];
  }

  /** Renders a note such as a retry or a switch. Its cause (`detail`) goes above it, or beside it if about files. */
  #mark(event: ThreadEvent): string[] {
    const mark = markFor(event);
    if (mark === undefined) return [];
    const { topic, detail = "", isWarning } = mark;
    const line = `${markSign(mark)} ${markText(mark)}`;
    const cause = this.#clip(detail, SHOWN_LINES.output).map((part) => `! ${part}`);
    const lines = topic === "files" && detail ? [`${line}: ${detail}`] : [...cause, line];
    return lines.map((text) => this.#paint(isWarning ? "yellow" : "dim", visible(text)));
  }

  #files(list: FileList | undefined): string[] {
    return list ? fileLines(list, this.#paint, this.#full ? Infinity : SHOWN_LINES.files) : [];
  }

  #changes(event: EventOf<"snapshot.ended">): string[] {
    const { number, count, next, commits = [], skipped = [] } = event;
    const lines = commits.flatMap(({ id, subject }) =>
      this.#aside(`turn ${number} made commit ${id.slice(0, 8)}: ${subject}`),
    );
    if (next) return lines;
    if (count > 0)
      lines.push(...this.#aside(`turn ${number} has changed ${plural(count, "file")}`), ...this.#files(event));
    for (const { path, why } of skipped.slice(0, this.#full ? undefined : SHOWN_LINES.skipped))
      lines.push(...this.#aside(`a change to ${path} would not show, and cannot be undone: ${why}`));
    return lines;
  }

  #quote(message: string): string {
    const text = this.#messages.get(message);
    return text === undefined ? "a queued message" : `"${text}"`;
  }

  /** Returns a call's heading, or nothing if the last heading printed was this call's. */
  #heading(operation: string): string[] {
    const call = this.#calls.get(operation);
    if (call === undefined || this.#lastHeading === operation) return [];
    this.#lastHeading = operation;
    const title = this.#full ? visible(call.title) : oneLine(call.title, LINE_CHARACTERS);
    // A repeated heading says "back to", so that the call does not seem to run again.
    if (call.isShown) return [this.#paint("dim", `↳ back to ${oneLine(call.tool, 40)} ${title}`)];
    this.#calls.set(operation, { ...call, isShown: true });
    return [`${this.#paint("cyan", "●")} ${this.#paint("bold", oneLine(call.tool, 40))} ${title}`.trimEnd()];
  }

  /** Renders a request for approval. It is never shortened, since a person must see all that they approve. */
  #approval({ operation = "", title, why, command, diff, input }: Approval): string[] {
    this.#lastDiff = diff;
    const detail =
      command === undefined
        ? this.#diff(diff ?? "", Infinity)
        : visible(command)
            .split("\n")
            .map((line, index) => `  ${index === 0 ? "$" : " "} ${line}`);
    const question = `  ? ${command === undefined ? `${visible(title)} needs` : "needs"} approval: ${visible(why)}`;
    const given = input && Object.keys(input).length > 0 ? visible(JSON.stringify(input, null, 2)).split("\n") : [];
    const heading = this.#heading(operation);
    return [...heading, this.#paint("yellow", question), ...detail, ...given.map((line) => `  ${line}`)];
  }

  #question({ title, options = [] }: Question): string[] {
    const lines = visible(title)
      .split("\n")
      .map((line, index) => (index === 0 ? this.#paint("yellow", `  ? ${line}`) : `    ${line}`));
    return [...lines, ...options.map((option, index) => `    ${index + 1}. ${oneLine(option, LINE_CHARACTERS)}`)];
  }

  #result({ operation, status, output, diff, exitCode }: EventOf<"tool.settled">): string[] {
    const paint = this.#paint;
    const isCommand = this.#calls.get(operation)?.kind === "execute";
    const showsOutput = this.#full || isCommand || status !== "ok";
    const end = isCommand && exitCode !== undefined ? "tail" : "head";
    const lines = [
      ...(diff === this.#lastDiff ? [] : this.#diff(diff ?? "", SHOWN_LINES.diff)),
      ...(showsOutput ? this.#dim("  │ ", this.#clip(plain(output).trimEnd(), SHOWN_LINES.output, end)) : []),
      ...(status === "ok" ? [] : [paint(status === "error" ? "red" : "yellow", `  ✗ ${STATUS_WORDS[status]}`)]),
    ];
    const heading = lines.length > 0 ? this.#heading(operation) : [];
    this.#lastDiff = undefined;
    this.#calls.delete(operation);
    return [...heading, ...lines];
  }

  #diff(diff: string, most: number): string[] {
    return this.#clip(hunksOf(diff), most).map((line) => `  ${diffLine(line, this.#paint)}`);
  }

  #ending({ at, outcome, reason, usage }: EventOf<"turn.ended">): string[] {
    const [style, sign] = OUTCOME_SIGNS[outcome];
    const line = `${this.#paint(style, `${sign} ${outcome}`)} ${this.#paint("dim", `· ${duration(at - (this.#startedAt ?? at))} · ${tokens(usage)}`)}`;
    return reason ? [line, `  ${visible(reason.message)}`] : [line];
  }

  #clip(text: string, maxLines: number, keep: "head" | "tail" = "head"): string[] {
    return this.#full || maxLines === Infinity
      ? clipLines(text, { maxLines: Infinity, maxCharacters: Infinity, keep })
      : clipLines(text, { maxLines, maxCharacters: LINE_CHARACTERS * 5, keep });
  }
}

function describeTarget({ agent, model, thinking, mode }: Target): string {
  return [agent, model, thinking && `${thinking} thinking`, mode && `${mode} mode`].filter(Boolean).join(", ");
}
