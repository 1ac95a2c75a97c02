// Draws pictures of any size, for tests and benchmarks.
import { crc32, deflateSync } from "node:zlib";
import { PhotonImage } from "@silvia-odwyer/photon-node";

/** `colourAt` returns a pixel as 0xRRGGBBAA. */
function pixelsOf(width, height, colourAt) {
  const pixels = Buffer.alloc(width * height * 4);
  for (let index = 0; index < width * height; index++)
    pixels.writeUInt32BE(colourAt(index % width, Math.floor(index / width)) >>> 0, index * 4);
  return pixels;
}

export function png(width, height, colourAt) {
  const pixels = pixelsOf(width, height, colourAt);
  const rows = Array.from({ length: height }, (_, y) => [
    Buffer.of(0),
    pixels.subarray(y * width * 4, (y + 1) * width * 4),
  ]);
  return pngOf(width, height, deflateSync(Buffer.concat(rows.flat()), { level: 1 }));
}

export function pngOf(width, height, data) {
  const number = (value) => Buffer.from(Uint32Array.of(value).buffer).reverse();
  const chunk = (type, ...parts) => {
    const body = Buffer.concat([Buffer.from(type), ...parts]);
    return Buffer.concat([number(body.length - 4), body, number(crc32(body))]);
  };
  const header = chunk("IHDR", number(width), number(height), Buffer.of(8, 6, 0, 0, 0));
  return Buffer.concat([Buffer.from("89504e470d0a1a0a", "hex"), header, chunk("IDAT", data), chunk("IEND")]);
}

export function jpeg(width, height, colourAt, orientation = 1) {
  const plain = Buffer.from(new PhotonImage(pixelsOf(width, height, colourAt), width, height).get_bytes_jpeg(90));
  const exif = `ffe10022457869660000 4d4d002a00000008 0001 0112 0003 00000001 000${orientation}0000 00000000`;
  return Buffer.concat([plain.subarray(0, 2), Buffer.from(exif.replaceAll(" ", ""), "hex"), plain.subarray(2)]);
}

/** Returns a painter of gradients with grain, which compress about as badly as a photo does. */
export function grain(amount) {
  let seed = 1;
  return (x, y) => {
    seed = (seed * 48271) % 0x7fffffff;
    const level = (base, shift) => (base % 128) + ((seed >> shift) % amount);
    return (level(x >> 4, 0) << 24) | (level(y >> 4, 8) << 16) | (level((x + y) >> 5, 16) << 8) | 0xff;
  };
}

export function decoded(base64) {
  const image = PhotonImage.new_from_byteslice(Buffer.from(base64, "base64"));
  const [width, height, pixels] = [image.get_width(), image.get_height(), image.get_raw_pixels()];
  return { width, height, at: (x, y) => [...pixels.subarray((y * width + x) * 4, (y * width + x + 1) * 4)] };
}
