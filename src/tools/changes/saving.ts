// New text as bytes. The model is not shown a file's encoding or line endings, so it cannot be asking to change them.
import { byteOffsets, detectEncoding, encodeAs, encodeLegacy, isForeign, isLegacy } from "../../base/text.ts";
import { uniformEnding } from "../files/lines.ts";

/** `text` takes the place of what lies between two indexes into the file's decoded text. */
export interface Splice {
  start: number;
  end: number;
  text: string;
}

export const FOREIGN_ENCODING = "an encoding other than UTF-8, UTF-16 and Windows-1252, such as Shift-JIS or GBK";

/** In Shift-JIS, GBK and Big5 a character's second byte may be any from here up, ASCII letters included. */
const LEAST_TRAIL_BYTE = 0x40;

/** A whole content, saved as the old one was if that was text. */
export function savedLike(name: string, old: { bytes: Buffer; text?: string } | undefined, content: string): Buffer {
  if (old?.text === undefined) return Buffer.from(content);
  const bom = old.bytes.subarray(0, detectEncoding(old.bytes).bomBytes);
  const ending = uniformEnding(old.text) ?? "\n";
  const body = bom.length > 0 ? content.replace(/^\uFEFF/, "") : content;
  return Buffer.concat([bom, encoderLike(name, old.bytes)(ending === "\n" ? body : body.replace(/\r?\n/g, ending))]);
}

/** Copies the old bytes around each splice and never encodes them again, so even undecodable ones survive. */
export function spliced(name: string, bytes: Buffer, splices: Splice[]): Buffer {
  const encode = encoderLike(name, bytes);
  const offsetOf = byteOffsets(bytes);
  const mayHaveWideCharacters = isForeign(bytes);
  const cutAt = (index: number) => {
    const offset = offsetOf(index);
    if (mayHaveWideCharacters && (bytes[offset - 1] ?? 0) >= 0x80 && (bytes[offset] ?? 0) >= LEAST_TRAIL_BYTE) {
      throw misfit(name, FOREIGN_ENCODING, "this change could cut one of its characters in two");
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

/** It refuses text that the file's encoding cannot hold, since no program could read a file that is in two. */
function encoderLike(name: string, old: Buffer): (text: string) => Buffer {
  const { charset } = detectEncoding(old);
  if (isForeign(old)) {
    return (text) => {
      if (/\P{ASCII}/u.test(text)) throw misfit(name, FOREIGN_ENCODING, "only ASCII can be written to it");
      return Buffer.from(text);
    };
  }
  if (!isLegacy(old)) return (text) => encodeAs(charset, text);
  return (text) => {
    const bytes = encodeLegacy(text);
    if (bytes) return bytes;
    const lacking = [...text].find((character) => encodeLegacy(character) === undefined);
    throw misfit(name, "Windows-1252", `that has no ${JSON.stringify(lacking)}`);
  };
}

function misfit(name: string, encoding: string, why: string): Error {
  const advice = "Write the change another way, or convert the file with iconv in shell";
  return new Error(`${name} is in ${encoding}, and ${why}, so it was left as it is. ${advice}.`);
}
