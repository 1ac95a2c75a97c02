import { constants, openSync, readSync } from "node:fs";
import { createInterface } from "node:readline";
import { ReadStream } from "node:tty";

export type Answer = { approved: true } | { approved: false; note?: string };

/** Only a clear yes approves. Returns nothing when there is no keyboard, it is closed, or the signal aborts. */
export async function askApproval(signal: AbortSignal): Promise<Answer | undefined> {
  const keyboard = signal.aborted ? undefined : openKeyboard();
  if (keyboard === undefined) return undefined;
  // The terminal keeps its own line editing, so Ctrl-C stays a signal.
  const lines = createInterface({ input: keyboard, terminal: false, signal });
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
    if (!signal.aborted) endPrompt();
    return undefined;
  } finally {
    signal.removeEventListener("abort", endPrompt);
    lines.close();
    keyboard.destroy();
  }
}

/** The terminal, also when standard input is a pipe, with nothing left of what was typed before the question. */
function openKeyboard(): ReadStream | undefined {
  for (const path of ["/dev/tty", "/dev/stderr"]) {
    try {
      const descriptor = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
      const keyboard = new ReadStream(descriptor);
      // Only raw mode gives up a line that is half typed.
      keyboard.setRawMode(true);
      while (hasRead(descriptor));
      return keyboard.setRawMode(false);
    } catch {
      // A process can have a terminal on stderr that is not its controlling one.
    }
  }
  return undefined;
}

function hasRead(descriptor: number): boolean {
  try {
    return readSync(descriptor, Buffer.alloc(4096)) > 0;
  } catch {
    return false;
  }
}
