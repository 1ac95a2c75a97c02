import * as z from "zod";
import { isRecord } from "../base/json.ts";
import { abridge } from "./output/excerpt.ts";

/** Other agents' tools take these to say what a call is for. They cannot change what it does. */
const LABELS = ["description", "explanation", "justification"];

const MAX_NAMES_BYTES = 1000;

/**
 * A tool's arguments, or an object among them. One that the tool does not have is refused, since the call could do
 * something else without it. Only `labels` and null, which many models send for one that they leave out, are ignored.
 */
export function argumentsOf<Shape extends z.ZodRawShape>(shape: Shape, labels = LABELS) {
  // The check is not part of the object's schema, so that the JSON Schema stays one that every provider takes.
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
