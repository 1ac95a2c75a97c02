// Reads the JSON files that are given to `tiller sim`, and writes the files that it creates.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import * as z from "zod";
import { Failure, messageOf } from "../base/failure.ts";
import { isRecord } from "../base/json.ts";
import { decodeText } from "../base/text.ts";
import { replySchema } from "./model/script.ts";

/** Reads and validates a scenario file. `schema` is a parameter, since a scenario for `--target` has one more field. */
export function readScenario<T>(path: string, schema: z.ZodType<T>): T {
  const value = readJson(path);
  if (isRecord(value) && typeof value.version === "number" && value.version > 1) {
    const newer = `${path} is a scenario of version ${value.version}, from a newer Tiller.`;
    throw new Failure("usage", `${newer} This one plays version 1.`);
  }
  return check(schema, value, `${path} is not a scenario`);
}

export function readReplies(path: string): z.infer<typeof replySchema>[] {
  return check(z.array(replySchema).min(1), readJson(path), `${path} is not a list of replies`);
}

/** Writes each text to its path, relative to `folder`, and creates the folders that are missing. */
export function writeFiles(folder: string, files: [path: string, text: string][]): void {
  for (const [path, text] of files) {
    mkdirSync(dirname(resolve(folder, path)), { recursive: true });
    writeFileSync(resolve(folder, path), text);
  }
}

function readJson(path: string): unknown {
  try {
    return JSON.parse(decodeText(readFileSync(path)));
  } catch (error) {
    throw new Failure("usage", `${path} cannot be read as JSON: ${messageOf(error)}`);
  }
}

function check<T>(schema: z.ZodType<T>, value: unknown, complaint: string): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  const where = z.core.toDotPath(issue?.path ?? []) || "the top";
  throw new Failure("usage", `${complaint}. At ${where}: ${issue?.message}.`);
}
