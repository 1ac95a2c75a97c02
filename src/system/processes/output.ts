import { Socket } from "node:net";
import type { Readable } from "node:stream";
import { setImmediate as nextLoop } from "node:timers/promises";

export type Streams = Record<"stdout" | "stderr", Readable | null>;

const MAX_DRAIN_ROUNDS = 64;
/** Between reads of output that nobody wants, so that a flood in the background costs little. */
const DISCARD_PAUSE_MS = 10;

/** Passes a child's output on, and settles as its exit did once the last of it has been read. */
export async function readOutput<Exit>(
  streams: Streams,
  onOutput: (chunk: Buffer, stream: keyof Streams) => unknown,
  exit: Promise<Exit>,
): Promise<Exit> {
  let chunks = 0;
  let hasExited = false;
  for (const name of ["stdout", "stderr"] as const) {
    streams[name]?.on("data", (chunk: Buffer) => {
      chunks++;
      const handled = onOutput(chunk, name);
      if (hasExited || !(handled instanceof Promise)) return;
      streams[name]?.pause();
      void handled.finally(() => streams[name]?.resume());
    });
  }
  // Wait for exit, not for EOF: a background child can hold the pipe open for ever.
  const result = await exit;
  hasExited = true;
  for (const stream of Object.values(streams)) stream?.resume();
  for (let round = 0, before = -1; chunks !== before && round < MAX_DRAIN_ROUNDS; round++) {
    before = chunks;
    // The first resumes in this turn of the event loop; only the second follows a fresh poll of the pipes.
    await nextLoop();
    await nextLoop();
  }
  for (const stream of Object.values(streams)) {
    // Still read, or that background child would block on a full pipe or die on a closed one.
    stream?.removeAllListeners("data").on("data", () => {
      stream.pause();
      setTimeout(() => stream.resume(), DISCARD_PAUSE_MS).unref();
    });
    if (stream instanceof Socket) stream.unref();
  }
  return result;
}
