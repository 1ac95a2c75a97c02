import type { Image } from "../../../thread/events.ts";
import { FITTED_IMAGE } from "../../../thread/limits.ts";

const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/** Converts any image that the browser can read to a format and size that the host need not scale again. */
export async function readImage(file: File): Promise<Image> {
  const bitmap = await createImageBitmap(file).catch(() => {
    throw new Error(`${file.name} is not an image that this browser can read.`);
  });
  let blob: Blob = file;
  const scale = Math.min(1, FITTED_IMAGE.sidePixels / Math.max(bitmap.width, bitmap.height));
  if (scale < 1 || file.size > FITTED_IMAGE.bytes || !IMAGE_TYPES.includes(file.type)) {
    const canvas = new OffscreenCanvas(Math.ceil(bitmap.width * scale), Math.ceil(bitmap.height * scale));
    const drawing = canvas.getContext("2d");
    drawing?.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
    blob = await canvas.convertToBlob({ type: "image/png" });
    if (blob.size > FITTED_IMAGE.bytes && drawing) {
      // JPEG has no transparency, and would make it black.
      Object.assign(drawing, { globalCompositeOperation: "destination-over", fillStyle: "white" });
      drawing.fillRect(0, 0, canvas.width, canvas.height);
      blob = await canvas.convertToBlob({ type: "image/jpeg", quality: 0.85 });
    }
  }
  const url = await new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });
  return { mimeType: blob.type, data: String(url).replace(/^[^,]*,/, "") };
}
