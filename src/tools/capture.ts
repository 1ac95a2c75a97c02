import { join } from "node:path";
import { decodeAs } from "../system/text.ts";
import { messageOf } from "../thread/failure.ts";
import { formatSize, joinEnds } from "./excerpt.ts";
import { MAX_OUTPUT_BYTES, MAX_SAVED_OUTPUT_BYTES } from "./limits.ts";
import type { ToolContext } from "./tool.ts";

// Each half keeps more than is saved, so a key that the gap cuts in two, and that redaction misses, is left out.
const MARGIN_BYTES = 64_000;
const HALF_BYTES = MAX_SAVED_OUTPUT_BYTES / 2 + MARGIN_BYTES;

/** A command's output, however long: the first half of one buffer holds its start, the second is a ring for its end. */
export class Capture {
  #buffer = Buffer.alloc(0);
  #total = 0;

  add(chunk: Buffer): void {
    const needed = Math.min(this.#total + chunk.length, 2 * HALF_BYTES);
    if (needed > this.#buffer.length) {
      const larger = Buffer.allocUnsafe(needed > MAX_OUTPUT_BYTES ? 2 * HALF_BYTES : needed * 2);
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
    return this.#total < HALF_BYTES ? this.#total : HALF_BYTES + (this.#total % HALF_BYTES);
  }

  /** What the model is told. Output that does not fit is saved, and the model is told where. */
  async report(context: ToolContext): Promise<string> {
    // Redact first: a key that had been cut in two would no longer be recognised.
    const text = (bytes: Buffer) => context.redact(decodeAs("utf-8", bytes));
    const buffer = this.#buffer;
    const lost = Math.max(0, this.#total - 2 * HALF_BYTES);
    const start = text(buffer.subarray(0, lost > 0 ? HALF_BYTES : this.#total));
    const ring = () => Buffer.concat([buffer.subarray(this.#position), buffer.subarray(HALF_BYTES, this.#position)]);
    const end = lost > 0 ? text(ring()) : start;
    const size = Buffer.byteLength(start) + (lost > 0 ? lost + Buffer.byteLength(end) : 0);
    if (size <= MAX_OUTPUT_BYTES) return start;

    const whole = lost === 0 && size <= MAX_SAVED_OUTPUT_BYTES;
    const saved = Buffer.from(whole ? start : joinEnds(start, end, size, MAX_SAVED_OUTPUT_BYTES));
    const path = join(context.outputFolder, `${context.operation}.txt`);
    const kept = whole ? "All of it is" : `${formatSize(MAX_SAVED_OUTPUT_BYTES)} from its start and end are`;
    const where = await context.system.files.write(path, saved, context.operation).then(
      () => `${kept} in ${path} for read or grep.`,
      (error: unknown) => `It could not be saved: ${messageOf(error)}`,
    );
    const shown = joinEnds(start, end, size, MAX_OUTPUT_BYTES);
    return `${shown}${shown.endsWith("\n") ? "" : "\n"}[The output was ${formatSize(this.#total)}. ${where}]`;
  }
}
