// Sends a request and parses its answer into JSON frames, for every wire format.
import { StringDecoder } from "node:string_decoder";
import { createParser, type EventSourceMessage } from "eventsource-parser";
import { messageOf } from "../base/failure.ts";
import { type JsonObject, parseObject } from "../base/json.ts";
import { type Http, type HttpRequest, readText } from "../system/network/http.ts";
import { broken, ModelError, oversized } from "./errors.ts";
import { MAX_ERROR_BODY_BYTES, MAX_FRAME_CHARS, MAX_STREAM_BYTES } from "./limits.ts";

/** If a server answers with plain JSON, its body becomes a single event with this name. */
export const WHOLE_BODY = "whole body";

/** Sends a POST, and yields its events in one batch for each read, so that there is no promise for each token. */
export async function* post(http: Http, request: Omit<HttpRequest, "method">): AsyncGenerator<EventSourceMessage[]> {
  const { status, headers, body } = await http({ method: "POST", ...request }).catch((cause: unknown) => {
    throw new ModelError({ type: "unreachable", cause });
  });
  if (status < 200 || status >= 300) {
    const text = await readText(body, MAX_ERROR_BODY_BYTES).catch(() => "");
    throw new ModelError({ type: "refused", status, headers, body: text });
  }
  let eventless = true;
  try {
    for await (const events of readEvents(body)) {
      eventless &&= events.length === 0;
      yield events;
    }
  } catch (error) {
    throw error instanceof ModelError ? error : broken(`the connection dropped: ${messageOf(error)}`);
  }
  if (eventless && headers["content-type"]?.includes("text/html")) {
    throw new ModelError({ type: "refused", status, body: "the answer is a web page" });
  }
}

async function* readEvents(body: AsyncIterable<Uint8Array>): AsyncGenerator<EventSourceMessage[]> {
  const events: EventSourceMessage[] = [];
  const parser = createParser({
    maxBufferSize: MAX_FRAME_CHARS,
    onEvent: (event) => events.push(event),
    onError(error) {
      if (error.type === "max-buffer-size-exceeded") throw oversized(MAX_FRAME_CHARS, "frame");
    },
  });
  const decoder = new StringDecoder();
  let sizeBytes = 0;
  // The first character shows whether the body is a stream or plain JSON, since the content type is often wrong.
  let first: string | undefined;
  let whole = "";
  for await (const chunk of body) {
    sizeBytes += chunk.length;
    if (sizeBytes > MAX_STREAM_BYTES) throw oversized(MAX_STREAM_BYTES, "stream");
    const text = decoder.write(chunk);
    first ??= /\S/.exec(text)?.[0];
    if (first === "{" || first === "[") whole += text;
    else parser.feed(text);
    if (whole.length > MAX_FRAME_CHARS) throw oversized(MAX_FRAME_CHARS, "frame");
    if (events.length > 0) yield events.splice(0);
  }
  // Some servers leave out the blank line after their last event.
  parser.feed("\n\n");
  yield whole ? [{ event: WHOLE_BODY, data: whole.trim() }] : events;
}

/** Parses an event's JSON object. Returns undefined for a keep-alive, and throws if the event reports an error. */
export function frameOf({ event, data }: EventSourceMessage): JsonObject | undefined {
  if (data.length > MAX_FRAME_CHARS) throw oversized(MAX_FRAME_CHARS, "frame");
  const frame = parseObject(data);
  const failed = frame
    ? frame.error || frame.object === "error" || frame.type === "error"
    : /^\s*\[\s*\{\s*"error"/.test(data);
  if (failed || event === "error") throw new ModelError({ type: "refused", body: data.slice(0, MAX_ERROR_BODY_BYTES) });
  if (frame !== undefined || event === "ping" || data.trim() === "") return frame;
  throw broken(`an event is not a JSON object: ${data.slice(0, MAX_ERROR_BODY_BYTES)}`);
}
