// These schemas parse what other programs send. A field or an item that is not as expected counts as absent.
import * as z from "zod";
import { isRecord, type JsonObject } from "../../base/json.ts";
import type { Image } from "../../thread/events.ts";
import { MAX_COUNT } from "../../thread/limits.ts";

export function maybe<T>(schema: z.ZodType<T>) {
  return schema.optional().catch(undefined);
}

export function listOf<T>(schema: z.ZodType<T>) {
  return z
    .array(maybe(schema))
    .catch([])
    .transform((items) => items.filter((item) => item !== undefined));
}

/** Parses a message's content, where a plain string stands for a single text block. */
export function textOrListOf<T>(schema: z.ZodType<T>) {
  return z.union([z.string().transform((words) => [schema.parse({ type: "text", text: words })]), listOf(schema)]);
}

/** Returns the number in the pattern's first group, or undefined if the pattern does not match. */
export function numberIn(words: string, pattern: RegExp): number | undefined {
  const digits = pattern.exec(words)?.[1];
  return digits === undefined ? undefined : Number(digits);
}

export const text = z.string().catch("");
export const count = z.number().nonnegative().max(MAX_COUNT).catch(0);
/** Accepts any object. Its members need no check, since they come from `JSON.parse`. */
export const jsonObject = z.custom<JsonObject>(isRecord);
export const anything = z.unknown();

/** MCP, ACP and pi all use this content block. */
export const block = z.object({
  type: text,
  text: maybe(z.string()),
  data: maybe(z.string()),
  mimeType: maybe(z.string()),
});

export function contentOf(blocks: z.infer<typeof block>[]): { text: string; images: Image[] } {
  return {
    text: blocks.flatMap((part) => part.text ?? []).join("\n"),
    images: blocks.flatMap(({ type, data, mimeType }) =>
      type === "image" && data && mimeType ? [{ data, mimeType }] : [],
    ),
  };
}

export const planEntries = listOf(
  z
    .object({ content: z.string(), status: z.enum(["pending", "in_progress", "completed"]).catch("pending") })
    .transform(({ content, status }) => ({ text: content, status })),
);
