import { Socket } from "node:net";
import type { Readable } from "node:stream";
import { setImmediate as nextLoop } from "node:timers/promises";

export type Streams = Record<"stdout" | "stderr", Readable | null>;

const MAX_DRAIN_PASSES = 64;
/** After a child exits, further output is discarded with this pause between reads, so that a flood costs little. */
const DISCARD_PAUSE_MS = 10;

/** Forwards a child's output. It settles as `exit` does, but only after the last output has been read. */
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
  for (let pass = 0, before = -1; chunks !== before && pass < MAX_DRAIN_PASSES; pass++) {
    before = chunks;
    // The first wait ends in this turn of the event loop. Only the second comes after a new poll of the pipes.
    await nextLoop();
    await nextLoop();
  }
  for (const stream of Object.values(streams)) {
    // The stream must still be read, or a background child would block on a full pipe or die on a closed one.
    stream?.removeAllListeners("data").on("data", () => {
      stream.pause();
      setTimeout(() => stream.resume(), DISCARD_PAUSE_MS).unref();
    });
    if (stream instanceof Socket) stream.unref();
  }
  return result;
}
