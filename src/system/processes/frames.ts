// Reads JSON Lines from a child process.
import { type JsonObject, parseObject } from "../../base/json.ts";

const LF = 0x0a;

export class Lines {
  /** True once a line has exceeded the limit. Nothing more is read after that. */
  isOverLimit = false;
  readonly #limitBytes: number;
  #partial: Buffer[] = [];
  #partialBytes = 0;

  constructor(limitBytes: number) {
    this.#limitBytes = limitBytes;
  }

  /**
   * Yields the lines that `chunk` completes with an LF. Decoding waits until then, as a chunk may split a character.
   */
  *endedBy(chunk: Buffer): Generator<string> {
    for (let start = 0; start < chunk.length && !this.isOverLimit; ) {
      const end = chunk.indexOf(LF, start);
      const piece = chunk.subarray(start, end === -1 ? undefined : end);
      this.#partialBytes += piece.length;
      this.isOverLimit = this.#partialBytes > this.#limitBytes;
      if (this.isOverLimit) this.#partial = [];
      else this.#partial.push(piece);
      if (end === -1 || this.isOverLimit) return;
      start = end + 1;
      this.#partialBytes = 0;
      yield Buffer.concat(this.#partial.splice(0)).toString();
    }
  }
}

/** Parses a line's JSON object. It skips anything before it, such as a terminal escape code or a byte order mark. */
export function frameIn(line: string): JsonObject | undefined {
  return parseObject(line.slice(Math.max(0, line.indexOf("{"))));
}
