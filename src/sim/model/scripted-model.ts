import { messageOf } from "../../base/failure.ts";
import { isRecord, type JsonObject, parseObject } from "../../base/json.ts";
import { type Clock, realClock, unlessAborted } from "../../system/clock.ts";
import type { Http, HttpRequest, HttpResponse } from "../../system/network/http.ts";
import { answerFor, countInput } from "./answer.ts";
import { anthropic } from "./formats/anthropic.ts";
import { stringAt, type VendorFormat, VendorRefusal, type VendorRoute } from "./formats/format.ts";
import { gemini } from "./formats/gemini.ts";
import { openaiChat } from "./formats/openai-chat.ts";
import { responses } from "./formats/responses.ts";
import { connectionReset, type PlaybackContext, play } from "./playback.ts";
import { checkPairing, checkUnicode, IssuedEchoes } from "./rules.ts";
import type { Script } from "./script.ts";

const FORMATS = [openaiChat, anthropic, responses, gemini];
const MODEL_LIST = { object: "list", has_more: false, data: [{ id: "scripted", object: "model", type: "model" }] };

export interface ScriptedModelOptions {
  script: Script;
  clock?: Clock;
  /** If `key` is set, every request must carry it. */
  key?: string;
  contextWindow?: number;
  /** `onFrame` is called for each frame as it is streamed. */
  onFrame?(kind: string): void;
  onRefusal?(why: string): void;
}

/** A fake model provider. It replies as its script says, and rejects the requests that real providers reject. */
export class ScriptedModel {
  /** Lists why each request was rejected. An exception in the script is listed, but a scripted `error` reply is not. */
  readonly refusals: string[] = [];
  readonly #options: ScriptedModelOptions;
  readonly #issuedEchoes = new IssuedEchoes();
  readonly #open = new Set<AbortController>();
  #replies = 0;
  #calls = 0;

  constructor(options: ScriptedModelOptions) {
    this.#options = options;
  }

  /** Counts the responses that have neither finished nor been abandoned by the client. */
  get pending(): number {
    return this.#open.size;
  }

  readonly http: Http = async (request) => {
    request.signal.throwIfAborted();
    const client = new AbortController();
    this.#open.add(client);
    const end = () => {
      this.#open.delete(client);
      request.signal.removeEventListener("abort", abandon);
    };
    const abandon = () => {
      end();
      client.abort(new Error("aborted"));
    };
    request.signal.addEventListener("abort", abandon);

    let sent = false;
    const { clock = realClock, onFrame } = this.#options;
    const playback = { clock, onFrame, signal: client.signal, onSent: () => (sent = true) };
    async function* trackBody(body: HttpResponse["body"]) {
      try {
        yield* body;
        sent = true;
      } catch (error) {
        sent = true;
        throw error;
      } finally {
        if (sent) end();
        else abandon();
      }
    }
    const response = await this.#route(request, playback);
    if (response.headers["content-type"] === "text/event-stream")
      return { ...response, body: trackBody(response.body) };
    end();
    return response;
  };

