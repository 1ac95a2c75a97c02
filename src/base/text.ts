// Bytes to text and back, whatever way an editor saved them.
import { isUtf8 } from "node:buffer";

/** Under `utf-8`, a byte that is no part of a valid sequence is read as Windows-1252. */
export type Charset = "utf-8" | "utf-16le" | "utf-16be";

export interface Encoding {
  charset: Charset;
  bomBytes: number;
}

const SAMPLE_BYTES = 4096;
/** Windows-1252 from 0x80 to 0x9F, where it differs from Latin-1. */
const LEGACY_ROW = "€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8dŽ\x8f\x90‘’“”•–—˜™š›œ\x9džŸ";
/** These begin characters whose second byte may be ASCII, and are rare or unassigned in Windows-1252. */
const SHIFT_JIS_LEADS = [0x81, 0x82, 0x83, 0x88, 0x89, 0x8b, 0x8d, 0x8f, 0x90, 0x98];

export function decodeText(bytes: Uint8Array): string {
  const { charset, bomBytes } = detectEncoding(bytes);
  return decodeAs(charset, bytes.subarray(bomBytes));
}

/** Looks only at the start, so the first part of a file gives the same answer as the whole. */
export function detectEncoding(bytes: Uint8Array): Encoding {
  const [first, second, third] = bytes;
  if (first === 0xef && second === 0xbb && third === 0xbf) return { charset: "utf-8", bomBytes: 3 };
  if (first === 0xff && second === 0xfe) return { charset: "utf-16le", bomBytes: 2 };
  if (first === 0xfe && second === 0xff) return { charset: "utf-16be", bomBytes: 2 };
  const sample = bytes.subarray(0, SAMPLE_BYTES);
  if (sample.includes(0) && sample.length % 2 === 0) {
    for (const charset of ["utf-16le", "utf-16be"] as const) {
      if (readsAsText(decodeAs(charset, sample))) return { charset, bomBytes: 0 };
    }
  }
  return { charset: "utf-8", bomBytes: 0 };
}

/** Text in any script has no control characters, and has spaces or line breaks unless it is one ASCII word. */
function readsAsText(sample: string): boolean {
  if (/[^\P{Cc}\t\n\f\r]/u.test(sample)) return false;
  const gaps = sample.match(/[ \t\n\r]/g)?.length ?? 0;
  return gaps * 100 >= sample.length || /^[ -~\s]+$/.test(sample);
}

export function isBinary(bytes: Uint8Array): boolean {
  return decodeText(bytes.subarray(0, SAMPLE_BYTES)).includes("\0");
}

export function decodeAs(charset: Charset, bytes: Uint8Array): string {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  if (charset === "utf-8") return isUtf8(buffer) ? buffer.toString() : decodeMixed(buffer);
  const units = buffer.subarray(0, buffer.length - (buffer.length % 2));
  return (charset === "utf-16le" ? units : Buffer.from(units).swap16()).toString("utf16le").toWellFormed();
}

function decodeMixed(bytes: Buffer): string {
  const units = Buffer.allocUnsafe(bytes.length * 2);
  let size = 0;
  for (let at = 0; at < bytes.length; ) {
    const length = sequenceLength(bytes, at);
    const byte = bytes[at] ?? 0;
    if (length > 1) size += units.write(bytes.toString("utf8", at, at + length), size, "utf16le");
    else size = units.writeUInt16LE(byte >= 0x80 && byte < 0xa0 ? LEGACY_ROW.charCodeAt(byte - 0x80) : byte, size);
    at += length;
  }
  return units.toString("utf16le", 0, size);
}

/** The bytes in the character at `at`: 1 for ASCII, and for a stray byte. */
function sequenceLength(bytes: Uint8Array, at: number): number {
  const lead = bytes[at] ?? 0;
  if (lead < 0xc2 || lead > 0xf4) return 1;
  const second = bytes[at + 1] ?? 0;
  // The narrower ranges rule out overlong forms, surrogates and code points past U+10FFFF.
  if (second < (lead === 0xe0 ? 0xa0 : lead === 0xf0 ? 0x90 : 0x80)) return 1;
  if (second > (lead === 0xed ? 0x9f : lead === 0xf4 ? 0x8f : 0xbf)) return 1;
  const length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  for (let next = 2; next < length; next++) if (!isContinuation(bytes[at + next])) return 1;
  return length;
}

export function isContinuation(byte: number | undefined): boolean {
  return byte !== undefined && (byte & 0xc0) === 0x80;
}

/** Turns indexes into `decodeText(bytes)` into offsets in `bytes`. It must be asked in rising order. */
export function byteOffsets(bytes: Uint8Array): (index: number) => number {
  const { charset, bomBytes } = detectEncoding(bytes);
  if (charset !== "utf-8") return (index) => bomBytes + index * 2;
  let offset = bomBytes;
  let reached = 0;
  return (index) => {
    while (reached < index) {
      const length = sequenceLength(bytes, offset);
      offset += length;
      reached += length === 4 ? 2 : 1;
    }
    return offset;
  };
}

/** Whether most of what is not ASCII was saved one byte to a character. */
export function isLegacy(bytes: Uint8Array): boolean {
  const { charset, bomBytes } = detectEncoding(bytes);
  if (charset !== "utf-8" || bomBytes > 0 || isUtf8(bytes)) return false;
  let strayLead = 0;
  for (let at = 0; at < bytes.length; ) {
    const length = sequenceLength(bytes, at);
    if ((bytes[at] ?? 0) >= 0x80) strayLead += length === 1 ? 1 : -1;
    at += length;
  }
  return strayLead > 0;
}

/**
 * Whether a file seems to be in an encoding that is not decoded here, such as Shift-JIS, GBK or Windows-1251. In those
 * scripts most bytes above ASCII stand side by side, while a Western language has an accented letter here and there.
 */
export function isForeign(bytes: Uint8Array): boolean {
  const { charset, bomBytes } = detectEncoding(bytes);
  if (charset !== "utf-8" || bomBytes > 0 || isUtf8(bytes)) return false;
  const isHigh = (at: number) => (bytes[at] ?? 0) >= 0x80;
  let [valid, western, foreign] = [0, 0, 0];
  for (let at = 0; at < bytes.length; ) {
    const length = sequenceLength(bytes, at);
    if (length > 1) valid++;
    else if (isHigh(at) && (isHigh(at - 1) || isHigh(at + 1) || SHIFT_JIS_LEADS.includes(bytes[at] ?? 0))) foreign++;
    else if (isHigh(at)) western++;
    at += length;
  }
  // Some pairs of bytes in such a file are valid UTF-8 by chance. Where most are, it is UTF-8 with some damage.
  return foreign >= western && foreign + western >= valid;
}

export function encodeAs(charset: Charset, text: string): Buffer {
  if (charset === "utf-8") return Buffer.from(text);
  const units = Buffer.from(text.toWellFormed(), "utf16le");
  return charset === "utf-16le" ? units : units.swap16();
}

/** Windows-1252, or nothing when the text has a character that it lacks. */
export function encodeLegacy(text: string): Buffer | undefined {
  const bytes = Buffer.allocUnsafe(text.length);
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    const same = code < 0x80 || (code >= 0xa0 && code <= 0xff);
    const column = same ? 0 : LEGACY_ROW.indexOf(text.charAt(index));
    if (column < 0) return undefined;
    bytes[index] = same ? code : 0x80 + column;
  }
  return bytes;
}
