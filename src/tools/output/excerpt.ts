// Shortens text without cutting a character in two: a lone surrogate, once stored, spoils every later request.
import { isContinuation } from "../../base/text.ts";

export function firstBytes(text: string, limitBytes: number): string {
  const bytes = Buffer.from(text.slice(0, limitBytes + 1));
  let end = Math.min(limitBytes, bytes.length);
  while (isContinuation(bytes[end])) end--;
  return bytes.toString("utf8", 0, end);
}

export function lastBytes(text: string, limitBytes: number): string {
  const bytes = Buffer.from(text.slice(-limitBytes - 1));
  let start = Math.max(0, bytes.length - limitBytes);
  while (isContinuation(bytes[start])) start++;
  return bytes.toString("utf8", start);
}

/** Joins a text's two ends around a note of the bytes dropped. They may overlap if each fills half of the limit. */
export function joinEnds(start: string, end: string, totalBytes: number, limitBytes: number): string {
  const half = Math.floor((limitBytes - gap(totalBytes).length) / 2);
  const head = firstBytes(start, half);
  const tail = lastBytes(end, half);
  return head + gap(totalBytes - Buffer.byteLength(head) - Buffer.byteLength(tail)) + tail;
}

function gap(droppedBytes: number): string {
  return `\n[... ${droppedBytes} bytes dropped ...]\n`;
}

export function excerpt(text: string, limitBytes: number): string {
  const size = Buffer.byteLength(text);
  return size <= limitBytes ? text : joinEnds(text, text, size, limitBytes);
}

/** Returns the start of a text, with an ellipsis if there is more. */
export function abridge(text: string, limitBytes: number): string {
  const start = firstBytes(text, limitBytes);
  return start.length < text.length ? `${start}…` : start;
}

/** Returns the first lines that fit in the limit, counting a line break after each. */
export function linesWithin(lines: string[], limitBytes: number): string[] {
  let bytesLeft = limitBytes;
  return lines.filter((line) => {
    bytesLeft -= Buffer.byteLength(line) + 1;
    return bytesLeft >= 0;
  });
}

export function formatSize(bytes: number): string {
  const [unit, scale] = bytes >= 1e9 ? ["GB", 1e9] : bytes >= 1e6 ? ["MB", 1e6] : ["KB", 1e3];
  return bytes < 1e3 ? `${bytes} bytes` : `${Number((bytes / scale).toFixed(1))} ${unit}`;
}
