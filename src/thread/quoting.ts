export const GAP = "[…]";

const encoder = new TextEncoder();

export const bytesOf = (text: string) => encoder.encode(text).length;

/** Every line is marked, so that no text can pass for a heading. */
export function quote(text: string): string {
  return `> ${text.trimEnd().replace(/\r\n?|[\n\v\f\u0085\u2028\u2029]/g, "\n> ")}`;
}

export function clip(text: string, limit: number): string {
  if (text.length * 3 <= limit || bytesOf(text) <= limit) return text;
  const { read } = encoder.encodeInto(text, new Uint8Array(Math.max(0, Math.floor(limit) - bytesOf(` ${GAP}`))));
  return `${text.slice(0, read)} ${GAP}`;
}
