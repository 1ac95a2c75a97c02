// The model sees and writes only LF. These functions convert to and from the line endings that a file really has.

/** Returns the character that ends a line: CR only if the text has no LF. Otherwise CR is content, as in git. */
export function lineBreakOf(text: string): "\n" | "\r" {
  return !text.includes("\n") && text.includes("\r") ? "\r" : "\n";
}

export function withLf(text: string): string {
  return text.replaceAll(lineBreakOf(text) === "\r" ? "\r" : "\r\n", "\n");
}

/** Returns the line ending that all lines share, or undefined if they differ. */
export function uniformEnding(text: string): string | undefined {
  if (lineBreakOf(text) === "\r") return "\r";
  if (text.includes("\r\n")) return /(?<!\r)\n/.test(text) ? undefined : "\r\n";
  return text.includes("\n") ? "\n" : undefined;
}

/** Returns a function that turns indexes into `withLf(text)` into indexes into `text`. Call it in rising order. */
export function originalIndexes(text: string): (index: number) => number {
  let removed = 0;
  let next = text.indexOf("\r\n");
  return (index) => {
    for (; next >= 0 && next < index + removed; next = text.indexOf("\r\n", next + 2)) removed++;
    return index + removed;
  };
}

/**
 * Returns a function that gives the ending of the line at an index. An unfinished last line gets the ending of the line
 * before it. Call it in rising order.
 */
export function localEndings(text: string): (index: number) => string {
  if (lineBreakOf(text) === "\r") return () => "\r";
  const last = text.lastIndexOf("\n");
  let next = -1;
  return (index) => {
    if (next < index) next = index > last ? last : text.indexOf("\n", index);
    return text[next - 1] === "\r" ? "\r\n" : "\n";
  };
}

export function countBreaks(text: string, from = 0, to = text.length): number {
  let count = 0;
  for (let index = from; index < to; index++) if (text.charCodeAt(index) === 10) count++;
  return count;
}

export function numbered(number: number, line: string): string {
  return `${number}\t${line}`;
}
