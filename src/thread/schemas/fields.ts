// The building blocks of the schemas in this folder. Their checks matter when events are imported from a file.
import * as z from "zod";
import { isRecord, type JsonObject } from "../../base/json.ts";
import { MAX_NAME_CHARACTERS } from "../limits.ts";

export const LATEST_TIME = Date.UTC(9999, 0);

export const text = z.string();
export const texts = z.array(text);
/** A name goes into the thread's state, and so into every commit and every list. Its length is therefore limited. */
export const name = text.max(MAX_NAME_CHARACTERS);
export const count = z.int().min(0);
/** Times are in milliseconds since 1970. */
export const time = z.int().min(0).max(LATEST_TIME);
export const flag = z.literal(true).optional();
export const json = z.custom<JsonObject>(isRecord, "expected an object");

// The next three values become parts of file names and arguments of git, so their form is checked.
export const threadId = text.regex(/^[0-9a-f]{20}$/, "expected a thread's id");
export const objectId = text.regex(/^[0-9a-f]{32,64}$/, "expected a snapshot's id");
export const folder = name.regex(/^\/[^\0]*$/, "expected an absolute path");

export function event<Type extends string, Shape extends z.ZodRawShape>(type: Type, shape: Shape) {
  return z.object({ type: z.literal(type), ...shape });
}
