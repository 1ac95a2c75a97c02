import { fstatSync } from "node:fs";
import type { Readable } from "node:stream";
import { Failure } from "../../base/failure.ts";
import type { Content } from "../../thread/events.ts";
import { checkMessage, MAX_MESSAGE_BYTES } from "../../thread/limits.ts";
import { decodeInput, withFiles } from "./attachments.ts";
import { duration, tell } from "./display/output.ts";
import type { Ports } from "./ports.ts";
import { keepingUnsent } from "./sending.ts";

const NOTICE_MS = 2000;
/** How long piped input may be silent. The limit is long, since a build can print nothing for minutes. */
const SILENCE_MS = 600_000;
/** A socket gets less time to start than a pipe, since it is often inherited from a parent that will send nothing. */
const SOCKET_FIRST_BYTE_MS = 30_000;
const ADVICE = "If there is none, add --no-stdin. To wait however long it takes, add the argument -";

/** Says when piped input is read without the argument `-`: always, only if there are no words, or never. */
type Piped = "append" | "unless-words" | "never";

/** Reads a message and its files. Files come first, so that a bad one is refused before piped input is consumed. */
export async function readContent(ports: Ports, words: string[], piped: Piped, paths?: string[]): Promise<Content> {
  const attached = await withFiles("", paths);
  const text = (await readMessage(ports, words, piped)) + attached.text;
  checkMessage(text, attached.images);
  return { ...attached, text };
}

/** Returns the words, followed by all the piped input. A message is never sent with only a part of that input. */
export async function readMessage(ports: Ports, words: string[], piped: Piped): Promise<string> {
  const info = fstatSync(0);
  const isPiped = piped !== "never" && (info.isFIFO() || info.isSocket() || info.isFile());
  const isAskedFor = words.includes("-") || (words.length === 0 && isPiped);
  // A command such as `send` often runs in a shell loop that reads the same pipe, so it leaves the pipe unread.
  if (piped === "unless-words" && info.isFIFO() && !isAskedFor)
    tell("tiller: Piped input is not part of this message. To append it, add the argument -");
  const source = isAskedFor ? undefined : info.isSocket() ? "socket" : "pipe";
  const { bytes, failure } =
    isAskedFor || (piped === "append" && isPiped) ? await readInput(process.stdin, source) : {};
  const input = bytes?.length ? await decodeInput("The piped input", bytes, !failure) : "";
  const text = words.filter((word) => word !== "-").join(" ");
  const message = [text, input.trimEnd()].filter((part) => part !== "").join("\n\n");
  if (failure)
    return input === "" ? Promise.reject(failure) : keepingUnsent(ports, message, () => Promise.reject(failure));
  checkMessage(message);
  return message;
}

/** Reads the whole stream. With `source`, a long silence ends it early, with a `failure` and the bytes so far. */
export async function readInput(
  stream: Readable & { isTTY?: boolean },
  source?: "pipe" | "socket",
): Promise<{ bytes?: Buffer; failure?: Failure }> {
  const chunks: Buffer[] = [];
  let size = 0;
  let limit: NodeJS.Timeout | undefined;
  const waiting = `tiller: Waiting for the end of the piped input.${source ? " If there is none, add --no-stdin." : ""}`;
  const notice = stream.isTTY ? undefined : setTimeout(() => tell(waiting), NOTICE_MS);
  const failure = await new Promise<Failure | undefined>((resolve, reject) => {
    const wait = (ms: number) => {
      const message = `Nothing was run: the input is open, but has been silent for ${duration(ms)}. ${ADVICE}`;
      clearTimeout(limit);
      if (source) limit = setTimeout(() => resolve(new Failure("usage", message)), ms);
    };
    wait(source === "socket" ? SOCKET_FIRST_BYTE_MS : SILENCE_MS);
    stream.on("end", () => resolve(undefined)).on("error", reject);
    stream.on("data", (chunk: Buffer) => {
      chunks.push(chunk);
      size += chunk.length;
      // Twice the limit is allowed here, since UTF-16 may shrink to half its size when it is decoded.
      if (size > 2 * MAX_MESSAGE_BYTES)
        reject(new Failure("too_large", "The input is over the limit of 10 MB for a message."));
      wait(SILENCE_MS);
    });
  }).finally(() => {
    clearTimeout(limit);
    clearTimeout(notice);
    if (!stream.isTTY) stream.destroy();
  });
  return { bytes: Buffer.concat(chunks), failure };
}
