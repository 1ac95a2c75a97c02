// The file in the home in which the terminal keeps what was typed. The host takes a deleted thread's lines out of it.
import { parseObject } from "../base/json.ts";

export const HISTORY_FILE = "history.jsonl";

export interface HistoryEntry {
  text: string;
  /** Missing for a command that was typed before there was a thread, and in what version 0.1 wrote. */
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
