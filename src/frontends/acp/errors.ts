// Translates failures and turn endings to ACP. ACP has no stop reason for a failure, so a failed turn is an error.
import { RequestError, type StopReason } from "@agentclientprotocol/sdk";
import { type FailureCode, type Reason, reasonOf } from "../../base/failure.ts";
import type { Ending } from "../../thread/events.ts";

const AUTH_REQUIRED = -32000;
const INVALID_PARAMS = -32602;
const INTERNAL_ERROR = -32603;

const ERROR_CODES: Partial<Record<FailureCode, number>> = {
  not_logged_in: AUTH_REQUIRED,
  refused_key: AUTH_REQUIRED,
  missing_key: AUTH_REQUIRED,
  no_model: AUTH_REQUIRED,
  unknown_thread: INVALID_PARAMS,
  usage: INVALID_PARAMS,
  too_large: INVALID_PARAMS,
};

const STOP_REASONS: Partial<Record<FailureCode, StopReason>> = {
  stopped: "cancelled",
  superseded: "cancelled",
  output_limit: "max_tokens",
  content_filter: "refusal",
};

export function errorFor({ code, message, command }: Reason): RequestError {
  const data = code === "agent_missing" ? { code: "ENOENT", command } : { code };
  return new RequestError(ERROR_CODES[code] ?? INTERNAL_ERROR, message.toWellFormed(), data);
}

export function heldError(message: string): RequestError {
  return new RequestError(INTERNAL_ERROR, message, { code: "held" });
}

export function answerFor({ outcome, reason }: Ending): StopReason | RequestError {
  if (outcome === "completed") return "end_turn";
  return (reason && STOP_REASONS[reason.code]) ?? errorFor(reason ?? { code: "internal", message: "The turn failed." });
}

/** Turns a handler's errors into `RequestError`s. The SDK reports any other error only as "Internal error". */
export function withAcpErrors<Params, Result>(handle: (params: Params) => Promise<Result>) {
  return ({ params }: { params: Params }): Promise<Result> =>
    handle(params).catch((error) => {
      throw error instanceof RequestError ? error : errorFor(reasonOf(error));
    });
}
