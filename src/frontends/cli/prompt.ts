import { constants, openSync, readSync } from "node:fs";
import type { ReadStream } from "node:tty";
import type { Request } from "../../thread/events.ts";
import { findOption } from "../../thread/rules/requests.ts";
import { oneLine } from "./display/output.ts";

/** A longer rule is shortened in the prompt. The request above the prompt shows in full what it covers. */
const RULE_CHARACTERS = 40;

export type KeyboardAnswer =
  { type: "approve"; always?: boolean } | { type: "deny"; note?: string } | { type: "answer"; text: string };

/** Returns undefined if there is no keyboard, if it is closed, or if the signal aborts. */
export function askAtKeyboard(request: Request, signal: AbortSignal): Promise<KeyboardAnswer | undefined> {
  return readAnswer(`  ${promptFor(request)}: `, (line) => answerIn(line, request), signal);
}

/** Only a clear yes confirms. */
export async function confirmAtKeyboard(question: string): Promise<boolean> {
  const isYes = (line: string) => /^y(es)?$/i.test(line);
  return (await readAnswer(`${question} y or n: `, isYes, new AbortController().signal)) ?? false;
}

/** Asks again for as long as `parse` returns undefined. */
async function readAnswer<T>(prompt: string, parse: (line: string) => T | undefined, signal: AbortSignal) {
  const keyboard = signal.aborted ? undefined : openKeyboard();
  if (keyboard === undefined) return undefined;
  // The terminal keeps its own line editing, so Ctrl-C stays a signal.
  const lines = process.getBuiltinModule("node:readline").createInterface({ input: keyboard, terminal: false, signal });
  const ask = () => process.stderr.write(prompt);
  const endPrompt = () => process.stderr.write("\r\x1b[K");
  signal.addEventListener("abort", endPrompt);
  try {
    ask();
    for await (const line of lines) {
      const answer = parse(line.trim());
      if (answer !== undefined) return answer;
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

export function promptFor(request: Request): string {
  if (request.kind === "approval") {
    const always = request.rule ? `a (always, in this folder: ${oneLine(request.rule, RULE_CHARACTERS)}), ` : "";
    return `Allow it? y, ${always}n, or what to do instead`;
  }
  if (!request.options?.length) return "Your answer";
  return request.onlyOptions ? "Its number" : "A number, or your own answer";
}

/** Only a clear yes approves. */
export function answerIn(text: string, request: Request): KeyboardAnswer | undefined {
  if (text === "") return undefined;
  if (request.kind === "question") {
    const isRefused = request.onlyOptions && findOption(request.options ?? [], text) === undefined;
    return isRefused ? undefined : { type: "answer", text };
  }
  // If "always" is not offered, the person is asked again. It must not count as a denial.
  if (/^a(lways)?$/i.test(text)) return request.rule ? { type: "approve", always: true } : undefined;
  return /^y(es)?$/i.test(text) ? { type: "approve" } : { type: "deny", note: /^no?$/i.test(text) ? undefined : text };
}

/** Opens the terminal, even if stdin is a pipe, and discards whatever was typed before the question. */
function openKeyboard(): ReadStream | undefined {
  for (const path of ["/dev/tty", "/dev/stderr"]) {
    try {
      const descriptor = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
      const keyboard = new (process.getBuiltinModule("node:tty").ReadStream)(descriptor);
      // A half-typed line can be read, and so discarded, only in raw mode.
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
