// Classifies every way in which a model request can fail, and chooses the remedy.

import { unescape as decodePercents } from "node:querystring";
import { codeOf, type FailureCode, messageOf, type Reason } from "../base/failure.ts";
import { isRecord, parseObject } from "../base/json.ts";
import type { Endpoint } from "../config/providers/endpoint.ts";
import { isOutOfDescriptors } from "../system/files/descriptors.ts";
import { MAX_QUOTE_CHARS, MAX_RETRY_AFTER_MS } from "./limits.ts";
import type { Omission } from "./omissions.ts";
import { resetIn } from "./resets.ts";

/** An error that the server sent. `status` and `headers` are absent if it came inside a stream. */
interface Refusal {
  type: "refused";
  body: string;
  status?: number;
  headers?: Record<string, string | undefined>;
}

type RequestFailure =
  | Refusal
  | { type: "unreachable"; cause: unknown }
  | { type: "broken"; detail: string }
  | { type: "idle" }
  | { type: "oversized"; limit: string };

/** Describes how one request failed, before it is classified. */
export class ModelError extends Error {
  readonly failure: RequestFailure;

  constructor(failure: RequestFailure) {
    super(failure.type);
    this.failure = failure;
  }
}

export const broken = (detail: string) => new ModelError({ type: "broken", detail });
export const oversized = (limit: number, unit: string) =>
  new ModelError({ type: "oversized", limit: `${limit / 2 ** 20} MiB, the limit for one ${unit}` });

/** What to do about an error. If `omit` is set, the request is first retried without that content, before `remedy`. */
export type ErrorVerdict = { reason: Reason; omit?: Omission } & (
  | { remedy: "none" }
  | { remedy: "wait"; atLeastMs: number }
  | { remedy: "shrink"; availableTokens?: number }
);

// "Exceeded your current quota" is left out, because Gemini says that of a limit that lifts within a minute.
const QUOTA = /insufficient[_ ](quota|balance|credits)|usage_limit_reached|billing_(error|hard_limit)|credit balance/i;
const BAD_KEY = /authentication_error|invalid_api_key|(incorrect|invalid) api key|api key (not valid|expired)/i;
const ABOUT_KEY = /key|token|auth|credential|permission|forbidden/i;
const INPUT_OVERFLOW =
  /(prompt|input) (is )?too long|messages resulted in|available context size|request_too_large|range of input length/i;
const OVERFLOW = [
  /context[_ ](length|size|window|limit)/i,
  /maximum (prompt|model|input) length|token limit|too many (input )?tokens|reduce the length/i,
  /(input|prompt).{0,40}tokens?.{0,40}exceed|max_new_tokens.{0,20}must be/i,
  /max_(completion_)?tokens.{0,40}(too large|maximum allowed)|range of max_tokens/i,
];
const PERMANENT_CONNECTION_ERROR =
  /CERT|SELF_SIGNED|UNABLE_TO_VERIFY|^ERR_(INVALID|SSL_WRONG)|^(EPROTO|ERR_PROXY_REFUSED)$/;

/** The ways in which servers state the room for output. The room is `window`, minus `input` if that is given. */
const OUTPUT_BUDGET = [
  /(?<input>\d+) \+ \d+ > (?<window>\d+)/,
  /context length is (?<window>\d+).{0,120}?(?<input>\d+) (?:in the messages|in your prompt|input tokens)/,
  /max_tokens: \d+ > (?<window>\d+)/,
  /at most (?<window>\d+) completion tokens/,
  /range of max_tokens (?:should be|is) \[1, (?<window>\d+)\]/i,
];

