import type { FailureCode } from "../../base/failure.ts";
import type { Ending } from "../../thread/events.ts";

export const EXIT = { done: 0, failed: 1, usage: 2, waiting: 3, quota: 4, interrupted: 130 } as const;

const USAGE_FAILURES: FailureCode[] = [
  "usage",
  "settings",
  "no_model",
  "missing_key",
  "agent_missing",
  "unknown_thread",
  "too_large",
  "unauthorized",
  "forbidden",
];

export function exitForFailure(code: FailureCode | undefined): number {
  if (code === "quota") return EXIT.quota;
  return code && USAGE_FAILURES.includes(code) ? EXIT.usage : EXIT.failed;
}

export function exitForEnding({ outcome, reason }: Ending): number {
  if (outcome === "failed") return exitForFailure(reason?.code);
  return outcome === "completed" ? EXIT.done : EXIT.interrupted;
}
