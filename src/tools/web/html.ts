// Converts HTML to Markdown. The library takes quadratic time or worse, so each page is converted in small pieces.
import { Pacer } from "../../system/pacer.ts";
import type { ToolContext } from "../tool.ts";
import { piecesOf, plainText } from "./html-pieces.ts";

const MAX_HTML_CHARACTERS = 3_000_000;
const MAX_PIECE_MS = 500;
const MAX_PAGE_MS = 10_000;
const NO_ESCAPES = [/(?!)/g, ""] as const;

/** Converts a page. A piece that is too slow becomes plain text, and so does every piece after `MAX_PAGE_MS`. */
export async function markdownOf(html: string, { system: { clock }, signal }: ToolContext): Promise<string> {
  const { NodeHtmlMarkdown } = await import("node-html-markdown");
  // Turn off Markdown escapes. A model does not need them, and would copy them into code.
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
  const start = clock.elapsed();
  const pacer = new Pacer(clock, signal);
  for (const piece of piecesOf(html.slice(0, MAX_HTML_CHARACTERS).replace(/\r\n?/g, "\n"))) {
    parts.push(clock.elapsed() - start < MAX_PAGE_MS ? convert(piece) : plainText(piece));
    await pacer.pace();
  }
  if (html.length > MAX_HTML_CHARACTERS)
    parts.push(`[Only the first ${MAX_HTML_CHARACTERS} characters of HTML are read.]`);
  return parts.filter(Boolean).join("\n\n");
}

/** Puts a `pre` in a code fence. The library does that only for a `pre` that contains nothing but one `code`. */
function addFence({ content }: { content: string }): string {
  return `\`\`\`\n${content.replace(/^\n+/, "").trimEnd()}\n\`\`\``;
}

/** Removes the library's padding of table cells and its encoding of underscores in links, which only waste tokens. */
function tidy(markdown: string): string {
  return markdown
    .replace(/^\| .*\|$/gm, (row) => row.replace(/ {2,}/g, " ").replace(/ -{4,} /g, " --- "))
    .replace(/(\]\(|<http)[^\s)>]+/g, (link) => link.replaceAll("%5F", "_"))
    .trim();
}
