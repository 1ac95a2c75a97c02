import type { Usage } from "../../../thread/events.ts";
import { addUsage, NO_USAGE } from "../../../thread/state.ts";
import { parseArgumentsItem, type Update } from "../../../thread/view/previews.ts";
import { EXIT } from "../exit.ts";
import { tokens } from "./lines.ts";
import { duration, type Paint, paintFor, plain, SPINNER } from "./output.ts";

const PREVIEW_ROWS = 6;
const PREVIEW_CHARACTERS = 2000;
const REDRAW_MS = 100;

/** Prints lines. On a terminal it also redraws a few rows below them: the streaming text, the time and the tokens. */
export class LiveOutput {
  readonly paint: Paint;
  readonly #stream: NodeJS.WriteStream;
  readonly #isLive: boolean;
  readonly #previews = new Map<string, string>();
  readonly #timer: NodeJS.Timeout | undefined;
  #turn: { startedAt: number; usage: Usage; requests: number } | undefined;
  #liveRows = 0;

  constructor(stream: NodeJS.WriteStream) {
    this.paint = paintFor(stream);
    this.#stream = stream;
    this.#isLive = stream.isTTY && process.env.TERM !== "dumb";
    if (!this.#isLive) return;
    this.#timer = setInterval(() => this.#draw(), REDRAW_MS).unref();
    process.on("exit", () => this.close());
    // If nothing else handles Ctrl-C, this exits normally, so that the redrawn rows are erased.
    process.on("SIGINT", () => process.listenerCount("SIGINT") === 1 && process.exit(EXIT.interrupted));
  }

  write(lines: string[]): void {
    if (lines.length > 0) this.#stream.write(`${this.#erasure()}${lines.join("\n")}\n`);
  }

  track(update: Update): void {
    const turn = this.#turn;
    if (update.type === "preview") {
      // A call's streaming arguments are raw JSON, so they are skipped. The transcript shows the finished call.
      if (parseArgumentsItem(update.item)) return;
      const text = (this.#previews.get(update.item) ?? "") + update.text;
      this.#previews.set(update.item, text.slice(-PREVIEW_CHARACTERS));
    } else if (update.type === "preview.ended") this.#previews.delete(update.item);
    else if (update.type === "turn.started") this.#turn = { startedAt: update.at, usage: NO_USAGE, requests: 0 };
    else if (update.type === "turn.ended") this.#turn = undefined;
    else if (turn && update.type === "step.ended") turn.usage = addUsage(turn.usage, update.usage);
    else if (turn && update.type === "request.opened") turn.requests++;
    else if (turn && update.type === "request.closed") turn.requests--;
  }

  close(): void {
    clearInterval(this.#timer);
    if (this.#liveRows > 0) this.#stream.write(this.#erasure());
  }

  #draw(): void {
    // Nothing is drawn while a request is open, since that would overwrite the prompt for its answer.
    if (this.#turn === undefined || this.#turn.requests > 0) return;
    const width = Math.max(20, (this.#stream.columns || 80) - 3);
    const text = plain([...this.#previews.values()].at(-1) ?? "").trimEnd();
    const maxRows = Math.min(PREVIEW_ROWS, (this.#stream.rows || 24) - 3);
    const shown = maxRows > 0 ? wrap(text, width).slice(-maxRows) : [];
    const elapsed = Date.now() - this.#turn.startedAt;
    const spinner = SPINNER.at(Math.floor(elapsed / REDRAW_MS) % SPINNER.length);
    const rows = [...shown.map((row) => `  ${row}`), `${spinner} ${duration(elapsed)} · ${tokens(this.#turn.usage)}`];
    // With wrapping off, each line takes exactly one row, however wide its characters are.
    this.#stream.write(`${this.#erasure()}\x1b[?7l${rows.map((row) => this.paint("dim", row)).join("\n")}\n\x1b[?7h`);
    this.#liveRows = rows.length;
  }

  #erasure(): string {
    const rows = this.#liveRows;
    this.#liveRows = 0;
    return rows > 0 ? `\x1b[${rows}F\x1b[J` : "";
  }
}

const WIDE = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{Emoji_Presentation}\u3000-\u303f\uff01-\uff60]/u;

function wrap(text: string, width: number): string[] {
  const rows = [""];
  let used = 0;
  for (const character of text.replaceAll("\t", "  ")) {
    const columns = WIDE.test(character) ? 2 : 1;
    if (character === "\n" || used + columns > width) {
      rows.push("");
      used = 0;
    }
    if (character === "\n") continue;
    rows[rows.length - 1] += character;
    used += columns;
  }
  return text === "" ? [] : rows;
}
