// Splits a thread's transcript into pages. The log only grows, so a position in its text stays valid.
import type { ThreadEvent } from "../../thread/events.ts";
import { TextTranscript } from "../cli/display/transcript.ts";

/** The longest answer or transcript page that a tool returns. Clients cut longer results, each in its own way. */
export const MAX_PAGE_CHARACTERS = 20_000;

/** Returns the page that begins at `from`, or else the last page. It holds at most one page and one event in memory. */
export async function pageOf(events: AsyncIterable<ThreadEvent>, from: number | undefined, full = false) {
  const transcript = new TextTranscript((_, text) => text, full);
  let text = "";
  let length = 0;
  for await (const event of events) {
    for (const line of transcript.lines(event)) {
      const more = `${line}\n`;
      if (from === undefined) text = (text + more).slice(-MAX_PAGE_CHARACTERS);
      else text += more.slice(Math.max(0, from - length), Math.max(0, from + MAX_PAGE_CHARACTERS - length));
      length += more.length;
    }
  }
  const start = from === undefined ? length - text.length : Math.min(from, length);
  // Half of a surrogate pair at either end is left to the neighbouring page.
  const [, head = "", whole = ""] = /^([\udc00-\udfff]?)(.*?)[\ud800-\udbff]?$/s.exec(text) ?? [];
  return { text: whole.toWellFormed(), from: start + head.length, to: start + head.length + whole.length, length };
}
