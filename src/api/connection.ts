// Sends requests to a host that may go away. A request that fails to reach it is sent again after `revive` returns.
import { Failure, messageOf, type Reason } from "../base/failure.ts";
import { isRecord, parseObject } from "../base/json.ts";
import type { Exchange, Transport } from "./transport.ts";

export interface Reconnecting {
  /** Runs after each failure to reach the host, with the number of earlier failures. It may wait, or start a host. */
  revive?(failures: number): Promise<void>;
  maxReconnects?: number;
  /** Runs whenever the host answers. */
  onReached?(): void;
}

const MAX_RECONNECTS = 8;
const REPLY_LIMIT_MS = 30_000;
/** A stream that is silent for this long is broken, since the host sends keep-alive comments more often. */
const QUIET_LIMIT_MS = 45_000;
/** A proxy answers with these statuses when it cannot reach the host. */
const GATEWAY_FAILURES = [502, 503, 504];

type RequestOptions = Omit<Exchange, "limitMs"> & { limitMs?: number };

export class HostConnection {
  readonly #transport: Transport;
  readonly #options: Reconnecting;

  constructor(transport: Transport, options: Reconnecting) {
    this.#transport = transport;
    this.#options = options;
  }

  async call<T>(request: RequestOptions): Promise<T> {
    for (let failures = 0; ; failures++) {
      try {
        request.signal?.throwIfAborted();
        return JSON.parse(await readText(await this.open(request)));
      } catch (error) {
        if (request.signal?.aborted) throw new Failure("conflict", "The request was cancelled, and is not sent again.");
        // A body that is a stream has been consumed, so it cannot be sent again.
        await this.recover(error, typeof request.body === "object" ? Infinity : failures);
      }
    }
  }

  async *download(path: string, limitMs?: number, signal?: AbortSignal): AsyncIterable<Uint8Array> {
    try {
      yield* await this.open({ method: "GET", path, limitMs, signal });
    } catch (error) {
      if (error instanceof Failure) throw error;
      throw new Failure("host_unreachable", "The host broke off, so what it sent is not complete. Try again.");
    }
  }

  /** Yields server-sent events, one batch for each read. Throws if the `end` frame is missing. */
  async *frames<Frame extends object>(path: string, signal?: AbortSignal): AsyncIterable<Frame[]> {
    const quiet = new AbortController();
    const either = signal ? AbortSignal.any([signal, quiet.signal]) : quiet.signal;
    const body = await this.open({ method: "GET", path, signal: either });
    const decoder = new TextDecoder();
    const startQuietTimer = () => setTimeout(() => quiet.abort(new Error("the stream has gone quiet")), QUIET_LIMIT_MS);
    let timer = startQuietTimer();
    let rest = "";
    try {
      for await (const chunk of body) {
        clearTimeout(timer);
        const lines = decoder.decode(chunk, { stream: true }).split("\n");
        lines[0] = rest + lines[0];
        rest = lines.pop() ?? "";
        const all: (Frame | End)[] = lines
          .filter((line) => line.startsWith("data: "))
          .map((line) => JSON.parse(line.slice("data: ".length)));
        const frames = all.filter((frame): frame is Frame => !isEnd(frame));
        // Even an empty batch shows that the host is there.
        yield frames;
        const end = all.find(isEnd);
        if (end?.error) throw failureOf(end.error);
        if (end) return;
        timer = startQuietTimer();
      }
    } finally {
      clearTimeout(timer);
    }
    throw new Error("the stream broke off");
  }

  /** Returns when the caller should try again, and throws if it should not. */
  async recover(error: unknown, failures: number): Promise<void> {
    const { revive, maxReconnects = MAX_RECONNECTS } = this.#options;
    if (error instanceof Failure && error.code !== "host_unreachable") throw error;
    if (revive === undefined || failures >= maxReconnects) {
      const cause = error instanceof Error && error.cause ? error.cause : error;
      throw new Failure("host_unreachable", `The host cannot be reached (${messageOf(cause)}).`);
    }
    await revive(failures);
  }

  async open({ limitMs = REPLY_LIMIT_MS, ...exchange }: RequestOptions): Promise<AsyncIterable<Uint8Array>> {
    const { status, body } = await this.#transport({ ...exchange, limitMs });
    if (!GATEWAY_FAILURES.includes(status)) this.#options.onReached?.();
    if (status === 200) return body;
    const text = await readText(body);
    if (isRecord(parseObject(text)?.error)) throw failureOf(JSON.parse(text).error);
    if (GATEWAY_FAILURES.includes(status)) throw new Error(`its proxy answers ${status}`);
    throw new Failure("usage", `That address answers ${status}, and not as a Tiller host does.`);
  }
}

interface End {
  type: "end";
  error?: Reason;
}

function isEnd(frame: object): frame is End {
  return "type" in frame && frame.type === "end";
}

function failureOf({ code, message, ...details }: Reason): Failure {
  return new Failure(code, message, details);
}

async function readText(body: AsyncIterable<Uint8Array>): Promise<string> {
  const decoder = new TextDecoder();
  let text = "";
  for await (const chunk of body) text += decoder.decode(chunk, { stream: true });
  return text;
}