/** The ways in which servers state the size of the context window. */
const WINDOW = [
  /maximum (?:context|prompt|model) length (?:is |of |\()(?:only )?(\d+)/i,
  /context (?:size|length|window) (?:is |of |\()(?:only )?(\d+)/i,
  /\d+ tokens > (\d+) maximum|context limit: \d+ \+ \d+ > (\d+)/,
  /maximum number of tokens allowed \(?(\d+)/,
  /range of input length should be \[1, (\d+)\]/i,
  /model token limit: (\d+)/,
];

const OMISSIONS: [RegExp, Omission][] = [
  [/reasoning summar|reasoning\.summary|include_?thoughts/i, "summaries"],
  [
    /does not support thinking|thinking is not supported|(unrecognized|unsupported parameter).*reasoning.effort/i,
    "thinking",
  ],
  [/encrypted[_ ]content|thought[_ ]signature|invalid .?signature/i, "echoes"],
  [/image|\bvision|multimodal|mmproj/i, "images"],
];

const STATUS_BY_NAME: [RegExp, number][] = [
  [/rate_limit|RESOURCE_EXHAUSTED/, 429],
  [/permission_error/, 403],
  [/not_found/, 404],
  [/invalid_request_error/, 400],
];

const HIDDEN = "***";
// Local servers accept placeholder keys such as "x". A short secret is therefore hidden only as a whole word.
const SHORT_SECRET_CHARS = 8;

export function isAboutQuota(words: string): boolean {
  return QUOTA.test(words);
}

export function isOverflow(words: string): boolean {
  return [INPUT_OVERFLOW, ...OVERFLOW].some((wording) => wording.test(words));
}

export function classify({ failure }: ModelError, endpoint: Endpoint, now: number): ErrorVerdict {
  const reason = (what: string): Reason => ({ code: "model_unavailable", message: `${endpoint.label} ${what}` });
  const retryable = (what: string): ErrorVerdict => ({ remedy: "wait", atLeastMs: 0, reason: reason(what) });
  switch (failure.type) {
    case "refused": {
      const verdict = classifyRefusal(failure, endpoint, now);
      return { ...verdict, omit: omissionFor(failure, verdict.reason, endpoint.model) };
    }
    case "broken":
      return retryable(`broke off its reply (${quote(failure.detail, endpoint)}).`);
    case "idle":
      return retryable(`sent nothing for ${endpoint.idleLimitMs / 1000} s, the idle limit.`);
    case "oversized":
      return { remedy: "none", reason: reason(`sent more than ${failure.limit}.`) };
    case "unreachable": {
      const code = codeOf(failure.cause) ?? "";
      const host = URL.parse(endpoint.baseUrl)?.host || "its address";
      const cause = quote(messageOf(failure.cause) || code, endpoint);
      const advice = cause.match(/proxy/i) ? "the proxy's variables" : "the address, and that the server is running";
      const next = isOutOfDescriptors(failure.cause) ? "The host has too many open files" : `Check ${advice}`;
      const what = `cannot be reached at ${host} (${cause}). ${next}.`;
      return PERMANENT_CONNECTION_ERROR.test(code) ? { remedy: "none", reason: reason(what) } : retryable(what);
    }
  }
}

function classifyRefusal(refusal: Refusal, endpoint: Endpoint, now: number): ErrorVerdict {
  const { status, words, names } = readRefusal(refusal);
  const text = `${names} ${words}`;
  const said = `(${[status, quote(words || names, endpoint)].filter(Boolean).join(": ") || "no reason given"})`;
  const reason = (code: FailureCode, what: string): Reason => ({ code, message: `${endpoint.label} ${what}` });
  const fatal = (code: FailureCode, what: string): ErrorVerdict => {
    const afterMs = retryAfterMs(refusal.headers ?? {}, now);
    const resetsAt =
      code === "quota" || code === "rate_limit"
        ? (resetIn(refusal.body, now) ?? (afterMs > 0 ? now + afterMs : undefined))
        : undefined;
    return { remedy: "none", reason: { ...reason(code, what), ...(resetsAt && { resetsAt }) } };
  };
  const retryable = (code: FailureCode, what: string): ErrorVerdict => {
    // Gemini sends no Retry-After header, and gives the delay in its message instead.
    const stated = endpoint.api === "gemini" && status === 429 ? resetIn(words, now) : undefined;
    const atLeastMs = retryAfterMs(refusal.headers ?? {}, now) || (stated ?? now) - now;
    if (atLeastMs <= MAX_RETRY_AFTER_MS) return { remedy: "wait", atLeastMs, reason: reason(code, what) };
    const wait = `${Math.ceil(atLeastMs / 1000)} s, which is over the limit of ${MAX_RETRY_AFTER_MS / 1000} s`;
    return fatal("rate_limit", `asks for a wait of ${wait} ${said}. Try again then.`);
  };

  if (status === 402 || QUOTA.test(text)) return fatal("quota", `is out of quota ${said}.`);
  if (status === 401 || BAD_KEY.test(text) || (status === 403 && (text.trim() === "" || ABOUT_KEY.test(text)))) {
    const variable = endpoint.keyVariable;
    if (endpoint.key) return fatal("refused_key", `refused the key${variable ? ` in ${variable}` : ""} ${said}.`);
    const advice = `Set ${variable ?? "apiKeyEnv for its provider in the settings"}.`;
    return fatal("refused_key", `needs a key ${said}. ${advice}`);
  }
  // 429 is checked before overflow, because a limit on tokens per minute is worded much like an overflow.
  if (status === 429) return retryable("rate_limit", `is limiting requests ${said}.`);

  const isInputTooLarge = status === 413 || INPUT_OVERFLOW.test(text);
  if (isInputTooLarge || isOverflow(text)) {
    const full = `has no room for this conversation ${said}. Start a new thread, or use a model with a larger context.`;
    const contextWindow = windowIn(words);
    const overflow = { ...reason("context_overflow", full), ...(contextWindow && { contextWindow }) };
    return isInputTooLarge
      ? { remedy: "none", reason: overflow }
      : { remedy: "shrink", availableTokens: availableTokensIn(words), reason: overflow };
  }
  if (status === undefined || status >= 500 || status === 408 || status === 409) {
    return retryable("model_unavailable", `is unavailable ${said}.`);
  }
  const misaddressed = status < 400 || status === 404 || status === 405;
  const advice = misaddressed ? " Check the model's name and the provider's baseUrl." : "";
  return fatal("model_refused", `refused the request ${said}.${advice}`);
}

function omissionFor(refusal: Refusal, { code }: Reason, model: string): Omission | undefined {
  const { status, words, names } = readRefusal(refusal);
  // 413 means too many bytes, and images are the likely cause.
  if (status === 413) return "images";
  if (code !== "model_refused" && code !== "model_unavailable") return undefined;
  // Some servers refuse content with a 500, but a status above 501 only means an outage.
  if (status !== undefined && status > 501) return undefined;
  // The model's name is removed first, since it may contain a word such as "vision".
  const said = `${names} ${words}`
    .split(/[\s"'`]+/)
    .filter((word) => word !== model)
    .join(" ");
  const named = OMISSIONS.find(([wording]) => wording.test(said))?.[1];
  // A text-only server often says only that the content has the wrong type, so images are the best guess.
  return named ?? (status === 400 || status === 415 || status === 422 ? "images" : undefined);
}

function readRefusal({ body, status }: Refusal): { status?: number; words: string; names: string } {
  // The body is wrapped in an object before parsing, since it may be an array.
  const [outer] = [parseObject(`{"body":${body}}`)?.body].flat();
  if (!isRecord(outer)) return { status, words: body.replace(/<[^<>]*>/g, " ").trim(), names: "" };
  const error = isRecord(outer.error) ? outer.error : outer;
  const strings = (...values: unknown[]) => values.filter((value) => typeof value === "string");
  // A router such as OpenRouter says only that its provider failed. The provider's message is in `metadata.raw`.
  const upstream = isRecord(error.metadata) ? error.metadata.raw : undefined;
  const words = strings(error.message ?? outer.error ?? error.detail, upstream).join(": ");
  const names = strings(error.code, error.type, error.status).join(" ");
  const stated = Number(error.code);
  const implied = stated >= 400 && stated < 600 ? stated : STATUS_BY_NAME.find(([name]) => name.test(names))?.[1];
  return { status: status ?? implied, words: words || (names ? "" : body), names };
}

function availableTokensIn(words: string): number | undefined {
  const found = OUTPUT_BUDGET.map((wording) => wording.exec(words)?.groups).find(Boolean);
  if (found === undefined) return undefined;
  const available = Number(found.window) - Number(found.input ?? 0);
  // With "at least", the input's size is only where the server stopped counting, so the room is unknown.
  return available > 0 && words.includes("at least") ? undefined : available;
}

function windowIn(words: string): number | undefined {
  const plain = words.replace(/(?<=\d),(?=\d{3})/g, "");
  const stated = WINDOW.flatMap((wording) => wording.exec(plain)?.slice(1) ?? []).find(Boolean);
  return Number(stated) || undefined;
}

function retryAfterMs(headers: Record<string, string | undefined>, now: number): number {
  const after = headers["retry-after"];
  const readings = [Number(headers["retry-after-ms"]), Number(after) * 1000, Date.parse(after ?? "") - now];
  return Math.max(0, Math.ceil(readings.find(Number.isFinite) ?? 0));
}

/** Makes a provider's message safe to store and show: one short line, with no secret and no control character. */
function quote(words: string, endpoint: Endpoint): string {
  // Secrets are hidden before the text is cut, or the cut could leave the start of one visible.
  const line = secretsOf(endpoint)
    .reduce(hide, words)
    .replace(/\/\/[^\s/]*@/g, "//")
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim()
    .replace(/\.$/, "");
  return (line.length > MAX_QUOTE_CHARS ? `${line.slice(0, MAX_QUOTE_CHARS)}…` : line).toWellFormed();
}

function secretsOf({ key = "", baseUrl }: Endpoint): string[] {
  const { username = "", password = "" } = URL.parse(baseUrl) ?? {};
  const login = [username, password].map((part) => decodePercents(part));
  const basic = username || password ? Buffer.from(login.join(":")).toString("base64") : "";
  const secrets = [key, JSON.stringify(key).slice(1, -1), username, password, ...login, basic];
  return secrets.filter(Boolean).sort((a, b) => b.length - a.length);
}

function hide(text: string, secret: string): string {
  if (secret.length >= SHORT_SECRET_CHARS) return text.replaceAll(secret, HIDDEN);
  return text.replace(new RegExp(`(?<!\\w)${RegExp.escape(secret)}(?!\\w)`, "g"), HIDDEN);
}
