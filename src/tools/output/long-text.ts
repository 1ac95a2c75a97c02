import type { ToolContext } from "../tool.ts";
import { OutputCapture } from "./capture.ts";

/** Prepares a text for the model. If it is too long, it is cut and saved, as a command's output is. */
export function reportText(text: string, context: ToolContext): Promise<string> {
  const capture = new OutputCapture();
  capture.add(Buffer.from(text));
  return capture.report(context);
}
