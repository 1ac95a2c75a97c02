import { MAX_OUTPUT_BYTES, MAX_READ_LINE_CHARS } from "../limits.ts";
import { firstBytes, lastBytes } from "../output/excerpt.ts";
import { lineBreakOf, numbered } from "./lines.ts";

const KEPT_END_BYTES = MAX_READ_LINE_CHARS / 2;
const PIECE_CHARACTERS = 256 * 1024;

/** Selects numbered lines from text that arrives in pieces, and keeps no more than it will show. */
export class LinePage {
  readonly lines: string[] = [];
  /** Counts all the lines so far, including those that are not shown. */
  counted = 0;
  full = false;
  /** True if any of `lines` has been shortened. */
  isClipped = false;
  readonly #first: number;
  readonly #limit: number;
  #size = 0;
  #lineBreak: string | undefined;
  /** `#length`, `#head` and `#tail` hold the length and both ends of the unfinished line. */
  #length = 0;
  #head = "";
  #tail = "";

  constructor(first: number, limit: number) {
    this.#first = first;
    this.#limit = limit;
  }

  add(text: string): void {
    this.#lineBreak ??= lineBreakOf(text);
    for (let start = 0; start < text.length; ) {
      const found = text.indexOf(this.#lineBreak, start);
      const end = found < 0 ? text.length : found;
      if (this.#wanted) this.#keep(text.slice(start, end));
      this.#length += end - start;
      if (found >= 0) this.#endLine();
      start = end + 1;
    }
  }

  /** Adds a whole file's text, a piece at each step. Counting millions of short lines at once would take too long. */
  *addInPieces(text: string): Generator<void> {
    this.#lineBreak ??= lineBreakOf(text);
    for (let start = 0; start < text.length; start += PIECE_CHARACTERS)
      yield this.add(text.slice(start, start + PIECE_CHARACTERS));
  }

  end(): void {
    if (this.#length > 0) this.#endLine();
  }

  get #wanted(): boolean {
    return !this.full && this.counted + 1 >= this.#first;
  }

  #keep(piece: string): void {
    this.#head += piece.slice(0, MAX_READ_LINE_CHARS - this.#head.length);
    this.#tail = (this.#tail + piece.slice(-MAX_READ_LINE_CHARS)).slice(-MAX_READ_LINE_CHARS);
  }

  #endLine(): void {
    if (this.#wanted) {
      const line = numbered(this.counted + 1, this.#shortened().replace(/\r$/, ""));
      this.#size += Buffer.byteLength(line) + 1;
      if (this.#size <= MAX_OUTPUT_BYTES) {
        this.lines.push(line);
        this.isClipped ||= this.#length > MAX_READ_LINE_CHARS;
      }
      this.full = this.#size > MAX_OUTPUT_BYTES || this.lines.length >= this.#limit;
      this.#head = "";
      this.#tail = "";
    }
    this.counted++;
    this.#length = 0;
  }

  #shortened(): string {
    if (this.#length <= MAX_READ_LINE_CHARS) return this.#head;
    const head = firstBytes(this.#head, KEPT_END_BYTES);
    const tail = lastBytes(this.#tail, KEPT_END_BYTES);
    return `${head}[... ${this.#length - head.length - tail.length} characters dropped ...]${tail}`;
  }
}
