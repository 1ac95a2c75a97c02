import { once } from "node:events";
import { openSync } from "node:fs";
import { createInterface } from "node:readline";
import { ReadStream } from "node:tty";

export type Answer = { approved: true } | { approved: false; note?: string };

/** The keyboard, also when standard input is a pipe. Nothing when nobody could see a question. */
export function openKeyboard(): NodeJS.ReadStream | undefined {
  if (!process.stderr.isTTY) return undefined;
  try {
    return process.stdin.isTTY ? process.stdin : new ReadStream(openSync("/dev/tty", "r"));
  } catch {
    return undefined;
  }
}

/** Only a clear yes approves. Returns nothing when the signal aborts or the keyboard closes. */
export async function askApproval(keyboard: NodeJS.ReadStream, signal: AbortSignal): Promise<Answer | undefined> {
  // The terminal keeps its own line editing, so Ctrl-C stays a signal.
  const lines = createInterface({ input: keyboard, terminal: false, signal });
  const closed = once(lines, "close");
  const ask = () => process.stderr.write("  Allow it? y, n, or what to do instead: ");
  const endPrompt = () => process.stderr.write("\r\x1b[K");
  signal.addEventListener("abort", endPrompt);
  try {
    ask();
    for await (const line of lines) {
      const answer = line.trim();
      if (/^y(es)?$/i.test(answer)) return { approved: true };
      if (answer !== "") return { approved: false, note: /^no?$/i.test(answer) ? undefined : answer };
      ask();
    }
    return undefined;
  } finally {
    signal.removeEventListener("abort", endPrompt);
    lines.close();
    await closed;
  }
}
