// The terminal keeps what was typed in `HISTORY_FILE` in Tiller's home. The host removes a deleted thread's lines.
import { parseObject } from "../base/json.ts";

export const HISTORY_FILE = "history.jsonl";

export interface HistoryEntry {
  text: string;
  /** `thread` is absent if the text was typed before there was a thread, or if version 0.1 wrote the entry. */
  thread?: string;
}

export function parseHistory(content: string): HistoryEntry[] {
  return content.split("\n").flatMap((line) => {
    const { text, thread } = parseObject(line) ?? {};
    return typeof text === "string" ? { text, thread: typeof thread === "string" ? thread : undefined } : [];
  });
}

export function formatHistory(entries: HistoryEntry[]): string {
  return entries.map((entry) => `${JSON.stringify(entry)}\n`).join("");
}
