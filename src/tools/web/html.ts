// Converts HTML to Markdown. The library's time is quadratic in its input, or worse, so it gets a page in pieces.
import { sleep } from "../../system/clock.ts";
import type { ToolContext } from "../tool.ts";
import { piecesOf, plainText } from "./html-pieces.ts";

const MAX_HTML_CHARACTERS = 3_000_000;
const MAX_PIECE_MS = 500;
const MAX_PAGE_MS = 10_000;
/** The conversion yields to the host's other work after this long. */
const SLICE_MS = 50;
const NO_ESCAPES = [/(?!)/g, ""] as const;

/** A piece that takes too long becomes plain text. So does the rest of the page, once the page's time is used up. */
export async function markdownOf(html: string, { system: { clock }, signal }: ToolContext): Promise<string> {
  const { NodeHtmlMarkdown } = await import("node-html-markdown");
  // A model needs no escapes, and would copy them into code.
  const converter = new NodeHtmlMarkdown(
    { bulletMarker: "-", maxConsecutiveNewlines: 2, globalEscape: NO_ESCAPES, lineStartEscape: NO_ESCAPES },
    {
      pre: ({ node }) =>
        node.childNodes.length === 1 && node.innerHTML.startsWith("<code") ? {} : { postprocess: addFence },
    },
  );
  // Only the timeout of a `vm` script can interrupt a regular expression that runs too long.
  const { createContext, runInContext } = process.getBuiltinModule("node:vm");
  const scope = createContext({ convert: (piece: string) => tidy(converter.translate(piece)) });
  const convert = (piece: string) => {
    try {
      return String(runInContext("convert(piece)", Object.assign(scope, { piece }), { timeout: MAX_PIECE_MS }));
    } catch {
      return plainText(piece);
    }
  };

  const title = plainText(/<title[^<>]{0,200}>([^<]{1,500})/i.exec(html.split(/<svg/i, 1)[0] ?? "")?.[1] ?? "");
  const parts = title === "" ? [] : [`Title: ${title}`];
  const start = clock.now();
  let yieldedAt = start;
  for (const piece of piecesOf(html.slice(0, MAX_HTML_CHARACTERS).replace(/\r\n?/g, "\n"))) {
    parts.push(clock.now() - start < MAX_PAGE_MS ? convert(piece) : plainText(piece));
    if (clock.now() - yieldedAt < SLICE_MS) continue;
    await sleep(clock, 0, signal);
    yieldedAt = clock.now();
  }
  if (html.length > MAX_HTML_CHARACTERS)
    parts.push(`[Only the first ${MAX_HTML_CHARACTERS} characters of HTML are read.]`);
  return parts.filter(Boolean).join("\n\n");
}

/** The library adds a fence only if a `pre` contains nothing but one `code`. */
function addFence({ content }: { content: string }): string {
  return `\`\`\`\n${content.replace(/^\n+/, "").trimEnd()}\n\`\`\``;
}

/** The library pads every cell to the width of its column, and encodes a link's underscores. Both only waste tokens. */
function tidy(markdown: string): string {
  return markdown
    .replace(/^\| .*\|$/gm, (row) => row.replace(/ {2,}/g, " ").replace(/ -{4,} /g, " --- "))
    .replace(/(\]\(|<http)[^\s)>]+/g, (link) => link.replaceAll("%5F", "_"))
    .trim();
}
