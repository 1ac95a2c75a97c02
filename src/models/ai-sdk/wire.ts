// Makes a wire out of any AI SDK provider. The SDK encodes and decodes; the connection and its errors stay ours.
import type { LanguageModelV4, LanguageModelV4CallOptions, LanguageModelV4StreamPart } from "@ai-sdk/provider";
import { messageOf } from "../../base/failure.ts";
import type { JsonObject } from "../../base/json.ts";
import type { Endpoint } from "../../config/providers/endpoint.ts";
import { broken, type ModelError } from "../errors.ts";
import type { ModelRequest, Wire } from "../model.ts";
import { frameOf, post } from "../transport.ts";
import { readReply } from "./reply.ts";

interface SdkProvider {
  model(endpoint: Endpoint, fetch: typeof globalThis.fetch): LanguageModelV4;
  options(endpoint: Endpoint, request: ModelRequest): LanguageModelV4CallOptions;
  /** Frames that the SDK does not know are left out, since it would fail on them. */
  knows(frame: JsonObject): boolean;
  isLast(frame: JsonObject): boolean;
  /** The failure that a frame reports in the format's own way. */
  failureIn?(frame: JsonObject): ModelError | undefined;
}

export function sdkWire(provider: SdkProvider): Wire {
  return async ({ endpoint, http }, request, onDelta, signal) => {
    // A web stream that fails loses what it has queued, and the SDK rewraps the error. So it ends quietly instead.
    let failure: unknown;
    async function* relay(batches: ReturnType<typeof post>): AsyncGenerator<Uint8Array> {
      let text = "";
      try {
        reading: for await (const events of batches) {
          for (const event of events) {
            const frame = frameOf(event);
            failure = frame && provider.failureIn?.(frame);
            if (failure) break reading;
            if (frame === undefined || !provider.knows(frame)) continue;
            text += `data: ${event.data.replaceAll("\n", " ")}\n\n`;
            // Leaving before the SDK asks for more lets the connection go even if the server keeps it open.
            if (provider.isLast(frame)) break reading;
          }
          if (text !== "") yield Buffer.from(text);
          text = "";
        }
      } catch (error) {
        failure = error;
      }
      if (text !== "") yield Buffer.from(text);
    }

    const model = provider.model(endpoint, async (url, init) => {
      // The SDK insists on a key, so a server that needs none is given an empty one, which is not sent.
      const headers = Object.fromEntries(
        [...new Headers(init?.headers)].filter(([, value]) => value !== "" && value !== "Bearer"),
      );
      const batches = post(http, { url: String(url), headers, body: String(init?.body), signal });
      return new Response(ReadableStream.from(relay(batches)));
    });
    async function* parts(): AsyncGenerator<LanguageModelV4StreamPart> {
      try {
        yield* (await model.doStream(provider.options(endpoint, request))).stream;
      } catch (error) {
        failure ??= broken(messageOf(error));
      }
      if (failure !== undefined) throw failure;
    }
    return readReply(parts(), onDelta);
  };
}
