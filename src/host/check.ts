import type { TurnContext } from "../agents/driver.ts";
import type { Ending } from "../thread/events.ts";
import { MAX_FAILED_CHECKS } from "../thread/limits.ts";
import { CHECK_TOOL } from "../thread/state.ts";
import { contextFor, runPlan } from "../tools/operations.ts";
import { shell } from "../tools/shell.ts";

const CHECK_LIMIT_SECONDS = 1800;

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
    await runCheck(context, command);
  }
}

/** The person wrote the command, so it needs no approval in any mode. */
async function runCheck(context: TurnContext, command: string): Promise<void> {
  await context.report({ type: "tool.started", tool: CHECK_TOOL, kind: "execute", title: command, input: { command } });
  const operation = context.state().turn?.operations.find(({ isCheck }) => isCheck)?.id;
  if (operation === undefined) return;
  const toolContext = { ...contextFor(context, operation), mode: "full" } as const;
  const plan = await shell.plan({ command, timeoutSeconds: CHECK_LIMIT_SECONDS }, toolContext);
  const result = await runPlan(plan, context.signal);
  // Short of a stop, a check that did not pass has failed, also when it ran out of time.
  const status = result.status === "ok" || context.signal.aborted ? result.status : "error";
  await context.report({ type: "tool.settled", operation, ...result, status });
}
