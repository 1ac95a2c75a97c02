export const FAILURE_CODES = [
  // The caller's mistake
  "usage",
  "settings",
  "no_model",
  "missing_key",
  "unknown_thread",
  "too_large",
  "queue_full",
  "conflict",
  "unknown_route",
  "unauthorized",
  "forbidden",
  // The model
  "refused_key",
  "quota",
  "rate_limit",
  "model_unavailable",
  "model_refused",
  "context_overflow",
  "output_limit",
  "content_filter",
  // An outside agent
  "agent_missing",
  "not_logged_in",
  "agent_failed",
  "agent_silent",
  // The turn

  "stopped",
  "superseded",
  "timeout",
  "verify_failed",
  "cost_limit",
  "step_limit",
  "repeated_failure",
  "folder_missing",
  "host_stopped",
  "host_crashed",
  "environment_lost",
  // The host
  "disk_full",
  "database",
  "host_unreachable",
  "host_stuck",
  "internal",
] as const;

export type FailureCode = (typeof FAILURE_CODES)[number];

/** Why something did not complete. Programs read the code; people read the message. */
export interface Reason {
  code: FailureCode;
  message: string;
  /** For `agent_missing`: the program that was not found. */
  command?: string;
  /** For a limit: when it lifts, in milliseconds since 1970. */
  resetsAt?: number;
  /** For `context_overflow`: the model's room in tokens, where the provider states it. */
  contextWindow?: number;
  /** For a `conflict` in the folder. */
  files?: string[];
}

type Details = Omit<Reason, "code" | "message">;

/** An expected failure. Its message says what happened and what to do next. */
export class Failure extends Error {
  readonly code: FailureCode;
  readonly details: Details;

  constructor(code: FailureCode, message: string, details: Details = {}) {
    super(message);
    this.code = code;
    this.details = details;
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The `code` that Node puts on its errors, such as ENOENT. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && "code" in error && typeof error.code === "string" ? error.code : undefined;
}

export function reasonOf(error: unknown): Reason {
  if (error instanceof Failure) return { code: error.code, message: error.message, ...error.details };
  const full = codeOf(error) === "ENOSPC" || codeOf(error) === "EDQUOT";
  if (full) return { code: "disk_full", message: `The disk is full (${messageOf(error)}). Free some space.` };
  return { code: "internal", message: messageOf(error) };
}
