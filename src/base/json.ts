export type Json = string | number | boolean | null | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Two characters of JSON can become an object of 60 bytes, so a limit on a text's length does not bound its memory. */
export const MAX_JSON_VALUES = 1_000_000;

/** Tells whether JSON has over `MAX_JSON_VALUES` values, without parsing it. */
export function hasTooManyValues(text: string): boolean {
  if (text.length <= MAX_JSON_VALUES) return false;
  const marks = /["[{,]/g;
  for (let count = 0; marks.test(text); ) {
    if (text[marks.lastIndex - 1] === '"') marks.lastIndex = endOfString(text, marks.lastIndex);
    else if (++count > MAX_JSON_VALUES) return true;
  }
  return false;
}

function endOfString(text: string, start: number): number {
  for (let quote = text.indexOf('"', start); quote >= 0; quote = text.indexOf('"', quote + 1)) {
    let backslashes = 0;
    while (text[quote - backslashes - 1] === "\\") backslashes++;
    if (backslashes % 2 === 0) return quote + 1;
  }
  return text.length;
}

/** Returns undefined unless `text` is valid JSON for an object, with at most `MAX_JSON_VALUES` values. */
export function parseObject(text: string): JsonObject | undefined {
  if (hasTooManyValues(text)) return undefined;
  try {
    const value: Json = JSON.parse(text);
    return isRecord(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** Copies plain data and rewrites every string in it, including the keys. */
export function mapStrings<T>(value: T, rewrite: (text: string) => string): T;
export function mapStrings(value: unknown, rewrite: (text: string) => string): unknown {
  if (typeof value === "string") return rewrite(value);
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, rewrite));
  if (!isRecord(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [rewrite(key), mapStrings(item, rewrite)]));
}

/** Estimates the length of a value's JSON, without building it. */
export function charactersOf(value: unknown): number {
  if (typeof value === "string") return value.length;
  if (typeof value !== "object" || value === null) return 1;
  return Object.values(value).reduce((sum: number, item) => sum + 1 + charactersOf(item), 0);
}
