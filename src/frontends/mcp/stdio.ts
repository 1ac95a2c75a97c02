// An MCP transport on stdio. Importing the SDK's own would put a second copy of the SDK in the main bundle.
import { type JSONRPCMessage, ReadBuffer, serializeMessage, type Transport } from "@modelcontextprotocol/server";
import { Failure } from "../../base/failure.ts";
import { complain } from "../cli/display/output.ts";

const MAX_FRAME_BYTES = 32 * 1024 * 1024;

export class StdioServerTransport implements Transport {
  onmessage: Transport["onmessage"];
  readonly #buffer = new ReadBuffer({ maxBufferSize: MAX_FRAME_BYTES });

  async start(): Promise<void> {}

  async close(): Promise<void> {}

  async send(message: JSONRPCMessage): Promise<void> {
    process.stdout.write(serializeMessage(message));
  }

  /** Passes each message on stdin to `onmessage`, until stdin ends. Calls that have begun are still answered. */
  async read(): Promise<void> {
    for await (const chunk of process.stdin) {
      try {
        this.#buffer.append(chunk);
      } catch {
        throw new Failure("too_large", `The client sent a frame over the limit of ${MAX_FRAME_BYTES / 2 ** 20} MiB.`);
      }
      for (let message = this.#next(); message; message = this.#next()) this.onmessage?.(message);
    }
  }

  #next(): JSONRPCMessage | null {
    for (;;) {
      try {
        return this.#buffer.readMessage();
      } catch {
        complain("A line that is not a JSON-RPC message was skipped.");
      }
    }
  }
}
