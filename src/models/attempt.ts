import { ModelError } from "./errors.ts";
import { MAX_REPLY_CHARS } from "./limits.ts";
import type { ModelReply, ModelRequest, OnDelta, ProviderConnection, Wire } from "./model.ts";

/** Sends one request, and enforces the idle limit and the size limit. A failure also closes the connection. */
export async function attempt(
  wire: Wire,
  connection: ProviderConnection,
  request: ModelRequest,
  show: (item: string, text: string) => void,
  signal: AbortSignal,
): Promise<ModelReply> {
  signal.throwIfAborted();
  const { clock, endpoint } = connection;
  const own = new AbortController();
  const abort = () => own.abort(signal.reason);
  signal.addEventListener("abort", abort, { once: true });

  // A single timer checks the time of the last delta when it fires, which is cheaper than a new timer for each delta.
  let progressAt = clock.now();
  let cancelTimer = clock.after(endpoint.idleLimitMs, function check() {
    const leftMs = progressAt + endpoint.idleLimitMs - clock.now();
    if (leftMs > 0) cancelTimer = clock.after(Math.min(leftMs, endpoint.idleLimitMs), check);
    else own.abort(new ModelError({ type: "idle" }));
  });

  let sizeChars = 0;
  const heldBack = new Map<string, string>();
  const onDelta: OnDelta = (item, delta) => {
    own.signal.throwIfAborted();
    if (delta === "") return;
    progressAt = clock.now();
    sizeChars += delta.length;
    if (sizeChars > MAX_REPLY_CHARS) {
      throw new ModelError({ type: "oversized", limit: `${MAX_REPLY_CHARS / 2 ** 20} MiB, the limit for one reply` });
    }
    if (item === undefined) return;
    // A delta can end in the first half of a surrogate pair, which waits here for the second.
    const text = (heldBack.get(item) ?? "") + delta;
    const end = (text.charCodeAt(text.length - 1) & 0xfc00) === 0xd800 ? text.length - 1 : text.length;
    heldBack.set(item, text.slice(end));
    if (end > 0) show(item, text.slice(0, end));
  };

  try {
    const reply = await wire(connection, request, onDelta, own.signal);
    signal.throwIfAborted();
    return reply;
  } catch (error) {
    // If the request was already aborted, that reason is kept: it is the cause, and this error is only its effect.
    own.abort(error);
    throw own.signal.reason;
  } finally {
    cancelTimer();
    signal.removeEventListener("abort", abort);
  }
}
