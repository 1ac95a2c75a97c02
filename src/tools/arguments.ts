import * as z from "zod";
import { isRecord } from "../base/json.ts";
import { abridge } from "./output/excerpt.ts";

/** Models learn these arguments from other agents' tools. They only describe a call, so ignoring them is safe. */
const LABELS = ["description", "explanation", "justification"];

const MAX_NAMES_BYTES = 1000;

/**
 * Builds the schema of a tool's arguments, or of an object among them. An unknown argument is refused, since the call
 * might not do what the model meant without it. `labels` are ignored, and so is null, which many models send for an
 * argument that they leave out.
 */
export function argumentsOf<Shape extends z.ZodRawShape>(shape: Shape, labels = LABELS) {
  // The check runs before the object's schema, not in it, so that every provider accepts the JSON Schema.
  return z.preprocess((input, context) => {
    if (!isRecord(input)) return input;
    const given = Object.entries(input).filter(([, value]) => value !== null);
    const unknown = given.map(([name]) => name).filter((name) => !Object.hasOwn(shape, name) && !labels.includes(name));
    if (unknown.length > 0) context.addIssue(unknownArguments(unknown, Object.keys(shape)));
    return Object.fromEntries(given);
  }, z.object(shape));
}

export function unknownArguments(unknown: string[], valid: string[]): string {
  const names = abridge(unknown.map((name) => JSON.stringify(name)).join(", "), MAX_NAMES_BYTES);
  const choices = valid.length > 0 ? `The valid ones are: ${valid.join(", ")}` : "There are no valid ones";
  return `Unknown ${unknown.length === 1 ? "argument" : "arguments"} ${names}. ${choices}.`;
}

export const filePath = z.string().min(1).describe("Relative to the working folder, or absolute");
