// The SDK's own transport would bring a second copy of the SDK into the program that every command loads.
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

  /** Returns at the end of the input. The calls that have begun by then are still answered. */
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
