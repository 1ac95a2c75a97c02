import type { TurnContext } from "../../agents/driver.ts";
import type { Ending } from "../../thread/events.ts";
import { MAX_FAILED_CHECKS } from "../../thread/limits.ts";
import { CHECK_TOOL } from "../../thread/state.ts";
import { runOwnCommand } from "./own-command.ts";

/** Lets the agent work until the turn's `--verify` command passes. The agent reads each failure from the log. */
export async function untilVerified(context: TurnContext, runAgent: () => Promise<Ending>): Promise<Ending> {
  while (true) {
    context.signal.throwIfAborted();
    const { options, passedCheck, failedChecks = 0 } = context.state().turn ?? {};
    const command = options?.verify;
    if (passedCheck) return { outcome: "completed" };
    if (failedChecks >= MAX_FAILED_CHECKS) {
      const message = `\`${command}\` still fails after ${MAX_FAILED_CHECKS} attempts.`;
      return { outcome: "failed", reason: { code: "verify_failed", message } };
    }
    const ending = await runAgent();
    if (command === undefined || ending.outcome !== "completed") return ending;
    await runOwnCommand(context, CHECK_TOOL, command, context.mode() === "edit");
  }
}
