import type { FailureCode } from "../../base/failure.ts";
import { clip } from "../../base/quoting.ts";
import type { Endpoint } from "../../config/providers/endpoint.ts";
import type { History } from "../../thread/context/history.ts";
import type { Ending } from "../../thread/events.ts";

const MAX_CUT_STEPS = 3;
const MAX_REPEATED_FAILURES = 5;
const TITLE_BYTES = 200;

/** Returns how the turn ends, or undefined if the model is to be asked again. */
export function decideTurnEnding({ finish, cutSteps, repeated }: History, { label }: Endpoint): Ending | undefined {
  const failed = (code: FailureCode, what: string): Ending => ({
    outcome: "failed",
    reason: { code, message: `${label} ${what}.` },
  });
  if (finish === "stop") return { outcome: "completed" };
  if (finish === "content_filter") return failed("content_filter", "was stopped by a content filter");
  if (finish === "length" || cutSteps >= MAX_CUT_STEPS)
    return failed("output_limit", "was cut off at its output limit");
  if (repeated && repeated.times >= MAX_REPEATED_FAILURES) {
    const title = clip(repeated.title, TITLE_BYTES);
    return failed("repeated_failure", `made the same failing call ${repeated.times} times: ${title}`);
  }
  return undefined;
}
