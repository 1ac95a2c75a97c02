import { createOpenAI, openaiModelCapabilities } from "@ai-sdk/openai";
import { isRecord } from "../../base/json.ts";
import { broken, ModelError } from "../errors.ts";
import { sdkRequest } from "./request.ts";
import { sdkWire } from "./wire.ts";

const ENDINGS = ["max_output_tokens", "content_filter"];

export const openaiResponses = sdkWire({
  model({ baseUrl, key = "", model }, fetch) {
    // The SDK would put its path behind a query, in which Azure takes its version.
    const [baseURL = "", query] = baseUrl.split(/\/*(?=\?)/, 2);
    return createOpenAI({ baseURL, apiKey: key, fetch: (url, init) => fetch(`${url}${query ?? ""}`, init) }).responses(
      model,
    );
  },

  options(endpoint, request) {
    const { thinking, model } = endpoint;
    const openai = {
      // The provider keeps nothing, and its reasoning comes back to it encrypted.
      store: false,
      reasoningSummary: request.withoutSummaries || thinking === "off" ? null : "auto",
      // The SDK sends no level to a model that it has not heard of.
      forceReasoning: thinking && openaiModelCapabilities(model) === undefined ? true : undefined,
    };
    return { ...sdkRequest(request, endpoint), providerOptions: { openai } };
  },

  // After `in_progress`, the SDK would wait on a timer of its own for an error that it is never shown.
  knows: ({ type }) => String(type).startsWith("response.") && type !== "response.in_progress",
  isLast: ({ type }) => type === "response.completed" || type === "response.incomplete",

  failureIn({ type, response }) {
    const { error = null, incomplete_details: details } = isRecord(response) ? response : {};
    if (type === "response.failed") return new ModelError({ type: "refused", body: JSON.stringify({ error }) });
    const reason = isRecord(details) ? String(details.reason) : "no reason given";
    return type === "response.incomplete" && !ENDINGS.includes(reason)
      ? broken(`it is incomplete: ${reason}`)
      : undefined;
  },
});
