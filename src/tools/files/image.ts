import { inspectImage } from "../../base/images.ts";
import type { ToolResult } from "../../thread/events.ts";

/** Returns the image in the bytes, or the reason why it cannot be shown. Returns undefined if they hold no image. */
export function imageResult(name: string, bytes: Buffer, size?: number): ToolResult | undefined {
  const found = inspectImage(bytes, size);
  if (found === undefined) return undefined;
  if ("problem" in found) return { status: "error", output: `${name} ${found.problem}` };
  const images = [{ mimeType: found.mimeType, data: Buffer.from(found.bytes).toString("base64") }];
  return { status: "ok", output: `${name} is an image of ${found.width}x${found.height} pixels.`, images };
}
