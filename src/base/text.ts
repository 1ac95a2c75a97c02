// Turns bytes into text. The content is never used to guess a language or a code page.
import { isUtf8 } from "node:buffer";

export type UnicodeCharset = "utf-8" | "utf-16le" | "utf-16be";

const SAMPLE_BYTES = 4096;
const MAX_UTF8_CHARACTER_BYTES = 4;

/** Returns the charset that the byte order mark names, and UTF-8 if there is no mark. */
export function detectEncoding([first, second, third]: Uint8Array): { charset: UnicodeCharset; bomBytes: number } {
  if (first === 0xff && second === 0xfe) return { charset: "utf-16le", bomBytes: 2 };
  if (first === 0xfe && second === 0xff) return { charset: "utf-16be", bomBytes: 2 };
  return { charset: "utf-8", bomBytes: first === 0xef && second === 0xbb && third === 0xbf ? 3 : 0 };
}

/**
 * Tells whether the bytes have a byte order mark or are valid UTF-8. Otherwise their encoding is unknown.
 * Pass false as `isWhole` for the start of a longer text, whose last character may be cut in two.
 */
export function isUnicode(bytes: Uint8Array, isWhole = true): boolean {
  let end = isWhole ? bytes.length : bytes.length - 1;
  while (end > bytes.length - MAX_UTF8_CHARACTER_BYTES && isContinuation(bytes[end])) end--;
  return detectEncoding(bytes).bomBytes > 0 || isUtf8(bytes.subarray(0, end));
}

/** Text in an unknown encoding is shown as Windows-1252, which keeps its ASCII and has a character for every byte. */
export function charsetOf(bytes: Uint8Array, isWhole = true): UnicodeCharset | "windows-1252" {
  return isUnicode(bytes, isWhole) ? detectEncoding(bytes).charset : "windows-1252";
}

export function decodeText(bytes: Uint8Array, isWhole = true): string {
  return new TextDecoder(charsetOf(bytes, isWhole)).decode(bytes, { stream: !isWhole });
}

/** Decodes as other programs do, with U+FFFD for invalid bytes. Use it to check what an agent would read. */
export function decodeUnicode(bytes: Uint8Array): string {
  return new TextDecoder(detectEncoding(bytes).charset).decode(bytes);
}

export function isBinary(bytes: Uint8Array): boolean {
  return decodeUnicode(bytes.subarray(0, SAMPLE_BYTES)).includes("\0");
}

/** Tells whether a byte of UTF-8 lies inside a character, after its first byte. */
export function isContinuation(byte: number | undefined): boolean {
  return byte !== undefined && (byte & 0xc0) === 0x80;
}
