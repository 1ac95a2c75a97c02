// Recognises an image by its bytes, and checks all of it, since one that a provider refuses would stay in the history.
// The package image-size cannot do this. It reads only the header, and so accepts a file that is cut short or damaged.

const MAX_IMAGE_BYTES = 20_000_000;
/** A small file can hold a huge image, which takes over ten bytes a pixel while it is scaled. */
const MAX_IMAGE_PIXELS = 64_000_000;

interface ImageSize {
  width: number;
  height: number;
  /** Holds the part to send, if that is not the whole file. */
  bytes?: Uint8Array;
}

/** A `problem` completes a sentence that begins with the file's name. */
export type ImageInspection = InspectedImage | { problem: string; isOverLimit?: true };
export type InspectedImage = Required<ImageSize> & { mimeType: string };

/** Each `measure` walks the whole file. For a broken file, it returns undefined or throws a RangeError. */
const FORMATS = [
  { name: "PNG", start: /^\x89PNG\r\n/, measure: measurePng },
  { name: "JPEG", start: /^\xff\xd8\xff/, measure: measureJpeg },
  { name: "GIF", start: /^GIF8[79]a/, measure: measureGif },
  { name: "WebP", start: /^RIFF....WEBP/s, measure: measureWebp },
];

/** Checks an image. Returns undefined for an unknown format. For a file over the limit, pass its start and `size`. */
export function inspectImage(bytes: Uint8Array, size = bytes.length): ImageInspection | undefined {
  const format = FORMATS.find(({ start }) => start.test(asciiAt(bytes, 0, 12)));
  if (format === undefined) return undefined;
  const { name, measure } = format;
  if (size > MAX_IMAGE_BYTES) {
    return {
      problem: `is a ${name} image over the limit of ${MAX_IMAGE_BYTES / 1e6} MB. Make a smaller copy.`,
      isOverLimit: true,
    };
  }
  let image: ImageSize | undefined;
  try {
    image = measure(new DataView(bytes.buffer, bytes.byteOffset, bytes.length), bytes);
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
  }
  if (!image?.width || !image.height) return { problem: `is a ${name} image that is cut short or damaged.` };
  const { width, height } = image;
  if (width * height > MAX_IMAGE_PIXELS) {
    const limit = `over the limit of ${MAX_IMAGE_PIXELS / 1e6} million`;
    return { problem: `is an image of ${width}x${height} pixels, ${limit}. Make a smaller copy.`, isOverLimit: true };
  }
  return { mimeType: `image/${name.toLowerCase()}`, width, height, bytes: image.bytes ?? bytes };
}

function asciiAt(bytes: Uint8Array, at: number, length: number): string {
  return String.fromCharCode(...bytes.subarray(at, at + length));
}

function measurePng(view: DataView, bytes: Uint8Array): ImageSize | undefined {
  if (asciiAt(bytes, 12, 4) !== "IHDR") return undefined;
  const { crc32 } = process.getBuiltinModule("node:zlib");
  let hasPixels = false;
  for (let at = 8; ; ) {
    const [type, end] = [asciiAt(bytes, at + 4, 4), at + 8 + view.getUint32(at)];
    const checksum = view.getUint32(end);
    // Decoders skip a damaged chunk if it is optional, and the name of an optional chunk begins in lower case.
    if (!/^[a-z]/.test(type) && checksum !== crc32(bytes.subarray(at + 4, end))) return undefined;
    if (type === "IEND") return hasPixels ? { width: view.getUint32(16), height: view.getUint32(20) } : undefined;
    hasPixels ||= type === "IDAT";
    at = end + 4;
  }
}

function measureJpeg(view: DataView, bytes: Uint8Array): ImageSize | undefined {
  let image: ImageSize | undefined;
  let hasPixels = false;
  for (let at = 2; ; ) {
    // The pixel data has no length field, and ends at the next marker.
    at = bytes.indexOf(0xff, at) + 1;
    if (at === 0) return undefined;
    const marker = view.getUint8(at);
    if (marker === 0xd9) return hasPixels ? image : undefined;
    const hasSegment = marker >= 0xc0 && marker < 0xff && (marker < 0xd0 || marker > 0xd8);
    if (!hasSegment) continue;
    // Only baseline, extended and progressive frames are accepted, since few decoders know the other kinds.
    if (marker <= 0xc2) image = { height: view.getUint16(at + 4), width: view.getUint16(at + 6) };
    hasPixels ||= marker === 0xda;
    at += 1 + view.getUint16(at + 1);
  }
}

/** Only the first frame is kept, since OpenAI refuses animations and the other providers ignore later frames. */
function measureGif(view: DataView, bytes: Uint8Array): ImageSize | undefined {
  const colours = (flags: number) => (flags & 0x80 ? 6 << (flags & 7) : 0);
  for (let at = 13 + colours(view.getUint8(10)); ; at++) {
    const isFrame = view.getUint8(at) === 0x2c;
    if (!isFrame && view.getUint8(at) !== 0x21) return undefined;
    at += isFrame ? 11 + colours(view.getUint8(at + 9)) : 2;
    while (view.getUint8(at) > 0) at += 1 + view.getUint8(at);
    if (!isFrame) continue;
    const first = new Uint8Array(at + 2).fill(0x3b);
    first.set(bytes.subarray(0, at + 1));
    return { width: view.getUint16(6, true), height: view.getUint16(8, true), bytes: first };
  }
}

function measureWebp(view: DataView, bytes: Uint8Array): ImageSize | undefined {
  const end = 8 + view.getUint32(4, true);
  const types = new Set<string>();
  for (let at = 12; at < end; at += at % 2) {
    types.add(asciiAt(bytes, at, 4));
    at += 8 + view.getUint32(at + 4, true);
    if (at > bytes.length) return undefined;
  }
  if (!["VP8 ", "VP8L", "ANMF"].some((type) => types.has(type))) return undefined;
  switch (asciiAt(bytes, 12, 4)) {
    case "VP8 ":
      return { width: view.getUint16(26, true) & 0x3fff, height: view.getUint16(28, true) & 0x3fff };
    case "VP8L": {
      const bits = view.getUint32(21, true);
      return { width: (bits & 0x3fff) + 1, height: ((bits >>> 14) & 0x3fff) + 1 };
    }
    case "VP8X":
      return { width: (view.getUint32(23, true) >>> 8) + 1, height: (view.getUint32(26, true) >>> 8) + 1 };
    default:
      return undefined;
  }
}
