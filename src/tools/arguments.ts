import * as z from "zod";
import { isRecord } from "../thread/json.ts";

/** A tool's arguments. Many models send null for one that they mean to leave out. */
export function argumentsOf<Shape extends z.ZodRawShape>(shape: Shape) {
  return z.preprocess(withoutNulls, z.object(shape));
}

function withoutNulls(input: unknown): unknown {
  return isRecord(input) ? Object.fromEntries(Object.entries(input).filter(([, value]) => value !== null)) : input;
}

export const filePath = z.string().min(1).describe("Relative to the working folder, or absolute");
