import type { FailureCode, Reason } from "./reason.ts";

export type { FailureCode, Reason };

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

/** Returns the `code` that Node puts on its errors, such as ENOENT. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && "code" in error && typeof error.code === "string" ? error.code : undefined;
}

export function reasonOf(error: unknown): Reason {
  if (error instanceof Failure) return { code: error.code, message: error.message, ...error.details };
  const isDiskFull = codeOf(error) === "ENOSPC" || codeOf(error) === "EDQUOT";
  if (isDiskFull) return { code: "disk_full", message: `The disk is full (${messageOf(error)}). Free some space.` };
  return { code: "internal", message: messageOf(error) };
}
