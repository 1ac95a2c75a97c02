// Serves a private Unix socket that answers each line with one line.
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { createServer } from "node:net";
import { join } from "node:path";
import { Lines } from "../processes/frames.ts";

/** `gone` aborts when a client disconnects. A client gets no reply if `answer` rejects or the line is too long. */
export async function serveLines(maxBytes: number, answer: (line: string, gone: AbortSignal) => Promise<string>) {
  // TMPDIR is not used, since its path may be too long for a socket.
  const folder = await mkdtemp("/tmp/tiller-gate-");
  const path = join(folder, "socket");
  const server = createServer((socket) => {
    const [lines, gone] = [new Lines(maxBytes), new AbortController()];
    socket.on("error", () => {}).on("close", () => gone.abort());
    socket.on("data", (chunk: Buffer) => {
      for (const line of lines.endedBy(chunk)) {
        answer(line, gone.signal).then(
          (reply) => socket.end(`${reply}\n`),
          () => socket.destroy(),
        );
      }
      if (lines.isOverLimit) socket.destroy();
    });
  });
  await once(server.listen(path).unref(), "listening");
  return {
    path,
    async close() {
      server.close();
      await rm(folder, { recursive: true, force: true });
    },
  };
}
