// What has been typed, kept between runs. It is a convenience, so a file that cannot be read or written fails nothing.
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { parseObject } from "../../thread/json.ts";
import { visible } from "../words.ts";

const KEPT = 100;
const MAX_CHARACTERS = 10_000;

export function loadHistory(path: string): string[] {
  try {
    const lines = readFileSync(path, "utf8").split("\n").filter(Boolean);
    const kept = lines.slice(-KEPT);
    if (lines.length > 2 * KEPT) writeFileSync(path, `${kept.join("\n")}\n`);
    return kept
      .map((line) => parseObject(line)?.text)
      .flatMap((text) => (typeof text === "string" ? visible(text) : []));
  } catch {
    return [];
  }
}

export function saveToHistory(path: string, text: string): void {
  try {
    if (text.length <= MAX_CHARACTERS) appendFileSync(path, `${JSON.stringify({ text })}\n`, { mode: 0o600 });
  } catch {
    // The message itself is on its way.
  }
}
