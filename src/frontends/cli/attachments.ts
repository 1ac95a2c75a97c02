// Reads the files that are attached with `--file`.

import { codeOf, Failure, messageOf } from "../../base/failure.ts";
import { quoteFile } from "../../base/quoting.ts";
import type { Content, Image } from "../../thread/events.ts";
import { checkMessage, MAX_MESSAGE_BYTES, MAX_MESSAGE_WITH_IMAGES_BYTES } from "../../thread/limits.ts";
import { complain } from "./display/output.ts";

const MAX_FILES = 100;

/** Attaches files to a message. Their text goes after the person's, so that a slash command stays at the start. */
export async function withFiles(text: string, paths: string[] = []): Promise<Content> {
  if (paths.length > MAX_FILES) throw new Failure("too_large", `At most ${MAX_FILES} files can be attached.`);
  const content: Content = { text };
  for (const path of new Set(paths)) {
    const attached = await load(path);
    if (typeof attached === "string") content.text += `\n\n${attached}`;
    else content.images = [...(content.images ?? []), attached];
    checkMessage(content.text, content.images);
  }
  return content;
}

async function load(path: string): Promise<string | Image> {
  // These modules are loaded on use, since most messages have no file.
  const { readFile, stat } = process.getBuiltinModule("node:fs/promises");
  const { resolve } = process.getBuiltinModule("node:path");
  const { isBinary } = await import("../../base/text.ts");
  const { inspectImage } = await import("../../base/images.ts");
  const refusal = (problem: string) => new Failure("usage", `--file ${path} ${problem}`);
  const unreadable = (error: unknown): never => {
    throw refusal(codeOf(error) === "ENOENT" ? "does not exist." : `cannot be read: ${messageOf(error)}.`);
  };

  const info = await stat(path).catch(unreadable);
  if (info.isDirectory()) throw refusal("is a folder. Attach files in it, or name it in the message.");
  if (!info.isFile()) throw refusal("is a pipe, socket or device, not a regular file. Pipe its text in instead.");
  const tooLarge = refusal("is over the limit of 10 MB, or 20 MB for an image. Name it in the message instead.");
  if (info.size > MAX_MESSAGE_WITH_IMAGES_BYTES) throw tooLarge;
  const bytes = await readFile(path).catch(unreadable);
  const image = inspectImage(bytes);
  if (image && "bytes" in image) return { mimeType: image.mimeType, data: Buffer.from(image.bytes).toString("base64") };
  if (image === undefined && info.size > MAX_MESSAGE_BYTES) throw tooLarge;
  if (isBinary(bytes)) throw refusal(image?.problem ?? "is neither text nor a PNG, JPEG, GIF or WebP image.");

  const text = (await decodeInput(`--file ${path}`, bytes)).replace(/\r\n?/g, "\n").replace(/\n$/, "");
  return quoteFile(resolve(path), text);
}

/** Decodes a file or piped input, and warns the person if it is not Unicode. */
export async function decodeInput(source: string, bytes: Uint8Array, isWhole = true): Promise<string> {
  const { decodeText, isUnicode } = await import("../../base/text.ts");
  if (!isUnicode(bytes, isWhole))
    complain(`${source} is not UTF-8, so it is read as Windows-1252. If that is wrong, convert it with iconv.`);
  return decodeText(bytes, isWhole);
}
