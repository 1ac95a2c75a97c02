import { StringDecoder } from "node:string_decoder";
import { isContinuation } from "../../base/text.ts";
import { MAX_PREVIEW_BYTES, MAX_PREVIEW_BYTES_PER_SECOND } from "../limits.ts";
import type { ToolContext } from "../tool.ts";

/** Returns a function that previews output as it arrives. Output beyond the limits is skipped without being decoded. */
export function previewer(context: ToolContext): (chunk: Buffer) => void {
  const decoder = new StringDecoder("utf8");
  let second = { endsAt: 0, left: 0 };
  let left = MAX_PREVIEW_BYTES;
  let skipping = false;
  return (chunk) => {
    const now = context.system.clock.elapsed();
    if (now >= second.endsAt) second = { endsAt: now + 1000, left: MAX_PREVIEW_BYTES_PER_SECOND };
    const allowed = Math.min(second.left, left);
    if (skipping && allowed === 0) return;

    let start = 0;
    while (skipping && isContinuation(chunk[start])) start++;
    const shown = chunk.subarray(start, start + allowed);
    second.left -= shown.length;
    left -= shown.length;
    skipping = start + shown.length < chunk.length;
    const text = decoder.write(shown) + (skipping ? "\n[... output skipped ...]\n" : "");
    // The rest of a character that was cut here will never come.
    if (skipping) decoder.end();
    if (text !== "") context.preview(text);
  };
}
