import { createGoogle } from "@ai-sdk/google";
import { isRecord, type JsonObject } from "../../base/json.ts";
import { broken } from "../errors.ts";
import { sdkRequest } from "./request.ts";
import { sdkWire } from "./wire.ts";

/** The normal finish reasons. Any other means that the reply went wrong, as when a call was malformed. */
const ENDINGS = /^(STOP|MAX_TOKENS|CONTINUATION|(IMAGE_)?SAFETY|RECITATION|BLOCKLIST|PROHIBITED_CONTENT|SPII)$/;

export const gemini = sdkWire({
  model({ baseUrl, key = "", model }, fetch) {
    const baseURL = /\/v1(alpha|beta\d*)?(\/|$)/.test(baseUrl) ? baseUrl : `${baseUrl}/v1beta`;
    // The SDK must not invent ids. `stepReports` gives one to each call that has none, for every wire format.
    return createGoogle({ baseURL, apiKey: key, fetch, generateId: () => "" })(model);
  },

  options(endpoint, request) {
    const options = sdkRequest(request, endpoint);
    if (request.withoutSummaries || endpoint.thinking === "off") return options;
    return { ...options, providerOptions: { google: { thinkingConfig: { includeThoughts: true } } } };
  },

  knows: () => true,
  isLast: (frame) => finishIn(frame) !== undefined || isBlocked(frame),

  failureIn(frame) {
    const reason = finishIn(frame);
    return reason === undefined || ENDINGS.test(reason) ? undefined : broken(`it finished with ${reason}`);
  },
});

function finishIn({ candidates }: JsonObject): string | undefined {
  const [candidate] = Array.isArray(candidates) ? candidates : [];
  return isRecord(candidate) && typeof candidate.finishReason === "string" ? candidate.finishReason : undefined;
}

function isBlocked({ promptFeedback: feedback }: JsonObject): boolean {
  return isRecord(feedback) && Boolean(feedback.blockReason) && !String(feedback.blockReason).endsWith("UNSPECIFIED");
}
