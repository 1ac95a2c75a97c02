import type { Image } from "../../../thread/events.ts";

const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/** Providers refuse more than 5 MB of base64, which is a third larger than the bytes that it encodes. */
const MAX_IMAGE_BYTES = 3_500_000;

/** Providers scale down an image that has more pixels on a side than this. */
const MAX_IMAGE_SIDE = 2000;

/** Converts any image that the browser can read to a format and size that a model accepts. */
export async function readImage(file: File): Promise<Image> {
  const bitmap = await createImageBitmap(file).catch(() => {
    throw new Error(`${file.name} is not an image that this browser can read.`);
  });
  let blob: Blob = file;
  const scale = Math.min(1, MAX_IMAGE_SIDE / Math.max(bitmap.width, bitmap.height));
  if (scale < 1 || file.size > MAX_IMAGE_BYTES || !IMAGE_TYPES.includes(file.type)) {
    const canvas = new OffscreenCanvas(Math.ceil(bitmap.width * scale), Math.ceil(bitmap.height * scale));
    canvas.getContext("2d")?.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
    blob = await canvas.convertToBlob({ type: "image/png" });
    if (blob.size > MAX_IMAGE_BYTES / 2) blob = await canvas.convertToBlob({ type: "image/jpeg", quality: 0.85 });
  }
  const url = await new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });
  return { mimeType: blob.type, data: String(url).replace(/^[^,]*,/, "") };
}