  async #route({ method, url, headers, body: sent }: HttpRequest, playback: PlaybackContext): Promise<HttpResponse> {
    const body = String(sent ?? "");
    const path = url.replace(/\?.*/, "");
    const routed = FORMATS.find((format) => format.route(path));
    const format = routed ?? (headers["anthropic-version"] ? anthropic : openaiChat);
    const key = (format.keyHeader && headers[format.keyHeader]) || headers.authorization?.replace(/^Bearer /, "");
    const listsModels = method === "GET" && path.endsWith("/models");
    // Agents send a GET to open a connection early or to detect a feature. It gets a 404, but is not added to
    // `refusals`.
    if (method === "GET" && !listsModels) return json(404, format.errorBody(new VendorRefusal("Not found", 404)));
    try {
      if (this.#options.key !== undefined && key !== this.#options.key) throw format.wrongKey();
      if (listsModels) return json(200, MODEL_LIST);
      const route = routed?.route(path);
      if (route === undefined) throw new VendorRefusal(`There is no route for ${method} ${path}`, 404);
      const parsed = parseObject(body);
      if (parsed === undefined) throw new VendorRefusal("The request body is not a JSON object");
      // JSON that was decoded from UTF-8 can hold a lone surrogate only as an escape, so most bodies skip this check.
      if (/\\ud[89a-f]/i.test(body) || !body.isWellFormed()) checkUnicode(parsed);
      return await this.#answer(format, route, parsed, key, playback);
    } catch (error) {
      playback.signal.throwIfAborted();
      // An exception in the script gets 400, because the client would retry a 500 and so hide the mistake.
      const refusal =
        error instanceof VendorRefusal ? error : new VendorRefusal(`The script failed: ${messageOf(error)}`);
      this.refusals.push(refusal.message);
      this.#options.onRefusal?.(refusal.message);
      return json(refusal.status, format.errorBody(refusal));
    }
  }

  async #answer(
    format: VendorFormat,
    route: VendorRoute,
    body: JsonObject,
    key: string | undefined,
    playback: PlaybackContext,
  ): Promise<HttpResponse> {
    const { script, contextWindow = Number.POSITIVE_INFINITY } = this.#options;
    const { signal } = playback;

    const { model = stringAt(body.model, "model"), stream = body.stream === true } = route;
    const parsedRequest = format.read(body, route);
    const { system, tools, messages, maxTokens = 0 } = parsedRequest;
    const usedIds = checkPairing(messages);
    this.#issuedEchoes.check(format.name, model, parsedRequest);
    const inputTokens = countInput(parsedRequest, body.tools ? JSON.stringify(body.tools) : "");
    if (route.counted) return json(200, route.counted(inputTokens));
    if (inputTokens + maxTokens > contextWindow) throw format.overflow(inputTokens, maxTokens, contextWindow);

    const schemaOf = (tool: string) => {
      const schema = tools.find(({ name }) => name === tool)?.schema;
      return isRecord(schema) ? schema : undefined;
    };
    const names = tools.map(({ name }) => name);
    const seen = { format: format.name, model, key, system, tools: names, schemaOf, messages, body, signal };
    const reply = await unlessAborted(script(seen), signal);
    if (reply.hold && (reply.error || !stream)) await unlessAborted(reply.hold, signal);
    if (reply.error) {
      const { status, code, message, retryAfterSeconds, fields } = reply.error;
      const headers = retryAfterSeconds === undefined ? {} : { "retry-after": String(retryAfterSeconds) };
      const refusal = format.errorBody(new VendorRefusal(message, status, code));
      if (isRecord(refusal.error)) Object.assign(refusal.error, fields);
      return json(status, refusal, { ...headers, ...reply.error.headers });
    }

    const answer = answerFor(reply, { serial: ++this.#replies, model, inputTokens, tools }, () => {
      // The history may hold ids that another `ScriptedModel` issued, so those are skipped.
      do this.#calls++;
      while (usedIds.has(format.callIdPrefix + this.#calls));
      return format.callIdPrefix + this.#calls;
    });
    this.#issuedEchoes.record(format.name, answer, format.echoes(answer));
    if (!stream) return json(200, format.whole(answer), {}, reply.fault !== undefined);
    const frames = play(format, format.stream(answer), reply, playback);
    return { status: 200, headers: { "content-type": "text/event-stream" }, body: frames };
  }
}

function json(status: number, value: JsonObject, headers: HttpResponse["headers"] = {}, drop = false): HttpResponse {
  async function* body() {
    const bytes = Buffer.from(JSON.stringify(value));
    yield drop ? bytes.subarray(0, bytes.length >> 1) : bytes;
    if (drop) throw connectionReset();
  }
  return { status, headers: { "content-type": "application/json", ...headers }, body: body() };
}
