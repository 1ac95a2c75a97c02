// Events as lines of text. `run` and `log` share it, which is why a replay reads as the live view did.

import type { Approval, Content, EventOf, Question, ThreadEvent, Usage } from "../../../thread/events.ts";
import { isSameWorker, nameOf } from "../../../thread/rules/target.ts";
import { shortId } from "../../../thread/state.ts";
import { diffLine, hunksOf, keepingLines } from "./files.ts";
import { clockTime, dollars, duration, oneLine, type Paint, plain, plural, visible } from "./output.ts";

const SHOWN_LINES = { message: 12, reasoning: 3, diff: 40, output: 6 };
const LINE_CHARACTERS = 200;
export const PLAN_SIGNS = { pending: "○", in_progress: "◐", completed: "✓" };
const STATUS_WORDS = { error: "failed", denied: "denied", cancelled: "cancelled", unknown: "outcome unknown" };

export class TextTranscript {
  readonly #paint: Paint;
  readonly #full: boolean;
  readonly #calls = new Map<string, EventOf<"tool.requested"> & { isShown?: true }>();
  /** Unread messages, so that a line about one can quote it. */
  readonly #messages = new Map<string, string>();
  #lastHeading: string | undefined;
  #lastDiff: string | undefined;
  #startedAt: number | undefined;
  #sessionTrouble: string | undefined;

  /** With `full`, nothing is shortened. */
  constructor(paint: Paint, full = false) {
    this.#paint = paint;
    this.#full = full;
  }

