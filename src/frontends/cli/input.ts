import { fstatSync } from "node:fs";
import type { Content } from "../../thread/events.ts";
import { Failure } from "../../thread/failure.ts";
import { checkMessage, MAX_MESSAGE_BYTES } from "../../thread/limits.ts";
import { withFiles } from "./attachments.ts";
import { tell } from "./output.ts";

// A shell's pipe was put there on purpose, and its command may be slow to start. A socket is merely what a parent
// program gives its children.
const FIRST_BYTE_MS = { pipe: 2000, socket: 100 };
const NEXT_BYTE_MS = 10_000;

/** The files are read first, so that a wrong one is refused before piped input is used up. */
export async function readContent(words: string[], appendPiped: boolean, paths?: string[]): Promise<Content> {
  const attached = await withFiles("", paths);
  const text = (await readMessage(words, appendPiped)) + attached.text;
  checkMessage(text, attached.images);
  return { ...attached, text };
}

/** The words, then piped input. With no words, or with `-` among them, the input is read to its end. */
export async function readMessage(words: string[], appendPiped: boolean): Promise<string> {
  const text = words.filter((word) => word !== "-").join(" ");
  const info = fstatSync(0);
  const isPiped = info.isFIFO() || info.isSocket() || info.isFile();
  let input = "";
  if (words.includes("-") || (words.length === 0 && isPiped)) input = await readInput();
  else if (appendPiped && isPiped) input = await readInput(info.isSocket() ? "socket" : "pipe");
  const message = [text, input.trimEnd()].filter((part) => part !== "").join("\n\n");
  checkMessage(message);
  return message;
}

/** Given a kind of source, gives up on one that stays open and silent. */
async function readInput(source?: keyof typeof FIRST_BYTE_MS): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  let timer: NodeJS.Timeout | undefined;
  const ended = await new Promise<boolean>((resolve, reject) => {
    const wait = (ms: number) => {
      clearTimeout(timer);
      // On a busy machine the timer can fall due before input that is already there has been polled.
      if (source) timer = setTimeout((before) => setImmediate(() => size === before && resolve(false)), ms, size);
    };
    wait(FIRST_BYTE_MS[source ?? "pipe"]);
    process.stdin.on("end", () => resolve(true)).on("error", reject);
    process.stdin.on("data", (chunk: Buffer) => {
      chunks.push(chunk);
      size += chunk.length;
      // Twice the limit, since UTF-16 halves when it is decoded.
      if (size > 2 * MAX_MESSAGE_BYTES)
        reject(new Failure("too_large", "The input is over the limit of 10 MB for a message."));
      wait(NEXT_BYTE_MS);
    });
  }).finally(() => {
    clearTimeout(timer);
    if (!process.stdin.isTTY) process.stdin.destroy();
  });
  if (!ended && (size > 0 || source === "pipe")) {
    tell(
      "tiller: The input is open but silent, so the turn starts without the rest. To wait for it, add the argument -",
    );
  }
  return size === 0 ? "" : (await import("../../system/text.ts")).decodeText(Buffer.concat(chunks));
}
