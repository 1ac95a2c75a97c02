// Encodes new text as its file is encoded. The model sees neither a file's encoding nor its line endings, so an edit
// keeps both.
import { charsetOf, decodeText, detectEncoding, isUnicode } from "../../base/text.ts";
import { uniformEnding } from "../files/lines.ts";

/** `text` replaces what lies between two indexes into the file's decoded text. */
export interface Splice {
  start: number;
  end: number;
  text: string;
}

export const UNKNOWN_ENCODING = "is not UTF-8, and could be in Windows-1252, Shift-JIS, GBK or another encoding";

/** In Shift-JIS, GBK and Big5, a character's second byte can be as low as 0x40, so it can look like ASCII. */
const LEAST_TRAIL_BYTE = 0x40;

/** Encodes a file's whole new content, with the encoding and line endings of the old content if that was text. */
export function encodeLike(name: string, old: { bytes: Buffer; text?: string } | undefined, content: string): Buffer {
  if (old?.text === undefined) return Buffer.from(content);
  const bom = old.bytes.subarray(0, detectEncoding(old.bytes).bomBytes);
  const ending = uniformEnding(old.text) ?? "\n";
  const body = bom.length > 0 ? content.replace(/^\uFEFF/, "") : content;
  return Buffer.concat([bom, encoderFor(name, old.bytes)(ending === "\n" ? body : body.replace(/\r?\n/g, ending))]);
}

/** Applies the splices to a file. All other bytes are copied, not encoded again, so even invalid ones survive. */
export function applySplices(name: string, bytes: Buffer, splices: Splice[]): Buffer {
  const encode = encoderFor(name, bytes);
  const offsetOf = byteOffsets(bytes);
  const isEncodingKnown = isUnicode(bytes);
  const cutAt = (index: number) => {
    const offset = offsetOf(index);
    if (!isEncodingKnown && (bytes[offset - 1] ?? 0) >= 0x80 && (bytes[offset] ?? 0) >= LEAST_TRAIL_BYTE) {
      throw encodingError(name, "this change could cut one of its characters in two");
    }
    return offset;
  };
  const parts: Buffer[] = [];
  let copied = 0;
  for (const { start, end, text } of splices) {
    parts.push(bytes.subarray(copied, cutAt(start)), encode(text));
    copied = cutAt(end);
  }
  return Buffer.concat([...parts, bytes.subarray(copied)]);
}

/** Returns a function that turns indexes into `decodeText(bytes)` into offsets in `bytes`. Call it in rising order. */
function byteOffsets(bytes: Buffer): (index: number) => number {
  const charset = charsetOf(bytes);
  const { bomBytes } = detectEncoding(bytes);
  if (charset === "windows-1252") return (index) => index;
  // If a UTF-16 file has an odd length, add text before its last byte. After it, every code unit would be misaligned.
  if (charset !== "utf-8") return (index) => Math.min(bomBytes + index * 2, bytes.length - (bytes.length % 2));
  const text = decodeText(bytes);
  let [reached, offset] = [0, bomBytes];
  return (index) => {
    for (const part of text.slice(reached, index).split(/(\uFFFD)/)) {
      // The decoder puts one U+FFFD in the place of one, two or three invalid bytes.
      const isWidth = (width: number) => bytes.toString("utf8", offset, offset + width) === part;
      offset += part === "\uFFFD" ? ([3, 2].find(isWidth) ?? 1) : Buffer.byteLength(part);
    }
    reached = index;
    return offset;
  };
}

function encoderFor(name: string, old: Buffer): (text: string) => Buffer {
  const charset = charsetOf(old);
  return (text) => {
    // "windows-1252" is only a guess. ASCII is the only text with the same bytes in every encoding the file could have.
    if (charset === "windows-1252" && /\P{ASCII}/u.test(text))
      throw encodingError(name, "only ASCII can be written to it");
    if (!charset.startsWith("utf-16")) return Buffer.from(text);
    const units = Buffer.from(text.toWellFormed(), "utf16le");
    return charset === "utf-16le" ? units : units.swap16();
  };
}

function encodingError(name: string, consequence: string): Error {
  const advice = "Write the change another way, or convert the file with iconv in shell";
  return new Error(`${name} ${UNKNOWN_ENCODING}, so ${consequence}. It was left as it is. ${advice}.`);
}
