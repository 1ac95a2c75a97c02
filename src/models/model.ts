import type { JsonObject } from "../base/json.ts";
import type { Endpoint } from "../config/providers/endpoint.ts";
import type { Clock } from "../system/clock.ts";
import type { Http } from "../system/network/http.ts";
import type { ContextEntry } from "../thread/context/context.ts";
import type { Finish, Usage } from "../thread/events.ts";

export interface ToolSpec {
  name: string;
  description: string;
  /** A JSON Schema for an object. */
  parameters: JsonObject;
}

export interface ModelRequest {
  system: string;
  /** An entry never changes once it is in a request, so a wire format may cache its encoding by identity. */
  history: readonly ContextEntry[];
  tools: readonly ToolSpec[];
  maxOutputTokens?: number;
  /** Do not ask for summaries of the model's thinking, which some accounts and models are refused. */
  withoutSummaries?: boolean;
}

export type ReplyPart =
  | { type: "text" | "reasoning"; text: string; echo?: JsonObject }
  // As the model sent it: the id may be empty or repeated, and the arguments may not be JSON.
  | { type: "call"; id: string; name: string; arguments: string; echo?: JsonObject };

/** One whole answer. A stream that breaks never becomes one. */
export interface ModelReply {
  parts: ReplyPart[];
  finish: Finish;
  usage: Usage;
}

/** `item` names a preview. Without one, the text only shows that the model is still at work. */
export type OnDelta = (item: string | undefined, text: string) => void;

export interface ProviderConnection {
  endpoint: Endpoint;
  http: Http;
  clock: Clock;
}

/** One request in one wire format. */
export type Wire = (
  connection: ProviderConnection,
  request: ModelRequest,
  onDelta: OnDelta,
  signal: AbortSignal,
) => Promise<ModelReply>;
