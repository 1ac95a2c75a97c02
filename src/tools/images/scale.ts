// Scales an image down. Decoding a photo takes seconds and hundreds of megabytes, so this runs in a helper process.
import type { Computation } from "../../system/processes/offload.ts";
import { FITTED_IMAGE } from "../../thread/limits.ts";

const JPEG_QUALITIES = [85, 70];
/** An image that is still too large at the lowest quality shrinks by this factor, until it fits. */
const SHRINK = 0.75;
const CHANNELS = 4;

interface Raster {
  /** Each pixel has four bytes: red, green, blue and alpha. */
  pixels: Uint8Array;
  width: number;
  height: number;
}

export interface ScaledImage {
  mimeType: string;
  bytes: Uint8Array;
  width: number;
  height: number;
}

/** Gives undefined for an image whose pixels cannot be decoded. */
export const SCALE_IMAGE: Computation<{ mimeType: string; bytes: Uint8Array }, ScaledImage | undefined> = {
  name: "scale an image",
  async run({ mimeType, bytes }) {
    const [{ PhotonImage, resize, SamplingFilter }, { imageSize }] = await Promise.all([
      import("@silvia-odwyer/photon-node"),
      import("image-size"),
    ]);
    const original = await Promise.try(() => PhotonImage.new_from_byteslice(bytes)).catch(() => undefined);
    if (original === undefined) return undefined;
    const [width, height] = [original.get_width(), original.get_height()];
    const { orientation = 1 } = mimeType === "image/jpeg" ? imageSize(bytes) : {};

    for (let factor = Math.min(1, FITTED_IMAGE.sidePixels / Math.max(width, height)); ; factor *= SHRINK) {
      const side = (length: number) => Math.max(1, Math.round(length * factor));
      const small = resize(original, side(width), side(height), SamplingFilter.CatmullRom);
      const { pixels, ...size } = upright(
        { pixels: small.get_raw_pixels(), width: side(width), height: side(height) },
        orientation,
      );
      const encoder = (given: Uint8Array) => new PhotonImage(given, size.width, size.height);
      // PNG keeps a screenshot's text sharp, and its transparency.
      const png = mimeType === "image/jpeg" ? undefined : encoder(pixels).get_bytes();
      if (png && png.length <= FITTED_IMAGE.bytes) return { mimeType: "image/png", bytes: png, ...size };
      const opaque = encoder(onWhite(pixels));
      for (const quality of JPEG_QUALITIES) {
        const jpeg = opaque.get_bytes_jpeg(quality);
        if (jpeg.length <= FITTED_IMAGE.bytes) return { mimeType: "image/jpeg", bytes: jpeg, ...size };
      }
    }
  },
};

/** Turns the pixels as an EXIF orientation (1 to 8) says. The scaled copy has no EXIF, and the decoder ignores it. */
function upright(raster: Raster, orientation: number): Raster {
  if (!(orientation >= 2 && orientation <= 8)) return raster;
  const { width, height } = raster;
  const isTransposed = orientation >= 5;
  const isMirrored = [2, 3, 7, 8].includes(orientation);
  const isFlipped = [3, 4, 6, 7].includes(orientation);
  const from = new Uint32Array(Uint8Array.from(raster.pixels).buffer);
  const to = new Uint32Array(from.length);
  for (let y = 0; y < height; y++) {
    for (let x = 0; x < width; x++) {
      const [column, row] = [isMirrored ? width - 1 - x : x, isFlipped ? height - 1 - y : y];
      to[isTransposed ? column * height + row : row * width + column] = from[y * width + x] ?? 0;
    }
  }
  return {
    pixels: new Uint8Array(to.buffer),
    ...(isTransposed ? { width: height, height: width } : { width, height }),
  };
}

/** JPEG has no transparency, and the encoder would make it black, which hides dark text. */
function onWhite(pixels: Uint8Array): Uint8Array {
  return pixels.map((value, index) => {
    const alphaAt = index - (index % CHANNELS) + CHANNELS - 1;
    return index === alphaAt ? 255 : 255 - Math.round(((255 - value) * (pixels[alphaAt] ?? 0)) / 255);
  });
}
