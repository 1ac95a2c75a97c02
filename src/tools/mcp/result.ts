// Converts a server's result to the text and images that the model gets.

import { isDeepStrictEqual } from "node:util";
import { inspectImage } from "../../base/images.ts";
import { isRecord, type Json, type JsonObject, parseObject } from "../../base/json.ts";
import type { Image, ToolResult } from "../../thread/events.ts";
import { reportText } from "../output/capture.ts";
import type { ToolContext } from "../tool.ts";
import { MAX_RESULT_IMAGES } from "./limits.ts";

export async function resultOf(result: JsonObject, context: ToolContext): Promise<ToolResult> {
  const { content = [], structuredContent = null, isError } = result;
  const images: Image[] = [];
  const texts = [content].flat().flatMap((block) => textOf(block, images) ?? []);
  // A server should repeat its structured content as text, and most do.
  if (structuredContent !== null && !texts.some((text) => isDeepStrictEqual(parseObject(text), structuredContent))) {
    texts.push(JSON.stringify(structuredContent));
  }
  const output = (await reportText(texts.join("\n"), context)) || "[No output.]";
  return { status: isError === true ? "error" : "ok", output, images: images.length > 0 ? images : undefined };
}

function textOf(block: Json, images: Image[]): string | undefined {
  if (!isRecord(block)) return block === null ? undefined : String(block);
  const { type, text, uri, name, description, mimeType, data, blob } = isRecord(block.resource)
    ? block.resource
    : block;
  const label = [type === "resource_link" && name, uri, mimeType].filter((part) => typeof part === "string").join(", ");
  if (typeof text === "string") return uri === undefined ? text : `[${label}]\n${text}`;
  if (type === "resource_link")
    return `[A link: ${label}] ${typeof description === "string" ? description : ""}`.trim();
  const base64 = data ?? blob;
  if (typeof base64 !== "string") return JSON.stringify(block);

  const bytes = Buffer.from(base64.replace(/^data:[^,]*,/, ""), "base64");
  const image = inspectImage(bytes);
  if (image === undefined) return `[Left out, since it is no text or image that a model reads: ${label}]`;
  if ("problem" in image) return `[Left out, since it ${image.problem}]`;
  if (images.length >= MAX_RESULT_IMAGES) return `[An image is left out: the limit is ${MAX_RESULT_IMAGES} a call.]`;
  images.push({ mimeType: image.mimeType, data: Buffer.from(image.bytes).toString("base64") });
  return `[Image ${images.length}]`;
}
