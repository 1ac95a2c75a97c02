// New text as bytes. The model is not shown a file's encoding or line endings, so it cannot be asking to change them.
import { byteOffsets, detectEncoding, encodeAs, encodeLegacy, isLegacy } from "../system/text.ts";
import { uniformEnding } from "./lines.ts";

/** `note` tells the model when the file's encoding cannot hold the new text. */
interface Saved {
  bytes: Buffer;
  note: string;
}

/** `text` takes the place of what lies between two indexes into the file's decoded text. */
export interface Splice {
  start: number;
  end: number;
  text: string;
}

/** A whole content, saved as the old one was if that was text. */
export function savedLike(old: { bytes: Buffer; text?: string } | undefined, content: string): Saved {
  if (old?.text === undefined) return { bytes: Buffer.from(content), note: "" };
  const bom = old.bytes.subarray(0, detectEncoding(old.bytes).bomBytes);
  const ending = uniformEnding(old.text) ?? "\n";
  const body = bom.length > 0 ? content.replace(/^\uFEFF/, "") : content;
  const { encode, note } = encoderLike(old.bytes, body);
  return { bytes: Buffer.concat([bom, encode(ending === "\n" ? body : body.replace(/\r?\n/g, ending))]), note };
}

/** Copies the old bytes around each splice and never encodes them again, so even undecodable ones survive. */
export function spliced(bytes: Buffer, splices: Splice[]): Saved {
  const { encode, note } = encoderLike(bytes, splices.map(({ text }) => text).join(""));
  const offsetOf = byteOffsets(bytes);
  const parts: Buffer[] = [];
  let copied = 0;
  for (const { start, end, text } of splices) {
    parts.push(bytes.subarray(copied, offsetOf(start)), encode(text));
    copied = offsetOf(end);
  }
  return { bytes: Buffer.concat([...parts, bytes.subarray(copied)]), note };
}

function encoderLike(old: Buffer, newText: string): { encode(text: string): Buffer; note: string } {
  const { charset } = detectEncoding(old);
  const legacy = isLegacy(old);
  const fits = legacy && encodeLegacy(newText) !== undefined;
  return {
    encode: (text) => (fits ? encodeLegacy(text) : undefined) ?? encodeAs(charset, text),
    note:
      legacy && !fits ? " The file's Windows-1252 encoding cannot hold the new text, so that was saved as UTF-8." : "",
  };
}
