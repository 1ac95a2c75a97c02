// Runs the commands that the person wrote: a worktree's set-up, and the check of `--verify`.
import type { TurnContext } from "../../agents/driver.ts";
import type { Ending, ToolResult } from "../../thread/events.ts";
import { MAX_FAILED_CHECKS } from "../../thread/limits.ts";
import { CHECK_TOOL, SETUP_TOOL } from "../../thread/state.ts";
import { contextFor, runPlan } from "../../tools/journal.ts";
import { decidePermission } from "../../tools/permissions/policy.ts";
import { shell } from "../../tools/shell/shell.ts";
import type { Access, ToolContext } from "../../tools/tool.ts";

const LIMIT_SECONDS = 1800;

/** Runs the project's set-up command in a new worktree, at most once. If it fails, the agent may fix the cause. */
export async function setUpWorktree(turn: TurnContext): Promise<void> {
  const { worktree } = turn.state();
  const command = turn.settings.worktree.setup;
  if (worktree === undefined || worktree.isSetUp || command === undefined) return;
  if (!(await runOwnCommand(turn, SETUP_TOOL, command))) {
    await turn.report({ type: "notice", text: "The worktree's set-up command failed. The turn goes on without it." });
  }
}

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

/**
 * Runs a command that the person wrote, and returns whether it passed. It normally needs no approval. `mayRunEdits`
 * means that it could run files which the agent changed unasked, so it is then treated as one of the agent's commands.
 */
async function runOwnCommand(turn: TurnContext, tool: string, command: string, mayRunEdits = false): Promise<boolean> {
  await turn.report({ type: "tool.started", tool, kind: "execute", title: command, input: { command } });
  const operation = turn.state().turn?.operations.at(-1)?.id;
  if (operation === undefined) return false;
  const result = await run(command, mayRunEdits, contextFor(turn, operation));
  // Unless the turn was stopped, a command that did not pass has failed. That includes one that timed out.
  const status = result.status === "ok" || turn.signal.aborted ? result.status : "error";
  await turn.report({ type: "tool.settled", operation, ...result, status });
  return status === "ok";
}

async function run(command: string, mayRunEdits: boolean, context: ToolContext): Promise<ToolResult> {
  const input = { command, timeoutSeconds: LIMIT_SECONDS };
  const unsandboxed: Access[] = [{ type: "command", command, sandbox: "declined" }];
  const needsSandbox =
    mayRunEdits && (await decidePermission({ tool: "shell", accesses: unsandboxed }, context)).verdict !== "allow";
  const accesses = needsSandbox ? await shell.access(input, context) : unsandboxed;
  // The person's permission is needed only if the command needs a sandbox and there is none.
  const unconfined = accesses.find((access) => access.type === "command" && access.whyBare);
  const refusal = unconfined && (await context.permit(unconfined));
  if (refusal !== undefined) return { status: "error", output: refusal };
  return runPlan(await shell.plan(input, context, accesses), context.signal);
}
