// Only the terminal's own sixteen colours are used, so that text is readable on any background.
import { type EditorTheme, type MarkdownTheme, truncateToWidth, wrapTextWithAnsi } from "@earendil-works/pi-tui";
import { paintFor } from "../cli/display/output.ts";

export const paint = paintFor(process.stdout);

const styled = (style: Parameters<typeof paint>[0]) => (text: string) => paint(style, text);
export const bold = styled("bold");
export const dim = styled("dim");
export const red = styled("red");
export const green = styled("green");
export const yellow = styled("yellow");
export const cyan = styled("cyan");

export const EDITOR_THEME: EditorTheme = {
  borderColor: dim,
  selectList: { selectedPrefix: cyan, selectedText: cyan, description: dim, scrollInfo: dim, noMatch: dim },
};

export const MARKDOWN_THEME: MarkdownTheme = {
  heading: bold,
  link: cyan,
  linkUrl: dim,
  code: cyan,
  codeBlock: (text) => text,
  codeBlockBorder: dim,
  quote: dim,
  quoteBorder: dim,
  hr: dim,
  listBullet: dim,
  bold,
  italic: styled("italic"),
  strikethrough: styled("strikethrough"),
  underline: styled("underline"),
};

/** Wraps text, and prefixes the first line with `first` and the others with `rest`. Both are `indent` columns wide. */
export function wrap(text: string, width: number, first = "", rest = "", indent = rest.length): string[] {
  return wrapTextWithAnsi(text.replaceAll("\t", "   "), Math.max(2, width - indent)).map((line, index) =>
    fit((index === 0 ? first : rest) + line, width),
  );
}

/** Cuts the text to one line. The UI library throws if a line is wider than the screen. */
export function fit(text: string, width: number): string {
  return truncateToWidth(text.replaceAll("\t", "   "), width, "…");
}
