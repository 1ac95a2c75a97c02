import { createAnthropic } from "@ai-sdk/anthropic";
import { sdkRequest } from "./request.ts";
import { sdkWire } from "./wire.ts";

const CACHED = { anthropic: { cacheControl: { type: "ephemeral" } } };

export const anthropic = sdkWire({
  // The address and the key are always given, or the SDK would look for them in the host's own environment.
  model: ({ baseUrl, key = "", model }, fetch) =>
    createAnthropic({ baseURL: baseUrl.replace(/(\/v1)?$/, "/v1"), apiKey: key, fetch })(model),

  options(endpoint, request) {
    const options = sdkRequest(request, endpoint);
    const { prompt, tools } = options;
    // Anthropic searches its cache only about twenty blocks back from a breakpoint, and a step with many calls adds
    // more blocks than that. So the end of the previous request keeps a breakpoint too.
    const previousEnd = prompt[prompt.findLastIndex(({ role }) => role === "assistant") - 1];
    const system = prompt.find(({ role }) => role === "system");
    for (const end of [tools.at(-1), system, previousEnd, prompt.at(-1)]) if (end) end.providerOptions = CACHED;
    return options;
  },

  knows: ({ type }) => /^(message|content_block)_(start|delta|stop)$/.test(String(type)),
  isLast: ({ type }) => type === "message_stop",
});
