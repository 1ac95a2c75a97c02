/** The ways that editors save a text. */
export const SAVINGS: [string, (text: string) => Buffer][] = [
  ["a byte order mark and CRLF", (text) => Buffer.from(`\uFEFF${text.replaceAll("\n", "\r\n")}`)],
  ["CR", (text) => Buffer.from(text.replaceAll("\n", "\r"))],
  ["UTF-16", (text) => Buffer.from(`\uFEFF${text.replaceAll("\n", "\r\n")}`, "utf16le")],
  ["big-endian UTF-16", (text) => Buffer.from(`\uFEFF${text}`, "utf16le").swap16()],
  ["a stray NUL", (text) => Buffer.from(text.replace("é", "\0é"))],
  ["Latin-1", (text) => Buffer.from(text, "latin1")],
];
