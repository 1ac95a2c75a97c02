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
import { dropped, type PlaybackContext, play } from "./playback.ts";
import { checkPairing, checkUnicode, IssuedEchoes } from "./rules.ts";
import type { Script } from "./script.ts";

const FORMATS = [openaiChat, anthropic, responses, gemini];
const MODEL_LIST = { object: "list", has_more: false, data: [{ id: "scripted", object: "model", type: "model" }] };

export interface ScriptedModelOptions {
  script: Script;
  clock?: Clock;
  /** When given, every request must carry it. */
  key?: string;
  contextWindow?: number;
  /** Called for each streamed frame as it goes out. */
  onFrame?(kind: string): void;
  onRefusal?(why: string): void;
}

/** A model that says what its script says, and refuses what real providers refuse. */
export class ScriptedModel {
  /** Why each refused request was refused. A script that throws counts; an `error` that it asks for does not. */
  readonly refusals: string[] = [];
  readonly #options: ScriptedModelOptions;
  readonly #ledger = new IssuedEchoes();
  readonly #open = new Set<AbortController>();
  #replies = 0;
  #calls = 0;

  constructor(options: ScriptedModelOptions) {
    this.#options = options;
  }

  /** Responses that are neither finished nor abandoned. */
  get pending(): number {
    return this.#open.size;
  }

  readonly http: Http = async (request) => {
    request.signal.throwIfAborted();
    const client = new AbortController();
    this.#open.add(client);
    const end = () => {
      this.#open.delete(client);
      request.signal.removeEventListener("abort", leave);
    };
    const leave = () => {
      end();
      client.abort(new Error("aborted"));
    };
    request.signal.addEventListener("abort", leave);

    let sent = false;
    const { clock = realClock, onFrame } = this.#options;
    const stage = { clock, onFrame, signal: client.signal, onSent: () => (sent = true) };
    async function* watched(body: HttpResponse["body"]) {
      try {
        yield* body;
        sent = true;
      } catch (error) {
        sent = true;
        throw error;
      } finally {
        if (sent) end();
        else leave();
      }
    }
    const response = await this.#route(request, stage);
    if (response.headers["content-type"] === "text/event-stream") return { ...response, body: watched(response.body) };
    end();
    return response;
  };

  async #route({ method, url, headers, body: sent = "" }: HttpRequest, stage: PlaybackContext): Promise<HttpResponse> {
    const body = String(sent);
    const path = url.replace(/\?.*/, "");
    const routed = FORMATS.find((format) => format.route(path));
    const format = routed ?? (headers["anthropic-version"] ? anthropic : openaiChat);
    const key = (format.keyHeader && headers[format.keyHeader]) || headers.authorization?.replace(/^Bearer /, "");
    const listsModels = method === "GET" && path.endsWith("/models");
    // Agents probe the address to warm a connection or to look for a feature. That is no mistake of theirs.
    if (method === "GET" && !listsModels) return json(404, format.errorBody(new VendorRefusal("Not found", 404)));
    try {
      if (this.#options.key !== undefined && key !== this.#options.key) throw format.wrongKey();
      if (listsModels) return json(200, MODEL_LIST);
      const route = routed?.route(path);
      if (route === undefined) throw new VendorRefusal(`There is no route for ${method} ${path}`, 404);
      const parsed = parseObject(body);
      if (parsed === undefined) throw new VendorRefusal("The request body is not a JSON object");
      // In JSON that has come through UTF-8, only an escape can hold half a character.
      if (/\\ud[89a-f]/i.test(body) || !body.isWellFormed()) checkUnicode(parsed);
      return await this.#answer(format, route, parsed, key, stage);
    } catch (error) {
      stage.signal.throwIfAborted();
      // Not a 500, which would be retried and hide the mistake.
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
    stage: PlaybackContext,
  ): Promise<HttpResponse> {
    const { script, contextWindow = Number.POSITIVE_INFINITY } = this.#options;
    const { signal } = stage;

    const { model = stringAt(body.model, "model"), stream = body.stream === true } = route;
    const reading = format.read(body, route);
    const { system, tools, messages, maxTokens = 0 } = reading;
    const usedIds = checkPairing(messages);
    this.#ledger.check(format.name, model, reading);
    const inputTokens = countInput(reading, body.tools ? JSON.stringify(body.tools) : "");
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
      // The history may hold ids from another instance's counter.
      do this.#calls++;
      while (usedIds.has(format.callIdPrefix + this.#calls));
      return format.callIdPrefix + this.#calls;
    });
    this.#ledger.record(format.name, answer, format.echoes(answer));
    if (!stream) return json(200, format.whole(answer), {}, reply.fault !== undefined);
    const frames = play(format, format.stream(answer), reply, stage);
    return { status: 200, headers: { "content-type": "text/event-stream" }, body: frames };
  }
}

function json(status: number, value: JsonObject, headers: HttpResponse["headers"] = {}, drop = false): HttpResponse {
  async function* body() {
    const bytes = Buffer.from(JSON.stringify(value));
    yield drop ? bytes.subarray(0, bytes.length >> 1) : bytes;
    if (drop) throw dropped();
  }
  return { status, headers: { "content-type": "application/json", ...headers }, body: body() };
}