  lines(event: ThreadEvent): string[] {
    const paint = this.#paint;
    const aside = (text: string) => [paint("dim", `· ${visible(text)}`)];
    switch (event.type) {
      case "thread.created":
      case "thread.configured": {
        const target = [
          event.agent,
          event.model,
          event.thinking && `${event.thinking} thinking`,
          event.mode && `${event.mode} mode`,
        ]
          .filter(Boolean)
          .join(", ");
        return aside(
          event.type === "thread.created"
            ? [`thread ${event.thread} in ${event.cwd}`, event.worktree?.branch, target].filter(Boolean).join(" · ")
            : `using ${target}`,
        );
      }
      case "message.accepted": {
        this.#messages.set(event.message, oneLine(event.text, 60));
        const lines = this.#clip(visible(withImages(event)), SHOWN_LINES.message, "head").map((line) =>
          paint("bold", line),
        );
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
      case "turn.recovered":
        return event.died === "host"
          ? [paint("yellow", "↻ the host died and is back; the turn goes on")]
          : [
              ...this.#clip(visible(this.#sessionTrouble ?? ""), SHOWN_LINES.output, "head").map((line) =>
                paint("dim", `  ${line}`),
              ),
              paint("yellow", "↻ the agent died, and is started again; the turn goes on"),
            ];
      case "thread.switched": {
        const words = {
          person: "switching",
          fallback: "falling back",
          skip: "falling back",
          return: "going back to the first choice",
          undo: "going back",
        };
        const line = `⇄ ${words[event.cause]}: ${nameOf(event.from)} → ${nameOf(event.to)}`;
        const why = event.reason
          ? this.#clip(visible(event.reason.message), SHOWN_LINES.output, "head").map((part) =>
              paint("yellow", `! ${part}`),
            )
          : [];
        return isSameWorker(event.from, event.to)
          ? why
          : [...why, paint(event.cause === "person" ? "dim" : "yellow", visible(line))];
      }
      case "handoff.given": {
        const lacking = event.leftOut > 0 ? `, with ${plural(event.leftOut, "part")} left out or shortened` : "";
        const given =
          this.#full && event.text
            ? visible(event.text)
                .split("\n")
                .map((line) => paint("dim", `  │ ${line}`))
            : [];
        return [...aside(`${event.agent} is given the history that it lacks${lacking}`), ...given];
      }
      case "turn.paused":
        return [
          paint("yellow", `! ${visible(event.reason.message)}`),
          paint("yellow", `⏸ waiting for quota until ${clockTime(event.until)}`),
        ];
      case "turn.continued":
        return aside("the wait is over; the turn goes on");
      case "session.started":
        if (event.cleared) return aside(`${event.agent} has begun a new conversation, and no longer knows the above`);
        return aside(`${event.agent} ${event.resumed ? "resumes its conversation" : "has started"}`);
      case "session.ended":
        // The turn's ending says why, if it is the end of the turn too.
        this.#sessionTrouble = event.reason?.code === "agent_failed" ? event.reason.message : undefined;
        return [];
      case "plan.updated":
        return event.entries.map(({ text, status }) =>
          paint(status === "in_progress" ? "cyan" : "dim", `  ${PLAN_SIGNS[status]} ${oneLine(text, LINE_CHARACTERS)}`),
        );
      case "context.compacted": {
        const what = event.summary ? "earlier work is summarised" : "tool output is left out";
        return aside(
          `to make room, ${what}: from about ${count(event.tokensBefore)} tokens to ${count(event.tokensAfter)}`,
        );
      }
      case "subagent.started":
        return [...this.#heading(event.operation), paint("dim", `  in thread ${shortId(event.thread)}`)];
      case "turn.ended":
        return this.#ending(event);
      case "agent.text":
        return withImages(event) === ""
          ? []
          : [visible(withImages(event)) + (event.cut ? paint("dim", " [cut off]") : "")];
      case "agent.reasoning":
        return this.#clip(visible(event.text.trim()), SHOWN_LINES.reasoning, "head").map((line) =>
          paint("dim", `∴ ${line}`),
        );
      case "step.retried":
        return [
          paint(
            "yellow",
            `↻ ${visible(event.reason.message)} Retry ${event.attempt}${event.delayMs > 0 ? ` in ${duration(event.delayMs)}` : ""}.`,
          ),
        ];
      case "thread.forked":
      case "thread.renamed":
      case "thread.relocated":
      case "thread.archived":
      case "snapshot.started":
      case "snapshot.ended":
      case "snapshot.missed":
      case "thread.rewound":
      case "rewind.undone":
      case "worktree.applied":
      case "files.written":
        return keepingLines(event, paint, this.#full);
      case "message.sent":
      case "step.ended":
        return [];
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
        return [
          paint(
            "dim",
            `  ${[event.remembered ? "approved from now on" : event.decision, visible(event.answer ?? event.note ?? event.remembered ?? "")].filter(Boolean).join(": ")}`,
          ),
        ];
      case "notice":
        return [paint("yellow", `! ${visible(event.text)}`)];
      default:
        // From a newer host.
        event satisfies never;
        return [];
    }
  }

  #quote(message: string): string {
    const text = this.#messages.get(message);
    return text === undefined ? "a queued message" : `"${text}"`;
  }

  /** Printed once, unless another call's lines have come between. */
  #heading(operation: string): string[] {
    const call = this.#calls.get(operation);
    if (call === undefined || this.#lastHeading === operation) return [];
    this.#lastHeading = operation;
    const title = this.#full ? visible(call.title) : oneLine(call.title, LINE_CHARACTERS);
    // It must not look as if the call ran again.
    if (call.isShown) return [this.#paint("dim", `↳ back to ${oneLine(call.tool, 40)} ${title}`)];
    this.#calls.set(operation, { ...call, isShown: true });
    return [`${this.#paint("cyan", "●")} ${this.#paint("bold", oneLine(call.tool, 40))} ${title}`.trimEnd()];
  }

  /** Never shortened: a person is about to approve this. */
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
    return [
      ...this.#heading(operation),
      this.#paint("yellow", question),
      ...detail,
      ...given.map((line) => `  ${line}`),
    ];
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
      ...(showsOutput ? this.#clip(plain(output).trimEnd(), SHOWN_LINES.output, end) : []).map((line) =>
        paint("dim", `  │ ${line}`),
      ),
      ...(status === "ok" ? [] : [paint(status === "error" ? "red" : "yellow", `  ✗ ${STATUS_WORDS[status]}`)]),
    ];
    const heading = lines.length > 0 ? this.#heading(operation) : [];
    this.#lastDiff = undefined;
    this.#calls.delete(operation);
    return [...heading, ...lines];
  }

  #diff(diff: string, most: number): string[] {
    return this.#clip(hunksOf(diff), most, "head").map((line) => `  ${diffLine(line, this.#paint)}`);
  }

  #ending({ at, outcome, reason, usage }: EventOf<"turn.ended">): string[] {
    const [style, sign] = ({ completed: ["green", "✓"], interrupted: ["yellow", "■"], failed: ["red", "✗"] } as const)[
      outcome
    ];
    const line = `${this.#paint(style, `${sign} ${outcome}`)} ${this.#paint("dim", `· ${duration(at - (this.#startedAt ?? at))} · ${tokens(usage)}`)}`;
    return reason ? [line, `  ${visible(reason.message)}`] : [line];
  }

  #clip(text: string, most: number, keep: "head" | "tail"): string[] {
    const lines = text === "" ? [] : text.split("\n");
    if (this.#full || most === Infinity) return lines;
    const short = (line: string) =>
      line.length > LINE_CHARACTERS * 5 ? `${line.slice(0, LINE_CHARACTERS * 5).toWellFormed()}…` : line;
    if (lines.length <= most + 1) return lines.map(short);
    const more = `… ${plural(lines.length - most, keep === "head" ? "more line" : "earlier line")}`;
    return keep === "head" ? [...lines.slice(0, most).map(short), more] : [more, ...lines.slice(-most).map(short)];
  }
}

function count(number: number): string {
  return number < 10_000 ? String(number) : `${(number / 1000).toFixed(1)}k`;
}

export function tokens({ input, output, cacheRead, cost }: Usage): string {
  const cached = cacheRead > 0 ? ` (${count(cacheRead)} cached)` : "";
  return `${count(input)} tokens in${cached}, ${count(output)} out${cost ? ` · ${dollars(cost)}` : ""}`;
}

export function withImages({ text, images = [] }: Content): string {
  return `${text.trim()}${images.length > 0 ? ` [${plural(images.length, "image")}]` : ""}`.trim();
}
