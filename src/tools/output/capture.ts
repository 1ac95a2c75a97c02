import { join } from "node:path";
import { messageOf } from "../../base/failure.ts";
import type { System } from "../../system/system.ts";
import { MAX_OUTPUT_BYTES, MAX_SAVED_OUTPUT_BYTES } from "../limits.ts";
import { formatSize, joinEnds } from "./excerpt.ts";

/** Lists the fields of a tool's context that are needed to report output. */
interface OutputContext {
  system: System;
  operation: string;
  outputFolder: string;
  redact(text: string): string;
}

// Each half of the buffer keeps this much extra, which is never saved or shown. A key that is cut where output was
// dropped cannot be redacted, but it always lies in this margin.
const MARGIN_BYTES = 64_000;

/** Captures output of any length. The first half of the buffer holds the start, and the second a ring for the end. */
export class OutputCapture {
  readonly #savedBytes: number;
  readonly #half: number;
  #buffer = Buffer.alloc(0);
  #total = 0;

  constructor(savedBytes = MAX_SAVED_OUTPUT_BYTES) {
    this.#savedBytes = savedBytes;
    this.#half = savedBytes / 2 + MARGIN_BYTES;
  }

  get isDropping(): boolean {
    return this.#total > 2 * this.#half;
  }

  add(chunk: Buffer): void {
    const needed = Math.min(this.#total + chunk.length, 2 * this.#half);
    if (needed > this.#buffer.length) {
      const larger = Buffer.allocUnsafe(needed > MAX_OUTPUT_BYTES ? 2 * this.#half : needed * 2);
      this.#buffer.copy(larger);
      this.#buffer = larger;
    }
    for (let copied = 0; copied < chunk.length; ) {
      const count = chunk.copy(this.#buffer, this.#position, copied);
      copied += count;
      this.#total += count;
    }
  }

  get #position(): number {
    return this.#total < this.#half ? this.#total : this.#half + (this.#total % this.#half);
  }

  /** Returns the text for the model. Output that does not fit is saved to a file, which the text names. */
  async report(context: OutputContext): Promise<string> {
    const { start, end, size } = this.#ends(context);
    if (size <= MAX_OUTPUT_BYTES) return start;

    const whole = !this.isDropping && size <= this.#savedBytes;
    const saved = Buffer.from(whole ? start : joinEnds(start, end, size, this.#savedBytes));
    const path = join(context.outputFolder, `${context.operation}.txt`);
    const kept = whole ? "All of it is" : `${formatSize(this.#savedBytes)} from its start and end are`;
    const where = await context.system.files.write(path, saved, context.operation).then(
      () => `${kept} in ${path} for read or grep.`,
      (error: unknown) => `It could not be saved: ${messageOf(error)}`,
    );
    const note = `The output was ${formatSize(this.#total)}. ${where}`;
    return withNotes(joinEnds(start, end, size, MAX_OUTPUT_BYTES), note);
  }

  /** Returns as much text as `report` does, but saves no file. */
  excerpt(context: OutputContext): string {
    const { start, end, size } = this.#ends(context);
    return size <= MAX_OUTPUT_BYTES ? start : joinEnds(start, end, size, MAX_OUTPUT_BYTES);
  }

  #ends({ redact }: OutputContext): { start: string; end: string; size: number } {
    // Redact first: a key that had been cut in two would no longer be recognised.
    const text = (bytes: Buffer) => redact(bytes.toString());
    const [buffer, half] = [this.#buffer, this.#half];
    const lost = Math.max(0, this.#total - 2 * half);
    const start = text(buffer.subarray(0, lost > 0 ? half : this.#total));
    const ring = () => Buffer.concat([buffer.subarray(this.#position), buffer.subarray(half, this.#position)]);
    const end = lost > 0 ? text(ring()) : start;
    return { start, end, size: Buffer.byteLength(start) + (lost > 0 ? lost + Buffer.byteLength(end) : 0) };
  }
}

/** Appends Tiller's own notes to a command's output, each in brackets on its own line. */
export function withNotes(output: string, ...notes: string[]): string {
  return notes.reduce((text, note) => `${text}${text === "" || text.endsWith("\n") ? "" : "\n"}[${note}]`, output);
}

/** Prepares a text for the model. If it is too long, it is cut and saved, as a command's output is. */
export function reportText(text: string, context: OutputContext): Promise<string> {
  const capture = new OutputCapture();
  capture.add(Buffer.from(text));
  return capture.report(context);
}
