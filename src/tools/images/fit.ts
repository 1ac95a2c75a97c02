// Brings each image down to a size that every provider takes. That happens once, before the image enters the log.
import { Failure } from "../../base/failure.ts";
import { type InspectedImage, inspectImage } from "../../base/images.ts";
import type { System } from "../../system/system.ts";
import type { Image, ToolResult } from "../../thread/events.ts";
import { FITTED_IMAGE } from "../../thread/limits.ts";
import { SCALE_IMAGE, type ScaledImage } from "./scale.ts";

interface Context {
  system: System;
  signal?: AbortSignal;
}

/** An image that cannot be decoded stays as it is. If the provider refuses it too, requests leave it out. */
async function fitted(image: InspectedImage, { system, signal }: Context): Promise<ScaledImage> {
  const { mimeType, bytes, width, height } = image;
  if (bytes.length <= FITTED_IMAGE.bytes && Math.max(width, height) <= FITTED_IMAGE.sidePixels) return image;
  return (await system.offload(SCALE_IMAGE, { mimeType, bytes }, signal)) ?? image;
}

function encoded({ mimeType, bytes }: ScaledImage): Image {
  return { mimeType, data: Buffer.from(bytes).toString("base64") };
}

export async function fitImage(image: InspectedImage, context: Context): Promise<Image> {
  return encoded(await fitted(image, context));
}

/** Fits the images of a person's message. One in a format that Tiller cannot read is left for the model to try. */
export async function fitMessageImages(system: System, images: Image[]): Promise<Image[]> {
  return Array.fromAsync(images, (image, index) => {
    const found = inspectImage(Buffer.from(image.data, "base64"));
    if (found && "bytes" in found) return fitImage(found, { system });
    if (found?.isOverLimit) throw new Failure("too_large", `Image ${index + 1} ${found.problem}`);
    return image;
  });
}

/** Returns the image in the bytes, or the reason why it cannot be shown. Returns undefined if they hold no image. */
export async function imageResult(
  name: string,
  bytes: Buffer,
  context: Context,
  size?: number,
): Promise<ToolResult | undefined> {
  const found = inspectImage(bytes, size);
  if (found === undefined) return undefined;
  if ("problem" in found) return { status: "error", output: `${name} ${found.problem}` };
  const shown = await fitted(found, context);
  const isSameSize = shown.width === found.width && shown.height === found.height;
  const scale = isSameSize ? "" : `, shown at ${shown.width}x${shown.height}`;
  const output = `${name} is an image of ${found.width}x${found.height} pixels${scale}.`;
  return { status: "ok", output, images: [encoded(shown)] };
}
