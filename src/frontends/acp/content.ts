// Converts a prompt's blocks to a message, which is one text and its images.

import { fileURLToPath } from "node:url";
import * as z from "zod";
import { Failure } from "../../base/failure.ts";
import { quoteFile } from "../../base/quoting.ts";
import type { Content, Image } from "../../thread/events.ts";

/** Validates the blocks in an extension method. The SDK validates only a prompt's, and does not export its schemas. */
export const blockSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text"), text: z.string() }),
  z.object({ type: z.enum(["image", "audio"]), mimeType: z.string(), data: z.string() }),
  z.object({ type: z.literal("resource_link"), uri: z.string() }),
  z.object({
    type: z.literal("resource"),
    resource: z.union([
      z.object({ uri: z.string(), text: z.string() }),
      z.object({ uri: z.string(), blob: z.string(), mimeType: z.string().nullish() }),
    ]),
  }),
]);

/** Joins the blocks. An attached file's content goes at the end, so that a slash command stays at the start. */
export function contentOf(blocks: z.infer<typeof blockSchema>[]): Content {
  let text = "";
  const quoted: string[] = [];
  const images: Image[] = [];
  const add = (more: string, gap: string) => {
    text += /\S/.test(text.slice(-1)) && /^\S/.test(more) ? gap + more : more;
  };
  for (const [index, block] of blocks.entries()) {
    switch (block.type) {
      case "text":
        add(block.text, blocks[index - 1]?.type === "text" ? "\n" : " ");
        break;
      case "image":
        images.push({ mimeType: block.mimeType, data: block.data });
        break;
      case "audio":
        throw new Failure("usage", "Tiller takes no audio in a prompt.");
      case "resource_link":
        add(nameOf(block.uri), " ");
        break;
      case "resource": {
        const { resource } = block;
        const name = nameOf(resource.uri);
        add(name, " ");
        if ("text" in resource) quoted.push(quoteFile(name, resource.text));
        else if (resource.mimeType?.startsWith("image/"))
          images.push({ mimeType: resource.mimeType, data: resource.blob });
        else quoted.push(`[${name} was attached, but is neither text nor an image, so its content is not included.]`);
        break;
      }
    }
  }
  return { text: [text, ...quoted].join("\n\n"), images };
}

/** Converts a file URI to a path, which is what tools take. The fragment is kept, since it is a range of lines. */
function nameOf(uri: string): string {
  try {
    return fileURLToPath(uri) + new URL(uri).hash;
  } catch {
    return uri;
  }
}
