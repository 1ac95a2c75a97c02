import * as z from "zod";
import { charsetOf, decodeText, isBinary, isUnicode } from "../../base/text.ts";
import { Pacer } from "../../system/pacer.ts";
import type { Sighting } from "../../thread/context/sightings.ts";
import type { ToolResult } from "../../thread/events.ts";
import { argumentsOf, filePath } from "../arguments.ts";
import { UNKNOWN_ENCODING } from "../changes/saving.ts";
import { versionOf } from "../changes/versions.ts";
import { imageResult } from "../images/fit.ts";
import { DEFAULT_READ_LINES, MAX_OUTPUT_BYTES, MAX_READ_SCAN_BYTES } from "../limits.ts";
import { formatSize, linesWithin } from "../output/excerpt.ts";
import { locate, readAccess, shownPath } from "../paths.ts";
import type { Tool, ToolContext } from "../tool.ts";
import { LinePage } from "./page.ts";

const CHUNK_BYTES = 1024 * 1024;

const schema = argumentsOf({
  path: filePath,
  offset: z.int().min(0).optional().describe("The first line to show, counting from 1"),
  limit: z.int().min(1).optional().describe(`How many lines to show (default ${DEFAULT_READ_LINES})`),
});

export const read: Tool<z.infer<typeof schema>> = {
  name: "read",
  description:
    "Read a text file, look at an image, or list a folder. Each line comes after its number and a tab, which are " +
    `not part of the file. Shows up to ${formatSize(MAX_OUTPUT_BYTES)} at a time, and says how to get the rest.`,
  kind: "read",
  recovery: "replay",
  schema,
  title: ({ path }) => path,
  access: readAccess,

  async plan({ path: given, offset, limit = DEFAULT_READ_LINES }, context) {
    const path = await locate(given, context);
    return { run: () => show(path, offset || 1, limit, context) };
  },
};

async function show(path: string, first: number, limit: number, context: ToolContext): Promise<ToolResult> {
  const { files } = context.system;
  const name = shownPath(path, context.cwd);
  const version = await versionOf(files, path);
  switch (version.kind) {
    case "missing":
      throw new Error(`${name} does not exist. Find the right path with glob.`);
    case "other":
      throw new Error(`${name} is a pipe, socket or device, not a regular file, and reading it might never end.`);
    case "folder":
      return showFolder(name, await files.list(path), first, limit);
    case "large":
      return showLarge(path, version.size, first, limit, context);
    case "file": {
      const { bytes, hash } = version;
      const seen = { [path]: hash };
      const lines = (first: number, last: number, total: number): Sighting[] => [
        { type: "read", path, hash, first, last, total },
      ];
      if (isBinary(bytes)) {
        const result = await binaryResult(name, bytes, bytes.length, context);
        return { ...result, seen, ...(result.images && { sightings: lines(1, 1, 1) }) };
      }
      const page = new LinePage(first, limit);
      await new Pacer(context.system.clock, context.signal).each(page.addInPieces(decodeText(bytes)));
      page.end();
      if (page.counted === 0) return { status: "ok", output: `${name} is empty.`, seen };
      const { status, output } = formatPage(name, page, first);
      // The lines count as seen only if shown exactly. Check for hidden keys now, since a later host may not know them.
      const isExact = status === "ok" && !page.isClipped && isUnicode(bytes) && context.redact(output) === output;
      const sightings = isExact ? lines(first, first + page.lines.length - 1, page.counted) : undefined;
      return { status, output: output + encodingNote(name, isUnicode(bytes)), seen, sightings };
    }
  }
}

function encodingNote(name: string, isEncodingKnown: boolean): string {
  const shown = "It is shown as Windows-1252, so only its ASCII is certain. For another, use iconv in shell";
  return isEncodingKnown ? "" : `\n[${name} ${UNKNOWN_ENCODING}. ${shown}.]`;
}

function showFolder(name: string, entries: string[], first: number, limit: number): ToolResult {
  if (entries.length === 0) return { status: "ok", output: `${name} is an empty folder.` };
  if (first > entries.length)
    return { status: "error", output: `${name} ends at entry ${entries.length}, before offset ${first}.` };
  const shown = linesWithin(entries.slice(first - 1, first - 1 + limit), MAX_OUTPUT_BYTES);
  const more = continuationNote("Entries", first, shown.length, entries.length);
  return { status: "ok", output: `${name} is a folder with:\n${shown.join("\n")}${more}` };
}

async function showLarge(path: string, size: number, first: number, limit: number, context: ToolContext) {
  const name = shownPath(path, context.cwd);
  const page = new LinePage(first, limit);
  const { files } = context.system;
  const start = await files.read(path, 0, CHUNK_BYTES);
  if (isBinary(start)) return binaryResult(name, start, size, context);
  const decoder = new TextDecoder(charsetOf(start, false));
  const note = encodingNote(name, isUnicode(start, false));
  for (let offset = 0; !page.full && offset < MAX_READ_SCAN_BYTES; offset += CHUNK_BYTES) {
    context.signal.throwIfAborted();
    const chunk = offset === 0 ? start : await files.read(path, offset, CHUNK_BYTES);
    const isLast = chunk.length < CHUNK_BYTES;
    page.add(decoder.decode(chunk, { stream: !isLast }));
    if (isLast) {
      page.end();
      const { status, output } = formatPage(name, page, first);
      return { status, output: output + note };
    }
  }
  const next = first + page.lines.length;
  const finished = page.full;
  page.end();
  const advice = finished
    ? `Continue with offset ${next}, or use grep, or tail in shell`
    : `read looks only at the first ${formatSize(MAX_READ_SCAN_BYTES)}: use grep, or tail or sed in shell`;
  const output = [...page.lines, `[${name} is ${formatSize(size)}, and the rest is not shown. ${advice}.]`].join("\n");
  return { status: page.lines.length > 0 ? "ok" : "error", output: output + note } satisfies ToolResult;
}

/** Formats a page for the model. The whole file must have been added to the page, so that `counted` is the total. */
function formatPage(name: string, { lines, counted }: LinePage, first: number): ToolResult {
  if (lines.length === 0)
    return { status: "error", output: `${name} ends at line ${counted}, before offset ${first}.` };
  return { status: "ok", output: lines.join("\n") + continuationNote("Lines", first, lines.length, counted) };
}

function continuationNote(what: string, first: number, count: number, total: number): string {
  const last = first + count - 1;
  return last < total ? `\n[${what} ${first}-${last} of ${total}. Continue with offset ${last + 1}.]` : "";
}

async function binaryResult(name: string, start: Buffer, size: number, context: ToolContext): Promise<ToolResult> {
  const shows = "read shows only text and PNG, JPEG, GIF and WebP images";
  const output = `${name} is a binary file (${formatSize(size)}), and ${shows}. Inspect it with shell.`;
  return (await imageResult(name, start, context, size)) ?? { status: "error", output };
}
